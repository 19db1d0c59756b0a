#include "window/explain.h"

#include "base/intern.h"
#include "steps/selection.h"
#include "window/seen.h"

#include <inttypes.h>

#define MOST_RANGES_NAMED 5
#define GLOB_COLUMNS 80

static void add_marker(struct sp_text *text, const struct sp_marker *marker)
{
    if (marker->phase == SP_PHASE_LOOP)
        sp_text_add(text, "a step ");
    else
        sp_text_format(text, "in %s, a step ", sp_phase_name(marker->phase));
    sp_text_add(text, sp_marker_meaning(marker));
    if (marker->glob) {
        sp_text_add(text, " named ");
        sp_text_excerpt(text, marker->glob, GLOB_COLUMNS);
    }
}

static void add_markers(struct sp_text *text, const struct sp_marker_list *markers)
{
    const char *separator = "";
    for (enum sp_phase phase = 0; phase < SP_PHASE_COUNT; phase++) {
        for (size_t i = 0; i < markers->count; i++) {
            if (markers->items[i].phase != phase)
                continue;
            sp_text_add(text, separator);
            add_marker(text, &markers->items[i]);
            separator = "; ";
        }
    }
}

static void add_step_meaning(struct sp_text *text, const struct sp_counter *counter)
{
    const struct sp_settings *settings = counter->settings;
    if (counter->automatic) {
        sp_text_add(text, "step = ");
        sp_automatic_describe(counter->automatic, text);
    } else {
        add_markers(text, &settings->markers);
    }
    if (settings->every > 1)
        sp_text_format(text, ", taken %" PRIu64 " at a time", settings->every);
    if (settings->first > 1)
        sp_text_format(text, ", counted from %" PRIu64, settings->first);
}

static void say(struct sp_text *text)
{
    sp_log(SP_LOG_INFO, "%s", sp_text_string(text));
    sp_text_free(text);
}

void sp_text_steps(struct sp_text *text, enum sp_phase phase, uint64_t first, uint64_t last)
{
    if (phase != SP_PHASE_LOOP)
        sp_text_format(text, "%s ", sp_phase_name(phase));
    if (first == last)
        sp_text_format(text, "step %" PRIu64, first);
    else
        sp_text_format(text, "steps %" PRIu64 " to %" PRIu64, first, last);
}

/* In our numbers, which are one more than PyTorch's. */
static void explain_schedule(const struct sp_settings *settings)
{
    const struct sp_schedule *schedule = &settings->schedule;
    struct sp_range window;
    sp_request_window(settings, 0, 1, &window);
    struct sp_text text = {0};
    sp_text_add(&text, "the schedule captures ");
    sp_text_steps(&text, SP_PHASE_LOOP, window.first, window.end - 1);
    uint64_t period = sp_schedule_period(schedule);
    if (schedule->repeat != 1)
        sp_text_format(&text, ", and again every %" PRIu64 " step%s", period,
                       period == 1 ? "" : "s");
    if (schedule->repeat > 1)
        sp_text_format(&text, ", %" PRIu64 " times in all", schedule->repeat);
    say(&text);
}

void sp_explain_step(const struct sp_counter *counter)
{
    struct sp_text text = {0};
    add_step_meaning(&text, counter);
    say(&text);
    if (counter->automatic)
        sp_automatic_doubt(counter->automatic, &text);
    if (text.length > 0)
        say(&text);
    if (sp_has_schedule(counter->settings))
        explain_schedule(counter->settings);
}

const char *sp_explain_end(const struct sp_plan_entry *entry, enum sp_plan_end why)
{
    struct sp_text text = {0};
    if (why == SP_END_EXIT)
        sp_text_format(&text, "the program ended in step %" PRIu64 ", before the range did",
                       entry->last);
    else if (why == SP_END_TIME_CAP)
        sp_text_format(&text, "PROFILE_STEP_MAX_SECONDS cut it in step %" PRIu64, entry->last);
    else if (why == SP_END_BACKLOG)
        sp_text_format(
            &text, "steps came faster than they could be written, so it ends with step %" PRIu64,
            entry->last);
    else if (entry->missed > 0)
        sp_text_format(&text,
                       "%" PRIu64 " of the range's steps began before their number was known",
                       entry->missed);
    const char *reason = text.length ? sp_intern(text.data) : NULL;
    sp_text_free(&text);
    return reason;
}

/* A discrete window is one step, so the rest of its range goes with it. */
static void add_range(struct sp_text *text, const struct sp_settings *settings,
                      const struct sp_plan_entry *entry)
{
    struct sp_range whole;
    sp_request_window(settings, entry->request, entry->range.first, &whole);
    sp_text_range(text, &(struct sp_range){entry->range.phases, entry->range.first, whole.end});
}

