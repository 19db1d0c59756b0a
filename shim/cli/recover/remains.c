#include "cli/recover/remains.h"

#include "base/clock.h"
#include "base/intern.h"
#include "trace/json.h"
#include "trace/timeline.h"

#define STEP_PREFIX "ProfilerStep#"
#define MOST_DEVICES 1024
#define IDS_PER_WORD 64

/* An `end` of 0 means that it is not known. */
struct span {
    uint64_t start, end;
};

struct step {
    uint64_t number;
    struct span launching, calls, events;
    uint64_t launches_shown, launches_recorded;
    struct span in_ledger;
    uint64_t launches_in_ledger;
};

static const struct {
    const char *category;
    enum sp_op op;
} gpu_work[] = {{"kernel", SP_OP_KERNEL}, {"gpu_memcpy", SP_OP_COPY}, {"gpu_memset", SP_OP_MEMSET}};

void sp_remains_init(struct sp_remains *remains)
{
    *remains =
        (struct sp_remains){.steps = SP_MAP_OF(struct step), .launches_seen = SP_MAP_OF(uint64_t)};
    sp_summary_init(&remains->summary);
    remains->summary.is_fragment = true;
}

void sp_remains_free(struct sp_remains *remains)
{
    sp_summary_free(&remains->summary);
    sp_text_free(&remains->step_slices);
    sp_map_clear(&remains->steps);
    sp_map_clear(&remains->launches_seen);
}

static void widen(struct span *span, struct span part)
{
    span->start = span->end ? SP_MIN(span->start, part.start) : part.start;
    span->end = SP_MAX(span->end, part.end);
}

static struct step *step_numbered(struct sp_remains *remains, uint64_t number)
{
    struct step *step = sp_map_put(&remains->steps, number);
    if (step)
        step->number = number;
    remains->out_of_memory |= !step;
    return step;
}

/* The nodes of a graph share one launch. Ids are dense, so each gets a bit. */
static bool is_new_launch(struct sp_remains *remains, uint64_t correlation)
{
    uint64_t *word = sp_map_put(&remains->launches_seen, correlation / IDS_PER_WORD);
    uint64_t bit = UINT64_C(1) << (correlation % IDS_PER_WORD);
    remains->out_of_memory |= !word;
    if (!word || (*word & bit))
        return false;
    *word |= bit;
    return true;
}

static void take_gpu_work(struct sp_remains *remains, struct step *step,
                          const struct sp_trace_event *event, enum sp_op op)
{
    if (event->device >= MOST_DEVICES)
        return;
    struct sp_event work = {.start = event->start_ns,
                            .end = event->start_ns + event->dur_ns,
                            .name = sp_intern(sp_text_string(&event->name)),
                            .op = op,
                            .gpu.device = (uint32_t)event->device};
    sp_summary_add(&remains->summary, &work);
    if ((op == SP_OP_KERNEL || event->graph != SP_ABSENT) && event->correlation != SP_ABSENT)
        step->launches_recorded += is_new_launch(remains, event->correlation);
}

static void take_slice(struct sp_remains *remains, struct step *step,
                       const struct sp_trace_event *event)
{
    struct span span = {event->start_ns, event->start_ns + event->dur_ns};
    widen(&step->events, span);
    for (size_t i = 0; i < SP_COUNT(gpu_work); i++) {
        if (sp_text_is(&event->cat, gpu_work[i].category))
            take_gpu_work(remains, step, event, gpu_work[i].op);
    }
    if (!sp_text_is(&event->cat, "cuda_runtime") && !sp_text_is(&event->cat, "cuda_driver"))
        return;
    bool is_own_launch = event->kernel.length > 0;
    widen(&step->calls, span);
    /* Only a call that CUPTI saw, and that launched nothing, may have begun in an earlier step. */
    if (event->flow_out || event->correlation == SP_ABSENT)
        widen(&step->launching, span);
    step->launches_shown += is_own_launch;
    remains->has_own_calls |= is_own_launch;
}

