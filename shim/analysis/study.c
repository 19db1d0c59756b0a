#include "analysis/study.h"

#include "base/mishap.h"
#include "base/order.h"

#define BULK_BYTES ((uint64_t)64 << 10)
#define BULK_NS (100 * SP_US)
/* No real program nests deeper, and a file that does must not make each look-up long. */
#define DEEPEST_PLACE 32
#define MEANING_KNOWN 0x8000

#define ORDER_BY(a, b) \
    if ((a) != (b))    \
    return (a) < (b) ? -1 : 1

/* What encloses comes first. The rest makes the order independent of the one they came in. */
static int compare_spans(const void *left, const void *right)
{
    const struct sp_span *a = left;
    const struct sp_span *b = right;
    ORDER_BY(a->start, b->start);
    ORDER_BY(b->end, a->end);
    ORDER_BY(a->kind != SP_SPAN_RANGE, b->kind != SP_SPAN_RANGE);
    ORDER_BY(b->kind, a->kind);
    ORDER_BY(a->correlation, b->correlation);
    ORDER_BY(a->device, b->device);
    return 0;
}

static int compare_steps(const void *left, const void *right)
{
    const struct sp_recorded_step *a = left;
    const struct sp_recorded_step *b = right;
    ORDER_BY(a->start, b->start);
    ORDER_BY(a->number, b->number);
    return 0;
}

static void settle_steps(struct sp_study *study)
{
    SP_VEC_EACH (step, &study->recording->steps)
        SP_STUDY_PUSH(study, &study->steps, *step);
    if (study->steps.count == 0) {
        struct sp_recorded_step whole = {.start = study->count ? study->spans[0].start : 0};
        for (uint32_t i = 0; i < study->count; i++)
            whole.end = SP_MAX(whole.end, study->spans[i].end);
        SP_STUDY_PUSH(study, &study->steps, whole);
        return;
    }
    qsort(study->steps.items, study->steps.count, sizeof *study->steps.items, compare_steps);
    SP_VEC_EACH (step, &study->steps) {
        step->end = SP_MAX(step->end, step->start);
        if (step > study->steps.items)
            step[-1].end = SP_MIN(step[-1].end, step->start);
    }
}

uint32_t sp_study_step_at(const struct sp_study *study, uint64_t ns)
{
    size_t begun = SP_COUNT_UNTIL(study->steps.items, study->steps.count, start, ns);
    return begun > 0 && ns < study->steps.items[begun - 1].end ? (uint32_t)begun - 1 : SP_NONE;
}

uint32_t sp_study_spans_before(const struct sp_study *study, uint64_t ns)
{
    return ns ? (uint32_t)SP_COUNT_UNTIL(study->spans, study->count, start, ns - 1) : 0;
}

static void give_meanings(struct sp_study *study)
{
    const struct sp_names *names = &study->recording->names;
    uint16_t(*known)[SP_SPAN_OPERATOR + 1] =
        sp_allocated(calloc(names->texts.count + 1, sizeof *known));
    study->failed |= !known;
    for (uint32_t i = 0; known && i < study->count; i++) {
        const struct sp_span *span = &study->spans[i];
        uint16_t *meaning = &known[span->name][span->kind];
        if (!*meaning)
            *meaning = MEANING_KNOWN | sp_meaning_of(span->kind, sp_names_text(names, span->name));
        study->links[i] = (struct sp_link){SP_NONE, SP_NONE, sp_study_step_at(study, span->start),
                                           *meaning & ~MEANING_KNOWN, false};
    }
    free(known);
}

/* Indices are stored plus one, so that a new entry has none. */
struct nesting {
    uint32_t range, call;
};

static void nest(struct sp_study *study)
{
    struct sp_map lanes = SP_MAP_OF(struct nesting);
    for (uint32_t i = 0; i < study->count && !study->failed; i++) {
        const struct sp_span *span = &study->spans[i];
        if (sp_span_is_gpu(span))
            continue;
        struct nesting *lane = sp_map_put(&lanes, span->lane);
        if ((study->failed = !lane))
            break;
        uint32_t parent = lane->range - 1;
        while (parent != SP_NONE && study->spans[parent].end <= span->start)
            parent = study->links[parent].parent;
        study->links[i].parent = parent;
        lane->range = (span->kind == SP_SPAN_CALL ? parent : i) + 1;
        if (span->kind != SP_SPAN_CALL)
            continue;
        const struct sp_span *outer = lane->call ? &study->spans[lane->call - 1] : NULL;
        study->links[i].is_nested = outer && span->start < outer->end && span->end <= outer->end;
        if (!study->links[i].is_nested)
            lane->call = i + 1;
        study->failed = !sp_map_put(&study->threads, span->lane);
    }
    sp_map_clear(&lanes);
}

