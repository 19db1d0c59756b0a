#include "window/window.h"

#include "base/clock.h"
#include "base/intern.h"
#include "base/mishap.h"
#include "trace/json.h"
#include "trace/ledger.h"
#include "trace/output.h"
#include "window/answer.h"
#include "window/explain.h"
#include "window/slow/evidence.h"
#include "window/state.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* Kept free under MAX_MB for what is written last: each step's slice, and the closing object. */
#define STEP_SLICE_BYTES 160
#define CLOSING_BYTES 2048

static void add_sample(void *taker, const struct sp_sample *sample);

struct sp_window *sp_window_open(uint32_t id, enum sp_phase phase, uint64_t step, uint64_t ns)
{
    struct sp_window *window = sp_allocated(calloc(1, sizeof *window));
    if (window)
        sp_window_begin_step(window, step, ns);
    if (!window || window->steps.count == 0) {
        free(window);
        return NULL;
    }
    window->id = id;
    window->phase = phase;
    window->first_correlation = UINT32_MAX;
    window->host_start = ns;
    window->gauges = (struct sp_gauges){.start = ns, .take = add_sample, .taker = window};
    sp_summary_init(&window->summary);
    window->summary.without_copies = !sp_collects(&sp_config, SP_COLLECT_COPIES);
    return window;
}

/* As late as can be: the file is named for the rank, which may not be set yet. */
static struct sp_timeline *timeline_of(struct sp_window *window)
{
    if (window->has_timeline)
        return &window->timeline;
    struct sp_opening opening = {
        .phase = window->phase,
        .first_step = window->steps.items[0].number,
        .start_ns = sp_window_start(window),
        .tool = sp_tool_rows[sp_config.tool].name,
        .discrete = !window->timed && (sp_config.discrete_phases & 1U << window->phase),
        .timed = window->timed,
        .omitted = sp_config.omitted,
    };
    sp_timeline_open(&window->timeline, &opening);
    window->has_timeline = true;
    return &window->timeline;
}

static struct sp_window_step *last_step(const struct sp_window *window)
{
    return &window->steps.items[window->steps.count - 1];
}

void sp_window_begin_step(struct sp_window *window, uint64_t step, uint64_t ns)
{
    struct sp_window_step fresh = {step, ns, SP_NEVER, ns, 0};
    if (!window->full && !SP_VEC_PUSH(&window->steps, fresh)) {
        window->full = true;
        window->reason = "memory ran out";
    }
}

void sp_window_end_step(struct sp_window *window, uint64_t ns)
{
    struct sp_window_step *step = last_step(window);
    if (step->end == SP_NEVER)
        step->end = SP_MAX(ns, step->start);
}

uint64_t sp_window_start(const struct sp_window *window)
{
    return window->steps.items[0].start;
}

uint64_t sp_window_end(const struct sp_window *window)
{
    return last_step(window)->end;
}

struct sp_window_step *sp_window_step_at(const struct sp_window *window, uint64_t ns)
{
    size_t low = 0;
    for (size_t high = window->steps.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (window->steps.items[middle].end > ns)
            high = middle;
        else
            low = middle + 1;
    }
    bool inside = low < window->steps.count && window->steps.items[low].start <= ns;
    return inside ? &window->steps.items[low] : NULL;
}

/* Records come late, so the cut can move back: every step before it is whole. */
static void note_cut(struct sp_window *window, const struct sp_window_step *step)
{
    if (window->cut_step != 0 && window->cut_step <= step->number)
        return;
    char reason[64];
    (void)snprintf(reason, sizeof reason, "PROFILE_STEP_MAX_MB cut it in step %" PRIu64,
                   step->number);
    window->reason = sp_intern(reason);
    window->cut_step = step->number;
}

static bool has_room(struct sp_window *window, const struct sp_window_step *step)
{
    if (window->full) {
        if (window->cut_step != 0)
            note_cut(window, step);
        return false;
    }
    size_t steps = SP_MAX(window->steps_written, (size_t)(step - window->steps.items) + 1);
    window->steps_written = steps;
    if (window->timeline.bytes + steps * STEP_SLICE_BYTES + CLOSING_BYTES < sp_config.max_bytes)
        return true;
    note_cut(window, step);
    window->full = true;
    window->steps.count = steps;
    return false;
}

static void note_call(struct sp_window *window, struct sp_window_step *step,
                      const struct sp_event *call)
{
    window->host_start = SP_MIN(window->host_start, call->start);
    window->host_end = SP_MAX(window->host_end, call->end);
    if (sp_op_is_work(call->op))
        step->shown_start = SP_MIN(step->shown_start, call->start);
    if (call->correlated && sp_op_is_work(call->op)) {
        window->first_correlation = SP_MIN(window->first_correlation, call->correlation);
        window->last_correlation = SP_MAX(window->last_correlation, call->correlation);
    }
}

