#include "window/coverage.h"

#include "base/mishap.h"
#include "trace/json.h"
#include "trace/ledger.h"
#include "window/explain.h"
#include "window/state.h"

#include <inttypes.h>

/* Launches in a span that has been forgotten count as missed. */
#define REMEMBERED_SPANS 64
#define STILL_ON UINT64_MAX

/* Launches for which the tool was on; `to` is excluded. */
struct span {
    uint64_t from, to;
};

struct gated_window {
    uint32_t id; /* 0 if the phase has none open */
    uint64_t first_step, last_step, steps;
    uint64_t first_launch, end_launch, launches, missed, host_ns;
    bool in_step;
    uint64_t step_launch, step_ns;
};

static struct span spans[REMEMBERED_SPANS];
static uint64_t span_count, passed;
static struct gated_window windows[SP_PHASE_COUNT];
static uint64_t last_window_end;
static bool latest_span_is_used, last_was_missed;

static struct span *latest_span(void)
{
    return &spans[(span_count - 1) % REMEMBERED_SPANS];
}

static bool is_on(void)
{
    return span_count > 0 && latest_span()->to == STILL_ON;
}

static const char *tool_name(void)
{
    return sp_tool_rows[sp_config.tool].name;
}

void sp_coverage_passed(uint64_t launches)
{
    passed = SP_MAX(passed, launches);
}

static bool is_in_kept_step(void)
{
    return windows[SP_PHASE_LOOP].in_step || windows[SP_PHASE_TRAIN].in_step ||
           windows[SP_PHASE_EVAL].in_step;
}

void sp_coverage_switched(uint64_t launch, bool on)
{
    static bool said_false_start;
    if (on && !is_on()) {
        launch = SP_MAX(launch, span_count ? latest_span()->to : 0);
        spans[span_count++ % REMEMBERED_SPANS] = (struct span){launch, STILL_ON};
        latest_span_is_used = is_in_kept_step();
    } else if (!on && is_on()) {
        latest_span()->to = SP_MAX(launch, latest_span()->from);
        if (latest_span_is_used || said_false_start)
            return;
        said_false_start = true;
        sp_log(SP_LOG_INFO,
               "%s was started for a step that did not come, so it has recorded launches that "
               "belong to no window",
               tool_name());
    }
}

static uint64_t covered(uint64_t from, uint64_t to)
{
    uint64_t total = 0;
    for (const struct span *span = spans; span < spans + SP_MIN(span_count, REMEMBERED_SPANS);
         span++) {
        uint64_t start = SP_MAX(from, span->from);
        uint64_t end = SP_MIN(to, span->to);
        total += end - SP_MIN(start, end);
    }
    return total;
}

/* The span that the tool was on for at that launch, or an empty one there. */
static struct span span_around(uint64_t launch)
{
    for (size_t i = 0; i < SP_MIN(span_count, REMEMBERED_SPANS); i++) {
        if (spans[i].from <= launch && launch < spans[i].to)
            return spans[i];
    }
    return (struct span){launch, launch};
}

static void begin_step(const struct sp_notice *notice)
{
    struct gated_window *window = &windows[notice->phase];
    if (window->id != notice->window)
        *window = (struct gated_window){
            .id = notice->window, .first_step = notice->number, .first_launch = notice->launch};
    window->last_step = notice->number;
    window->steps++;
    window->in_step = true;
    window->step_launch = notice->launch;
    window->step_ns = notice->ns;
    latest_span_is_used = true;
}

static void end_step(struct gated_window *window, uint64_t launch, uint64_t ns)
{
    if (!window->in_step)
        return;
    window->in_step = false;
    window->end_launch = SP_MAX(launch, window->step_launch);
    uint64_t launches = window->end_launch - window->step_launch;
    window->launches += launches;
    window->missed += launches - covered(window->step_launch, window->end_launch);
    window->host_ns += ns - SP_MIN(ns, window->step_ns);
}

/* Launches of other steps that the tool got along with a window. */
struct surplus {
    uint64_t before, after;
};