static void pair_calls_with_work(struct sp_study *study)
{
    struct sp_map calls = SP_MAP_OF(uint32_t);
    for (uint32_t i = 0; i < study->count && !study->failed; i++) {
        const struct sp_span *span = &study->spans[i];
        if (span->kind != SP_SPAN_CALL || span->correlation == 0)
            continue;
        uint32_t *call = sp_map_put(&calls, span->correlation & INT64_MAX);
        study->failed = !call;
        if (call && !*call)
            *call = i + 1;
    }
    for (uint32_t i = 0; i < study->count; i++) {
        const struct sp_span *span = &study->spans[i];
        const uint32_t *call =
            sp_span_is_gpu(span) ? sp_map_get(&calls, span->correlation & INT64_MAX) : NULL;
        if (!call)
            continue;
        struct sp_link *caller = &study->links[*call - 1];
        study->links[i].partner = *call - 1;
        study->links[i].step = caller->step;
        if (caller->partner == SP_NONE)
            caller->partner = i;
    }
    sp_map_clear(&calls);
}

/* The wait for CUPTI is the profiler's doing. The call that waited keeps its step. */
static void leave_out_attach(struct sp_study *study)
{
    SP_VEC_EACH (step, &study->steps)
        step->start += SP_MIN(step->attach_ns, step->end - step->start);
}

/* What follows the program's last GPU work, such as Python's shutdown, is no part of a step. */
static void leave_out_ending(struct sp_study *study)
{
    uint32_t last = (uint32_t)study->steps.count - 1;
    struct sp_recorded_step *step = &study->steps.items[last];
    if (!step->ended_by_exit || study->recording->host_only)
        return;
    uint64_t end = step->start;
    for (uint32_t i = 0; i < study->count; i++) {
        if (sp_span_is_gpu(&study->spans[i]) || study->links[i].partner != SP_NONE)
            end = SP_MAX(end, study->spans[i].end);
    }
    for (uint32_t i = 0; i < study->count; i++) {
        const struct sp_span *span = &study->spans[i];
        if (study->links[i].step == last && span->start > end)
            study->links[i].step = SP_NONE;
        else if (study->links[i].step == last && span->kind == SP_SPAN_CALL)
            end = SP_MAX(end, span->end);
    }
    step->end = SP_MIN(step->end, end);
}

struct occupancy {
    uint64_t ns, until;
};

static void occupy(struct occupancy *occupancy, const struct sp_span *span)
{
    if (span->end <= occupancy->until)
        return;
    occupancy->ns += span->end - SP_MAX(span->start, occupancy->until);
    occupancy->until = span->end;
}

static void pick_device(struct sp_study *study)
{
    struct sp_analysis *analysis = study->analysis;
    struct sp_map devices = SP_MAP_OF(struct occupancy);
    struct occupancy all = {0};
    uint64_t first = SP_NEVER;
    uint64_t most = 0;
    for (uint32_t i = 0; i < study->count; i++) {
        const struct sp_span *span = &study->spans[i];
        if (!sp_span_is_gpu(span))
            continue;
        struct occupancy *device = sp_map_put(&devices, span->device);
        if ((study->failed |= !device))
            break;
        occupy(device, span);
        occupy(&all, span);
        if (first == SP_NEVER || device->ns > most) {
            most = device->ns;
            analysis->device = span->device;
        }
        first = SP_MIN(first, span->start);
    }
    analysis->devices = (uint32_t)devices.count;
    analysis->gpu_busy_ns = all.ns;
    analysis->gpu_span_ns = all.until - SP_MIN(first, all.until);
    sp_map_clear(&devices);
}

static void add_busy_time(struct sp_study *study, const struct sp_span *span)
{
    struct sp_interval *last = study->busy.count ? &study->busy.items[study->busy.count - 1] : NULL;
    if (last && span->start <= last->end) {
        last->end = SP_MAX(last->end, span->end);
        return;
    }
    uint64_t before = last ? last->before + last->end - last->start : 0;
    SP_STUDY_PUSH(study, &study->busy, ((struct sp_interval){span->start, span->end, before}));
}