bool sp_remains_take_event(struct sp_remains *remains, const struct sp_trace_event *event)
{
    if (sp_text_is(&event->ph, "M")) {
        /* The first names the process. */
        if (remains->metadata_events++ == 0)
            remains->pid = (uint32_t)event->pid;
        return true;
    }
    /* An allocation has a step but no length, and tells nothing about either. */
    if (sp_text_is(&event->ph, "i"))
        return true;
    if (event->step == SP_ABSENT) {
        if (strncmp(sp_text_string(&event->name), STEP_PREFIX, strlen(STEP_PREFIX)) != 0)
            return true;
        sp_text_format(&remains->step_slices, ",\n%s", event->json.data);
        remains->out_of_memory |= remains->step_slices.failed;
        return false;
    }
    if (event->start_ns == SP_ABSENT || event->dur_ns == SP_ABSENT) {
        remains->untimed_slices++;
        return false;
    }
    uint64_t number = remains->first_step ? SP_MAX(event->step, remains->first_step) : 0;
    struct step *step = step_numbered(remains, number);
    if (step)
        take_slice(remains, step, event);
    remains->last_step = SP_MAX(remains->last_step, number);
    remains->slices++;
    return true;
}

static void forget_ledger(struct sp_remains *remains)
{
    remains->next_step = 0;
    size_t cursor = 0;
    for (struct step *step; (step = sp_map_next(&remains->steps, &cursor));) {
        step->in_ledger = (struct span){0};
        step->launches_in_ledger = 0;
    }
}

void sp_remains_take_ledger(struct sp_remains *remains, const struct sp_ledger_record *record)
{
    /* A discrete window holds only a part of the ledger's step. */
    if (remains->discrete || remains->first_step == SP_UNKNOWN_STEP)
        return;
    bool is_its_phase = sp_text_is(&record->phase, remains->phase);
    if (is_its_phase && sp_text_is(&record->type, "recount"))
        forget_ledger(remains);
    if (!sp_text_is(&record->type, "step") || record->step == SP_ABSENT ||
        record->start_ns == SP_ABSENT || record->start_ns < remains->base_unix_ns ||
        record->dur_ns == SP_ABSENT || record->launches == SP_ABSENT)
        return;
    uint64_t start = record->start_ns - remains->base_unix_ns;
    remains->next_start = start + record->dur_ns;
    if (!is_its_phase)
        return;
    remains->next_step = record->step + 1;
    bool is_inside = record->step >= remains->first_step && record->step <= remains->last_step;
    struct step *step = is_inside ? step_numbered(remains, record->step) : NULL;
    if (step) {
        step->in_ledger = (struct span){start, remains->next_start};
        step->launches_in_ledger = record->launches;
    }
}

/* It does not if it is another process's, or if the count was revised as the process ended. */
static bool ledger_fits(const struct sp_remains *remains)
{
    size_t cursor = 0;
    for (const struct step *step; (step = sp_map_next(&remains->steps, &cursor));) {
        if (step->in_ledger.end && step->launching.end &&
            (step->launching.start > step->in_ledger.end ||
             step->launching.end < step->in_ledger.start))
            return false;
    }
    return true;
}

static int by_number(const void *left, const void *right)
{
    uint64_t a = (*(const struct step *const *)left)->number;
    uint64_t b = (*(const struct step *const *)right)->number;
    return (a > b) - (a < b);
}

static struct span seen_span(const struct step *step)
{
    struct span span = step->calls.end ? step->calls : step->events;
    if (step->launching.end)
        span.start = step->launching.start;
    return span;
}

/* As in a window that closes, a step is shown from the start of the call that opened it. */
static uint64_t shown_start(const struct step *step)
{
    if (!step->in_ledger.end)
        return seen_span(step).start;
    return step->launching.end ? SP_MIN(step->in_ledger.start, step->launching.start)
                               : step->in_ledger.start;
}

static uint64_t shown_end(const struct step *step, const struct step *next)
{
    bool adjoins = next && next->number == step->number + 1;
    if (!step->in_ledger.end)
        return adjoins ? shown_start(next) : seen_span(step).end;
    /* Another phase may run between two steps. */
    if (adjoins &&
        (next->in_ledger.start == step->in_ledger.end || shown_start(next) < step->in_ledger.end))
        return shown_start(next);
    return step->in_ledger.end;
}