bool sp_window_add(struct sp_window *window, struct sp_window_step *step,
                   const struct sp_event *event)
{
    if (event->untimed) {
        window->summary.untimed++;
        return false;
    }
    if (!has_room(window, step)) {
        window->summary.dropped++;
        return false;
    }
    if (event->kind == SP_EVENT_GPU)
        sp_summary_add(&window->summary, event);
    else if (sp_event_is_call(event))
        note_call(window, step, event);
    sp_timeline_event(timeline_of(window), event, step->number);
    sp_digest_event(&window->digest, (size_t)(step - window->steps.items), event);
    sp_gauges_note(&window->gauges, event);
    return true;
}

/* A sample belongs to no step, so if it is the one to find the file full, it cuts none short. */
static void add_sample(void *taker, const struct sp_sample *sample)
{
    struct sp_window *window = taker;
    size_t step = SP_MAX(window->steps_written, 1) - 1;
    if (window->full || !has_room(window, &window->steps.items[step]))
        return;
    sp_timeline_sample(timeline_of(window), sample);
    sp_digest_sample(&window->digest, step, sample);
}

void sp_window_add_counters(struct sp_window *window)
{
    uint64_t end = sp_window_end(window);
    sp_gauges_advance(&window->gauges, SP_MIN(window->host_end, end));
}

void sp_window_draft(struct sp_window *window, const struct sp_window_step *step,
                     struct sp_event *event)
{
    uint64_t bytes = window->timeline.bytes + window->timeline.draft.bytes;
    if (!event->untimed && !window->full && bytes < sp_config.max_bytes)
        sp_timeline_draft(timeline_of(window), event, step->number);
}

void sp_window_add_range(struct sp_window *window, const struct sp_event *range)
{
    uint64_t start = sp_window_start(window);
    uint64_t end = sp_window_end(window);
    if (range->start >= end || (range->start < start && range->end <= start))
        return;
    if (range->start >= start && range->end <= end) {
        struct sp_window_step *step = sp_window_step_at(window, range->start);
        if (step)
            sp_window_add(window, step, range);
        return;
    }
    /* Clipped at the close, to enclose every call: a partial overlap would upset viewers. */
    struct sp_event copy = *range;
    copy.name = sp_allocated(strdup(range->name ? range->name : ""));
    if (!copy.name || !SP_VEC_PUSH(&window->clipped_ranges, copy))
        free((char *)copy.name);
}

static void write_clipped_ranges(struct sp_window *window)
{
    uint64_t end = SP_MAX(window->host_end, sp_window_end(window));
    SP_VEC_EACH (range, &window->clipped_ranges) {
        struct sp_window_step *step = sp_window_step_at(window, range->start);
        range->start = SP_MAX(range->start, window->host_start);
        range->end = SP_MIN(range->end, end);
        if (range->start <= range->end)
            sp_window_add(window, step ? step : window->steps.items, range);
    }
}

static void write_steps(struct sp_window *window)
{
    uint64_t shown_until = 0;
    SP_VEC_EACH (step, &window->steps) {
        bool has_next = step < last_step(window) && step[1].start == step->end;
        uint64_t start = SP_MAX(step->shown_start, shown_until);
        shown_until = SP_MAX(start, has_next ? step[1].shown_start : step->end);
        bool is_attaching = start < window->attached_at && window->attached_at < shown_until;
        struct sp_recorded_step shown = {
            step->number, start, shown_until, is_attaching ? window->attached_at - start : 0,
            step == last_step(window) && window->ended_by_exit && !window->full};
        sp_timeline_step(timeline_of(window), shown);
        sp_digest_step(&window->digest, (size_t)(step - window->steps.items), shown);
    }
    /* Holistic Trace Analysis drops a trace's last step, so it is given an empty one. */
    sp_timeline_step(timeline_of(window),
                     (struct sp_recorded_step){.number = last_step(window)->number + 1,
                                               .start = shown_until,
                                               .end = shown_until});
}

static void total_steps(struct sp_window *window)
{
    struct sp_summary *summary = &window->summary;
    uint64_t launches = 0;
    SP_VEC_EACH (step, &window->steps) {
        summary->host_ns += step->end - step->start;
        launches += step->launches;
    }
    summary->steps = window->steps.count;
    /* The calls themselves are the exact count, unless some of them were dropped too. */
    if (summary->dropped > 0)
        summary->launches = SP_MAX(summary->launches, launches);
}

