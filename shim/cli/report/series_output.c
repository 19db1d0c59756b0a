/* A series of step times, as text and as JSON. */
#include "base/clock.h"
#include "cli/report/layout.h"
#include "cli/report/phrases.h"
#include "cli/report/series.h"
#include "cli/report/values.h"

#include <inttypes.h>
#include <time.h>

#define STRETCHES 6
#define MINUTE (60 * SP_SECOND)
/* In a shorter run, the time of day says little. */
#define LONG_RUN (10 * MINUTE)

static const char *utc_minute(uint64_t unix_ns)
{
    char text[32] = "";
    time_t seconds = (time_t)(unix_ns / SP_SECOND);
    struct tm parts;
    if (unix_ns == 0 || !gmtime_r(&seconds, &parts) ||
        strftime(text, sizeof text, "%Y-%m-%d %H:%M", &parts) == 0)
        return "?";
    return sp_format("%s", text);
}

/* Since the first step; 0 if unknown. */
static uint64_t elapsed(const struct sp_series *series, uint64_t unix_ns)
{
    uint64_t first = series->all.start_ns;
    return first > 0 && unix_ns > first ? unix_ns - first : 0;
}

static const char *long_duration(uint64_t ns)
{
    uint64_t minutes = ns / MINUTE;
    uint64_t hours = minutes / 60;
    if (hours >= 24)
        return sp_format("%" PRIu64 " d %" PRIu64 " h", hours / 24, hours % 24);
    return hours > 0 ? sp_format("%" PRIu64 " h %" PRIu64 " min", hours, minutes % 60)
                     : sp_format("%" PRIu64 " min", minutes);
}

static const char *change_sentence(const struct sp_series *series,
                                   const struct sp_pace_change *change)
{
    uint64_t into = elapsed(series, change->start_ns);
    const char *when = into < LONG_RUN
                           ? ""
                           : sp_format(" (%s into the run, at %s UTC)", long_duration(into),
                                       utc_minute(change->start_ns));
    uint64_t shorter = SP_MIN(change->before_ns, change->after_ns);
    uint64_t longer = SP_MAX(change->before_ns, change->after_ns);
    return sp_format("From about step %" PRIu64 "%s, steps take %u%% %s: %s in place of %s.",
                     change->step, when, sp_percent(longer - shorter, change->before_ns),
                     change->after_ns == longer ? "longer" : "less time",
                     sp_duration(change->after_ns), sp_duration(change->before_ns));
}

static void add_stretches(struct sp_text *out, const struct sp_series *series)
{
    size_t count = series->points.count;
    const struct sp_step_span *last = &series->points.items[count - 1];
    bool is_long = elapsed(series, last->start_ns) >= LONG_RUN;
    int width = (int)SP_MAX(strlen(sp_steps_phrase(last->last_step - 1, last->last_step)), 24);
    sp_text_format(out, "  %*s %9s %9s %9s%s\n", width, "", "mean", "shortest", "longest",
                   is_long ? "  from (UTC)" : "");
    struct sp_step_span stretch = {0};
    for (size_t i = 0; i < count; i++) {
        sp_step_span_join(&stretch, &series->points.items[i]);
        bool is_rollup = i == 0 && series->older.count > 0;
        if (!is_rollup && (i + 1) * STRETCHES / count == i * STRETCHES / count)
            continue;
        sp_text_format(out, "  %-*s %9s %9s %9s%s%s\n", width,
                       sp_steps_phrase(stretch.first_step, stretch.last_step),
                       sp_duration(sp_step_span_mean(&stretch)), sp_duration(stretch.min_ns),
                       sp_duration(stretch.max_ns), is_long ? "  " : "",
                       is_long ? utc_minute(stretch.start_ns) : "");
        stretch = (struct sp_step_span){0};
    }
}

void sp_series_text(struct sp_text *out, const struct sp_series *series)
{
    const char *slowest = series->all.slowest_step == SP_ABSENT
                              ? ""
                              : sp_format(" (step %" PRIu64 ")", series->all.slowest_step);
    sp_layout_heading(out, sp_format("Step times of %s%s%s, from the ledgers", series->role,
                                     *series->role ? " " : "", series->phase));
    sp_layout_paragraph(out, "  ",
                        sp_format("%s: median %s, shortest %s, longest %s%s",
                                  sp_counted(series->steps, "step"), sp_duration(series->median_ns),
                                  sp_duration(series->all.min_ns), sp_duration(series->all.max_ns),
                                  slowest));
    SP_VEC_EACH (change, &series->changes)
        sp_layout_paragraph(out, "  ", change_sentence(series, change));
    if (series->steps >= 4 * STRETCHES && series->points.count > 0)
        add_stretches(out, series);
}

static void add_start(struct sp_text *out, uint64_t start_ns)
{
    sp_json_known(out, "start_ns", start_ns ? start_ns : SP_ABSENT);
}

void sp_series_json(struct sp_text *out, const struct sp_series *series)
{
    sp_json_open_object(out, "steps", series->steps);
    sp_json_text(out, "role", series->role);
    sp_json_text(out, "phase", series->phase);
    sp_json_number(out, "processes", series->processes);
    sp_json_number(out, "first_step", series->all.first_step);
    sp_json_number(out, "last_step", series->all.last_step);
    sp_json_number(out, "median_ns", series->median_ns);
    sp_json_number(out, "mean_ns", sp_step_span_mean(&series->all));
    sp_json_number(out, "min_ns", series->all.min_ns);
    sp_json_number(out, "max_ns", series->all.max_ns);
    sp_json_known(out, "slowest_step", series->all.slowest_step);
    sp_json_open_array(out, "changes");
    SP_VEC_EACH (change, &series->changes) {
        sp_json_open_object(out, "step", change->step);
        add_start(out, change->start_ns);
        sp_json_number(out, "before_ns", change->before_ns);
        sp_json_number(out, "after_ns", change->after_ns);
        sp_json_text(out, "text", change_sentence(series, change));
        sp_text_add(out, "}");
    }
    sp_text_add(out, "]");
    sp_json_open_array(out, "points");
    SP_VEC_EACH (point, &series->points) {
        sp_json_open_object(out, "first_step", point->first_step);
        sp_json_number(out, "last_step", point->last_step);
        add_start(out, point->start_ns);
        sp_json_number(out, "mean_ns", sp_step_span_mean(point));
        sp_json_number(out, "min_ns", point->min_ns);
        sp_json_number(out, "max_ns", point->max_ns);
        sp_json_number(out, "sync_ns", point->sync_ns / SP_MAX(point->count, 1));
        sp_text_add(out, "}");
    }
    sp_text_add(out, "]}");
}