static void add_step_slices(struct sp_remains *remains, struct sp_text *out)
{
    SP_VEC(const struct step *) steps = {0};
    size_t cursor = 0;
    for (const struct step *step; (step = sp_map_next(&remains->steps, &cursor));) {
        if ((step->in_ledger.end || step->events.end) && !SP_VEC_PUSH(&steps, step))
            remains->out_of_memory = true;
    }
    if (steps.count == 0)
        return;
    qsort(steps.items, steps.count, SP_VEC_ITEM(&steps), by_number);

    /* With this base, times come out as they go in. */
    struct sp_slices slices;
    sp_slices_init(&slices, remains->pid, sp_clock_to_unix(0));
    slices.tracks.spare_rows = remains->metadata_events; /* more than the file has used */
    uint64_t until = 0;
    for (size_t i = 0; i < steps.count; i++) {
        const struct step *step = steps.items[i];
        uint64_t start = SP_MAX(shown_start(step), until);
        until = SP_MAX(start, shown_end(step, i + 1 < steps.count ? steps.items[i + 1] : NULL));
        sp_slices_step(&slices, (struct sp_recorded_step){
                                    .number = step->number, .start = start, .end = until});
    }
    /* Holistic Trace Analysis drops a trace's last step, so it is given an empty one. */
    sp_slices_step(&slices, (struct sp_recorded_step){
                                .number = remains->last_step + 1, .start = until, .end = until});
    remains->out_of_memory |= slices.text.failed;
    sp_text_add(out, sp_text_string(&slices.text));
    sp_slices_free(&slices);
    SP_VEC_FREE(&steps);
}

static void total_steps(struct sp_remains *remains)
{
    struct sp_summary *summary = &remains->summary;
    summary->steps = remains->first_step ? remains->last_step - remains->first_step + 1 : 0;
    summary->host_only_by_choice = remains->tool && strcmp(remains->tool, "host") == 0;
    summary->host_only =
        summary->host_only_by_choice || (summary->devices.count == 0 && remains->has_own_calls);
    size_t cursor = 0;
    for (const struct step *step; (step = sp_map_next(&remains->steps, &cursor));) {
        summary->launches +=
            SP_MAX(step->launches_in_ledger, SP_MAX(step->launches_shown, step->launches_recorded));
        summary->launches_recorded += step->launches_recorded;
        summary->host_ns += step->in_ledger.end - step->in_ledger.start;
        summary->timed_steps += step->in_ledger.end != 0;
    }
}

void sp_remains_close(struct sp_remains *remains, const char *why, struct sp_text *slices,
                      struct sp_text *members)
{
    remains->last_step = SP_MAX(remains->last_step, remains->first_step);
    if (!ledger_fits(remains))
        forget_ledger(remains);
    /* Steps tile time, so the one that was running began where the ledger's last one ended. */
    struct step *running = sp_map_get(&remains->steps, remains->next_step);
    if (remains->next_step != 0 && running && running->launching.end)
        running->launching.start = SP_MIN(running->launching.start, remains->next_start);
    if (remains->first_step != SP_UNKNOWN_STEP)
        add_step_slices(remains, slices);
    total_steps(remains);
    const struct step *last = sp_map_get(&remains->steps, remains->last_step);
    remains->last_step_ended = last && last->in_ledger.end;

    sp_json_string(members, "phase", remains->phase);
    sp_json_number(members, "first_step", remains->first_step);
    sp_json_number(members, "last_step", remains->last_step);
    sp_json_bool(members, "last_step_ended", remains->last_step_ended);
    sp_json_string(members, "tool", remains->tool);
    sp_json_bool(members, "complete", false);
    sp_json_bool(members, "recovered", true);
    sp_json_number(members, "lost", sp_summary_lost(&remains->summary));
    sp_json_string(members, "why", why);
    sp_json_key(members, "summary");
    sp_summary_json(&remains->summary, members);
    remains->out_of_memory |= slices->failed || members->failed;
}