static void report(const struct sp_window *window, const struct sp_answer *answer, const char *path)
{
    struct sp_text text = {0};
    if (window->timed) {
        sp_text_add(&text, "a capture of ");
        sp_text_duration(&text, window->summary.host_ns);
        sp_text_add(&text, ", taken as one step");
    } else {
        sp_text_steps(&text, window->phase, window->steps.items[0].number,
                      last_step(window)->number);
    }
    if (path) {
        sp_text_format(&text, "%s: %s", window->summary.host_only ? " (host calls only)" : "",
                       path);
        sp_summary_report(&window->summary, &text);
        if (window->reason)
            sp_text_format(&text, "\n  incomplete: %s",
                           window->reason_was_said ? "see above" : window->reason);
        sp_text_add(&text, sp_text_string(&answer->lines));
    } else {
        sp_text_format(&text, " could not be written to %s: %s", sp_output_folder(),
                       sp_error_text(window->timeline.error));
    }
    sp_log(SP_LOG_INFO, "%s", sp_text_string(&text));
    sp_text_free(&text);
}

static const char *phase_name(const struct sp_window *window)
{
    return window->timed ? SP_TIMED : sp_phase_name(window->phase);
}

static void add_members(struct sp_text *text, const struct sp_window *window)
{
    sp_json_string(text, "phase", phase_name(window));
    sp_json_number(text, "first_step", window->steps.items[0].number);
    sp_json_number(text, "last_step", last_step(window)->number);
    sp_json_string(text, "tool", sp_tool_rows[sp_config.tool].name);
    if (window->request)
        sp_json_number(text, "request", window->request);
    sp_json_bool(text, "complete", !window->reason);
    sp_json_number(text, "lost", sp_summary_lost(&window->summary));
    if (window->reason)
        sp_json_string(text, "why", window->reason);
    if (window->ended_by_exit && !window->full)
        sp_json_bool(text, "ended_by_exit", true);
    sp_json_key(text, "summary");
    sp_summary_json(&window->summary, text);
}

static void free_window(struct sp_window *window)
{
    SP_VEC_EACH (range, &window->clipped_ranges)
        free((char *)range->name);
    SP_VEC_FREE(&window->clipped_ranges);
    SP_VEC_FREE(&window->steps);
    sp_gauges_free(&window->gauges);
    sp_digest_free(&window->digest);
    sp_summary_free(&window->summary);
    sp_timeline_free(&window->timeline);
    free(window);
}

void sp_window_close(struct sp_window *window)
{
    write_clipped_ranges(window);
    sp_gauges_finish(&window->gauges, sp_window_end(window));
    write_steps(window);
    total_steps(window);
    if (sp_mishap()) {
        window->reason = sp_mishap();
        window->reason_was_said = false;
    }
    if (!window->reason && window->timed && window->host_end == 0)
        window->reason = "no CUDA call returned in that time: the program is idle, or stalled";
    if (!window->reason && sp_summary_lost(&window->summary) > 0)
        window->reason = window->summary.host_only_by_choice
                             ? "some calls came faster than they could be written"
                             : "some GPU records were lost or had no times";

    struct sp_answer answer = sp_answer_of(window);
    struct sp_text members = {0};
    struct sp_text folder = {0};
    add_members(&members, window);
    /* The trace can be analysed again, so its copy of the answer gives way to MAX_MB. */
    if (window->timeline.bytes + CLOSING_BYTES + answer.members.length < sp_config.max_bytes)
        sp_text_add(&members, sp_text_string(&answer.members));
    sp_output_add_role_folder(&folder);
    sp_text_format(&folder, "/%s-%" PRIu64 "-%" PRIu64, phase_name(window),
                   window->steps.items[0].number, last_step(window)->number);
    if ((members.failed || folder.failed) && !window->timeline.error)
        window->timeline.error = ENOMEM;
    const char *path =
        sp_timeline_finish(&window->timeline, sp_text_string(&members), sp_text_string(&folder));
    sp_evidence_note_window(window->request, window->timeline.gzip.file.length);
    if (!path)
        window->reason = sp_error_text(window->timeline.error);
    sp_text_reset(&members);
    add_members(&members, window);
    sp_json_string(&members, "trace", path ? path + strlen(sp_output_folder()) + 1 : NULL);
    if (!members.failed)
        sp_ledger_window(sp_text_string(&members), sp_text_string(&answer.members));
    report(window, &answer, path);
    sp_answer_free(&answer);
    sp_text_free(&members);
    sp_text_free(&folder);
    free_window(window);
}

void sp_window_discard(struct sp_window *window)
{
    sp_timeline_discard(&window->timeline);
    free_window(window);
}