void sp_explain_miss(const struct sp_settings *settings, const struct sp_plan_entry *entry,
                     bool recounted)
{
    /* A series can have any number of windows, so a run of misses is one message. */
    if (entry->follows_miss)
        return;
    struct sp_text text = {0};
    sp_text_add(&text, "range ");
    add_range(&text, settings, entry);
    if (entry->skipped)
        sp_text_add(&text, " was skipped, as later ones will be until the writer has caught up: "
                           "windows are coming faster than their traces can be written");
    else if (entry->last == 0)
        sp_text_add(&text, " was not captured: it lies before the first step of this run");
    else if (recounted)
        sp_text_add(&text,
                    " is already past by the new count, so it is not captured by that count");
    else
        sp_text_add(&text,
                    " was not captured: its steps were over before their numbers were known. "
                    "Choose later steps, or set PROFILE_STEP_MARKER");
    say(&text);
}

static void add_names_seen(struct sp_text *text, const struct sp_counter *counter,
                           const struct sp_marker *marker)
{
    sp_text_add(text, ". Names seen: ");
    const char *optimizer = counter->markers.updates.optimizer_name;
    if (marker->kind == SP_MARKER_OPTIMIZER && optimizer)
        sp_text_excerpt(text, optimizer, GLOB_COLUMNS);
    else if (!sp_text_seen(text, marker->kind == SP_MARKER_NVTX  ? SP_SEEN_RANGES
                                 : marker->kind == SP_MARKER_RAY ? SP_SEEN_RAY_CALLS
                                                                 : SP_SEEN_KERNELS))
        sp_text_add(text, "none");
}

/* Returns whether there were any. */
static bool add_unmatched_markers(struct sp_text *text, const struct sp_counter *counter)
{
    const struct sp_marker_list *markers = &counter->settings->markers;
    bool any = false;
    for (size_t i = 0; i < markers->count && !counter->automatic; i++) {
        const struct sp_marker *marker = &markers->items[i];
        if (counter->markers.matched & 1U << marker->phase)
            continue;
        sp_text_add(text, ". The marker never matched: ");
        add_marker(text, marker);
        if (marker->glob)
            add_names_seen(text, counter, marker);
        any = true;
    }
    return any;
}

static void add_why_no_steps(struct sp_text *text, const struct sp_counter *counter,
                             uint64_t launches)
{
    sp_text_format(text, "0 steps ran, in %" PRIu64 " launches", launches);
    if (!counter->automatic) {
        add_unmatched_markers(text, counter);
        return;
    }
    sp_text_add(text, ". Automatic detection says: ");
    sp_automatic_describe(counter->automatic, text);
    sp_text_add(text, ". Say what a step is with PROFILE_STEP_MARKER=sync, kernel:GLOB, "
                      "nvtx:GLOB, graph or launch");
}

/* A request with no end cannot be finished, so it is enough that it began. */
static bool is_unreached(const struct sp_plan *plan, const struct sp_plan_entry *entry)
{
    return entry->state == SP_RANGE_WAITING &&
           (entry->windows_ended == 0 || !sp_request_is_endless(plan->settings, entry->request));
}

static size_t add_waiting_ranges(struct sp_text *text, const struct sp_plan *plan)
{
    size_t waiting = 0;
    SP_VEC_EACH (entry, &plan->entries) {
        if (!is_unreached(plan, entry) || ++waiting > MOST_RANGES_NAMED)
            continue;
        sp_text_add(text, waiting == 1 ? "range " : ",");
        add_range(text, plan->settings, entry);
    }
    if (waiting > 0)
        sp_text_format(text, "%s%s was not reached: ", waiting > MOST_RANGES_NAMED ? ",..." : "",
                       sp_has_schedule(plan->settings) ? " of the schedule" : "");
    return waiting;
}

void sp_explain_unreached(const struct sp_plan *plan, const struct sp_counter *counter,
                          const uint64_t steps[SP_PHASE_COUNT], uint64_t launches)
{
    struct sp_text text = {0};
    size_t waiting = add_waiting_ranges(&text, plan);
    size_t phases = 0;
    for (enum sp_phase phase = 0; phase < SP_PHASE_COUNT; phase++) {
        if (steps[phase] == 0)
            continue;
        sp_text_format(&text, "%s%" PRIu64 " step%s ran in phase %s", phases++ ? ", " : "",
                       steps[phase], steps[phase] == 1 ? "" : "s", sp_phase_name(phase));
    }
    if (phases == 0) {
        add_why_no_steps(&text, counter, launches);
    } else if (!add_unmatched_markers(&text, counter)) {
        if (waiting == 0) {
            sp_text_free(&text);
            return;
        }
        sp_text_add(&text, "; ");
        add_step_meaning(&text, counter);
    }
    say(&text);
}