static void gather_work(struct sp_study *study)
{
    for (uint32_t i = 0; i < study->count && !study->failed; i++) {
        const struct sp_span *span = &study->spans[i];
        const struct sp_link *link = &study->links[i];
        if (!sp_span_is_gpu(span) || span->device != study->analysis->device)
            continue;
        SP_STUDY_PUSH(study, &study->work, i);
        add_busy_time(study, span);
        if (span->kind != SP_SPAN_KERNEL || link->partner == SP_NONE)
            continue;
        struct sp_thread_role *thread =
            sp_map_get(&study->threads, study->spans[link->partner].lane);
        thread->launches = true;
        /* Older traces do not say what is in a graph, but only a graph gives several kernels. */
        if (study->links[link->partner].partner != i)
            study->spans[i].in_graph = true;
        if (link->step != SP_NONE && !span->in_graph) {
            study->launched_kernels++;
            study->short_kernels += sp_span_ns(span) < SP_SHORT_KERNEL_NS;
        }
    }
}

void sp_study_prepare(struct sp_study *study)
{
    static void (*const passes[])(struct sp_study *) = {
        settle_steps,     give_meanings,    nest,        pair_calls_with_work,
        leave_out_attach, leave_out_ending, pick_device, gather_work,
    };
    struct sp_recording *recording = study->recording;
    study->threads = SP_MAP_OF(struct sp_thread_role);
    study->spans = recording->spans.items;
    study->count = (uint32_t)SP_MIN(recording->spans.count, SP_NONE - 1);
    SP_VEC_EACH (span, &recording->spans)
        span->end = SP_MAX(span->end, span->start);
    if (study->count > 0)
        qsort(study->spans, study->count, sizeof *study->spans, compare_spans);
    study->links = sp_allocated(calloc((size_t)study->count + 1, sizeof *study->links));
    study->own_frames = sp_own_frames(recording);
    study->failed = !study->links || !study->own_frames;
    for (size_t i = 0; i < SP_COUNT(passes) && !study->failed; i++)
        passes[i](study);
}

void sp_study_free(struct sp_study *study)
{
    sp_pages_free(study->links, study->links ? study->count * sizeof *study->links : 0);
    free(study->own_frames);
    sp_map_clear(&study->threads);
    SP_VEC_FREE(&study->steps);
    SP_VEC_FREE(&study->work);
    SP_VEC_FREE(&study->busy);
    for (size_t i = 0; i < SP_CAUSE_COUNT; i++) {
        SP_VEC_FREE(&study->accounts[i].charges);
        sp_map_clear(&study->accounts[i].by_place);
    }
}

static uint64_t busy_until(const struct sp_study *study, uint64_t ns)
{
    size_t begun = SP_COUNT_UNTIL(study->busy.items, study->busy.count, start, ns);
    const struct sp_interval *last = begun ? &study->busy.items[begun - 1] : NULL;
    return last ? last->before + SP_MIN(ns, last->end) - last->start : 0;
}

uint64_t sp_study_busy_ns(const struct sp_study *study, uint64_t start, uint64_t end)
{
    return busy_until(study, end) - busy_until(study, start);
}

struct sp_place sp_study_place(const struct sp_study *study, uint32_t call)
{
    if (call == SP_NONE)
        return (struct sp_place){0};
    uint32_t frame = study->own_frames[study->spans[call].stack];
    if (frame)
        return (struct sp_place){.frame = frame};
    uint32_t around = study->links[call].parent;
    for (int depth = 0; depth < DEEPEST_PLACE && around != SP_NONE; depth++) {
        uint32_t outer = study->links[around].parent;
        if (!sp_study_means(study, around, SP_MEANS_TORCH_OPERATOR) ||
            !sp_study_means(study, outer, SP_MEANS_TORCH_OPERATOR))
            break;
        around = outer;
    }
    return (struct sp_place){.within = around == SP_NONE ? 0 : study->spans[around].name};
}

bool sp_study_is_bulk(const struct sp_study *study, uint32_t copy)
{
    const struct sp_span *span = &study->spans[copy];
    return span->bytes >= BULK_BYTES || sp_span_ns(span) >= BULK_NS;
}

bool sp_study_blocks(const struct sp_study *study, uint32_t call)
{
    if (sp_study_means(study, call, SP_MEANS_WAITS))
        return true;
    uint32_t copy = study->links[call].partner;
    if (!sp_study_means(study, call, SP_MEANS_COPY) ||
        !sp_study_means(study, copy, SP_MEANS_UPLOAD | SP_MEANS_DOWNLOAD))
        return false;
    if (!sp_study_means(study, copy, SP_MEANS_PAGEABLE))
        return !sp_study_means(study, call, SP_MEANS_ASYNC);
    /* The driver stages a small upload from pageable memory, and returns at once. */
    return sp_study_means(study, copy, SP_MEANS_DOWNLOAD) ||
           (study->spans[copy].start < study->spans[call].end &&
            (sp_study_is_bulk(study, copy) || !sp_study_means(study, call, SP_MEANS_ASYNC)));
}