static struct surplus surplus_of(const struct gated_window *window)
{
    if (window->launches == 0)
        return (struct surplus){0};
    uint64_t from = SP_MAX(span_around(window->first_launch).from, last_window_end);
    uint64_t to = SP_MIN(span_around(window->end_launch - 1).to, passed);
    return (struct surplus){window->first_launch - SP_MIN(from, window->first_launch),
                            to - SP_MIN(window->end_launch, to)};
}

static void write_line(const struct gated_window *window, enum sp_phase phase,
                       struct surplus surplus, const char *why)
{
    struct sp_text text = {0};
    sp_json_string(&text, "phase", sp_phase_name(phase));
    sp_json_number(&text, "first_step", window->first_step);
    sp_json_number(&text, "last_step", window->last_step);
    sp_json_string(&text, "tool", tool_name());
    sp_json_bool(&text, "complete", !why);
    sp_json_number(&text, "lost", window->missed);
    if (why)
        sp_json_string(&text, "why", why);
    sp_text_format(&text, ",\"summary\":{\"steps\":%" PRIu64, window->steps);
    sp_json_number(&text, "step_ns", window->host_ns / window->steps);
    sp_json_number(&text, "launches", window->launches);
    sp_json_number(&text, "launches_before", surplus.before);
    sp_json_number(&text, "launches_after", surplus.after);
    sp_text_add(&text, "}");
    sp_json_string(&text, "trace", NULL);
    if (!text.failed)
        sp_ledger_window(sp_text_string(&text), "");
    sp_text_free(&text);
}

static void report(const struct gated_window *window, enum sp_phase phase, struct surplus surplus,
                   const char *why)
{
    struct sp_text text = {0};
    sp_text_steps(&text, phase, window->first_step, window->last_step);
    sp_text_format(&text, ": %s was on for %" PRIu64 " of %" PRIu64 " launches", tool_name(),
                   window->launches - window->missed, window->launches);
    if (surplus.before > 0 || surplus.after > 0)
        sp_text_format(&text, ", and for %" PRIu64 " before them and %" PRIu64 " after",
                       surplus.before, surplus.after);
    if (why)
        sp_text_format(&text, "\n  incomplete: %s", why);
    sp_log(SP_LOG_INFO, "%s", sp_text_string(&text));
    sp_text_free(&text);
}

static const char *why_missed(void)
{
    if (sp_markers_back_date(&sp_config.markers))
        return "some launches came before their step was known, or during a stream capture";
    return "the profiler could not be started in time, as during a stream capture";
}

static void end_window(enum sp_phase phase, const struct sp_notice *notice)
{
    struct gated_window *window = &windows[phase];
    end_step(window, passed, notice->ns);
    struct surplus surplus = surplus_of(window);
    const char *why = window->missed > 0 ? why_missed() : notice->reason;
    why = sp_mishap() ? sp_mishap() : why;
    /* A recount can put any number of a schedule's windows in the past. */
    bool is_missed = window->missed > 0 && window->missed == window->launches;
    if (!is_missed || !last_was_missed) {
        write_line(window, phase, surplus, why);
        report(window, phase, surplus, why);
    }
    last_was_missed = is_missed;
    last_window_end = window->end_launch;
    window->id = 0;
}

void sp_coverage_notice(const struct sp_notice *notice)
{
    if (notice->kind == SP_NOTICE_STEP && notice->window != 0)
        begin_step(notice);
    for (enum sp_phase phase = 0; phase < SP_PHASE_COUNT; phase++) {
        struct gated_window *window = &windows[phase];
        bool is_meant = window->id != 0 && window->id == notice->window;
        if (notice->kind == SP_NOTICE_RECOUNT)
            *window = (struct gated_window){0};
        else if (notice->kind == SP_NOTICE_LAUNCHES && is_meant)
            end_step(window, window->step_launch + notice->number, notice->ns);
        else if (notice->kind == SP_NOTICE_WINDOW_END && is_meant)
            end_window(phase, notice);
    }
    if (notice->kind == SP_NOTICE_RECOUNT)
        last_window_end = 0;
}
