#include "window/linker.h"

#include "base/clock.h"
#include "base/order.h"
#include "base/vec.h"
#include "collect/cupti_clock.h"

#include <string.h>

/* How far apart the two clocks may put one call, and how early a GPU's clock may run. */
#define CLOCK_SLACK (20 * (int64_t)SP_US)
#define NESTING_SLACK (SP_US / 2)
#define GPU_CLOCK_SLACK (100 * SP_MS)

struct thread {
    SP_VEC(struct sp_event) calls; /* `at` is set once an API record has matched */
};

struct origin {
    uint64_t at, stream;
    uint64_t began; /* no work of the call can have started before this */
    uint32_t thread;
    bool hooked, several;
    bool shown_by_driver; /* a flush came between the driver's record and the runtime's */
};

void sp_linker_init(struct sp_linker *linker)
{
    *linker = (struct sp_linker){.threads = SP_MAP_OF(struct thread),
                                 .origins = SP_MAP_OF(struct origin)};
    sp_progress_init(&linker->progress);
}

void sp_linker_add_call(struct sp_linker *linker, const struct sp_event *call)
{
    bool gets_no_record =
        linker->omits_copies && (call->op == SP_OP_COPY || call->op == SP_OP_MEMSET);
    /* One that blocks still shows that the work before it has finished. */
    if (!gets_no_record || call->blocking)
        sp_progress_call(&linker->progress, call);
    sp_pauses_add(&linker->pauses, call);
    struct thread *thread =
        sp_op_is_work(call->op) ? sp_map_put(&linker->threads, call->thread) : NULL;
    if (!thread || !SP_VEC_PUSH(&thread->calls, *call))
        return;
    thread->calls.items[thread->calls.count - 1].recorded |= gets_no_record;
    linker->calls++;
}

/* The number of the thread's calls that began at or before `ns`. */
static size_t calls_until(const struct thread *thread, uint64_t ns)
{
    return SP_COUNT_UNTIL(thread->calls.items, thread->calls.count, start, ns);
}

/* A runtime record encloses the hook's span, and a driver record lies inside it. */
static struct sp_event *find_call(const struct sp_linker *linker, const struct sp_event *record)
{
    struct thread *thread = sp_map_get(&linker->threads, record->thread);
    if (!thread)
        return NULL;
    size_t after = calls_until(thread, record->start + (record->end - record->start) / 2);
    struct sp_event *best = NULL;
    int64_t most_overlap = -CLOCK_SLACK;
    for (size_t i = after - SP_MIN(after, 1); i <= after && i < thread->calls.count; i++) {
        struct sp_event *call = &thread->calls.items[i];
        int64_t overlap =
            (int64_t)(SP_MIN(call->end, record->end) - SP_MAX(call->start, record->start));
        bool encloses = record->start <= call->start && call->end <= record->end;
        /* A near miss counts only for a call that has no record yet. */
        bool fits = encloses || (call->op == record->op && (overlap > 0 || call->at == 0));
        if (fits && overlap > most_overlap) {
            most_overlap = overlap;
            best = call;
        }
    }
    return best;
}

static void move(struct sp_event *record, uint64_t ns)
{
    record->start += ns;
    record->end += ns;
}

static bool nests(const struct sp_event *inner, const struct sp_event *outer)
{
    return outer->start <= inner->start + NESTING_SLACK && inner->end <= outer->end + NESTING_SLACK;
}

/* After a step of the wall clock, a record lies wherever a call that has none yet fits it. */
static void settle_by_calls(const struct sp_linker *linker, struct sp_event *record)
{
    uint64_t step = sp_cupti_clock_step();
    if (step == 0 || !sp_op_is_work(record->op))
        return;
    const uint64_t moves[] = {-step, 0, step};
    for (size_t i = 0; i < SP_COUNT(moves); i++) {
        struct sp_event moved = *record;
        move(&moved, moves[i]);
        const struct sp_event *call = find_call(linker, &moved);
        if (call && call->at == 0 &&
            (record->kind == SP_EVENT_RUNTIME_API ? nests(call, &moved) : nests(&moved, call))) {
            *record = moved;
            return;
        }
    }
}

static struct origin origin_in(const struct sp_event *call)
{
    return (struct origin){.at = call->start,
                           .stream = call->call.stream,
                           .began = call->start,
                           .thread = call->thread,
                           .hooked = true,
                           .several = call->several};
}

bool sp_linker_link_api(struct sp_linker *linker, struct sp_event *record)
{
    record->stack = sp_pauses_stack(&linker->pauses, record, CLOCK_SLACK);
    struct origin *origin = sp_map_put(&linker->origins, record->correlation);
    if (origin && origin->at != 0) {
        record->at = origin->at;
        record->correlated = false; /* one arrow per launch */
        return record->kind == SP_EVENT_RUNTIME_API && !origin->shown_by_driver;
    }
    settle_by_calls(linker, record);
    /* Our hook runs inside the runtime call that opens a step, so only its end is in that step. */
    struct origin found = {.at = record->end, .thread = record->thread};
    struct sp_event *call = find_call(linker, record);
    if (call) {
        call->at = call->start;
        record->op = call->op;
        record->stack = call->stack;
        found = origin_in(call);
        found.shown_by_driver = record->kind == SP_EVENT_DRIVER_API;
    }
    found.began = SP_MAX(found.began, record->start);
    record->at = found.at;
    if (origin)
        *origin = found;
    return true;
}

static void measure_gpu_clock(struct sp_linker *linker, const struct sp_event *record,
                              const struct origin *origin)
{
    /* Some CUPTI versions give graph nodes the wrong id, so they prove nothing. */
    if (record->untimed || record->gpu.graph != 0 || record->start > origin->began)
        return;
    uint64_t early = origin->began + 1 - record->start;
    uint64_t *shift = &linker->gpu_shift[record->gpu.device % SP_MOST_DEVICES];
    if (early < GPU_CLOCK_SLACK)
        *shift = SP_MAX(*shift, early);
}

void sp_linker_correct_clock(const struct sp_linker *linker, struct sp_event *record)
{
    uint64_t shift = linker->gpu_shift[record->gpu.device % SP_MOST_DEVICES];
    move(record, shift);
    record->gpu.shift_ns = (uint32_t)shift;
}

void sp_linker_link_gpu(struct sp_linker *linker, struct sp_event *record)
{
    const struct origin *origin = sp_map_get(&linker->origins, record->correlation);
    if (!origin)
        return;
    record->at = origin->at;
    record->thread = origin->thread;
    uint64_t step = sp_cupti_clock_step();
    if (record->start + step / 2 < origin->began)
        move(record, step);
    measure_gpu_clock(linker, record, origin);
    /* One record of a graph says nothing about the others, only about what came before it. */
    if (origin->hooked && !record->untimed)
        sp_progress_finished(&linker->progress, origin->stream, origin->at - origin->several);
}

/* Other threads launch kernels of the same name, whose API records may be still to come. */
static bool is_same_kernel(const struct sp_event *record, const struct sp_event *call)
{
    return (!call->call.kernel || call->call.kernel == record->name) &&
           (call->call.grid[0] == 0 ||
            memcmp(call->call.grid, record->gpu.kernel.grid, sizeof call->call.grid) == 0);
}

static bool could_come_from(const struct sp_event *record, const struct sp_event *call)
{
    if (record->kind != SP_EVENT_GPU || record->at != 0 ||
        record->start + GPU_CLOCK_SLACK < call->start)
        return false;
    if (call->op == SP_OP_GRAPH || record->gpu.graph != 0)
        return call->op == SP_OP_GRAPH && record->gpu.graph != 0;
    return record->op == call->op && (call->op != SP_OP_KERNEL || is_same_kernel(record, call));
}

static bool adopt_for(struct sp_linker *linker, struct sp_event *call,
                      const struct sp_event *records, size_t count)
{
    const struct sp_event *first = NULL;
    for (const struct sp_event *record = records; record < records + count; record++) {
        if (could_come_from(record, call) && (!first || record->correlation < first->correlation) &&
            !sp_map_get(&linker->origins, record->correlation))
            first = record;
    }
    struct origin *origin = first ? sp_map_put(&linker->origins, first->correlation) : NULL;
    if (!origin)
        return false;
    *origin = origin_in(call);
    call->correlation = first->correlation;
    call->correlated = true;
    return true;
}

bool sp_linker_adopt(struct sp_linker *linker, const struct sp_event *records, size_t count,
                     uint64_t before)
{
    bool any = false;
    size_t cursor = 0;
    for (struct thread *thread; (thread = sp_map_next(&linker->threads, &cursor));) {
        size_t due = before ? calls_until(thread, before - 1) : 0;
        for (size_t i = 0; i < due; i++) {
            struct sp_event *call = &thread->calls.items[i];
            if (call->gated && call->at == 0 && !call->correlated)
                any = adopt_for(linker, call, records, count) || any;
        }
    }
    return any;
}

void sp_linker_mark_recorded(struct sp_linker *linker, const struct sp_event *record)
{
    struct thread *thread = sp_map_get(&linker->threads, record->thread);
    size_t count = thread ? calls_until(thread, record->at) : 0;
    if (count > 0 && thread->calls.items[count - 1].start == record->at)
        thread->calls.items[count - 1].recorded = true;
}

static bool has_calls(uint64_t id, void *value, void *context)
{
    (void)id, (void)context;
    struct thread *thread = value;
    if (thread->calls.count == 0)
        SP_VEC_FREE(&thread->calls);
    return thread->calls.count > 0;
}

void sp_linker_retire(struct sp_linker *linker, uint64_t horizon, uint64_t delivered,
                      void (*retired)(const struct sp_event *call, bool linked))
{
    size_t cursor = 0;
    for (struct thread *thread; (thread = sp_map_next(&linker->threads, &cursor));) {
        size_t kept = 0;
        SP_VEC_EACH (call, &thread->calls) {
            bool whole = call->at != 0 && call->recorded;
            if (call->start < horizon && (whole || call->start < delivered))
                retired(call, call->at != 0);
            else
                thread->calls.items[kept++] = *call;
        }
        linker->calls -= thread->calls.count - kept;
        SP_VEC_TRUNCATE(&thread->calls, kept);
    }
    sp_map_filter(&linker->threads, has_calls, NULL);
}

void sp_linker_each_call(struct sp_linker *linker, void (*visit)(struct sp_event *call))
{
    size_t cursor = 0;
    for (struct thread *thread; (thread = sp_map_next(&linker->threads, &cursor));) {
        SP_VEC_EACH (call, &thread->calls)
            visit(call);
    }
}

struct pruning {
    uint64_t before;
    uint32_t highest;
};

/* Ids wrap round within days of a busy job. 0 stands for none, and so comes first. */
static bool precedes(uint32_t correlation, uint32_t other)
{
    return other != 0 && (correlation == 0 || (int32_t)(correlation - other) < 0);
}

bool sp_linker_has_forgotten(const struct sp_linker *linker, uint32_t correlation)
{
    return precedes(correlation, linker->forgotten_through);
}

static bool is_recent(uint64_t correlation, void *value, void *context)
{
    struct pruning *pruning = context;
    bool recent = ((const struct origin *)value)->at >= pruning->before;
    if (!recent && !precedes((uint32_t)correlation, pruning->highest))
        pruning->highest = (uint32_t)correlation;
    return recent;
}

void sp_linker_prune(struct sp_linker *linker, uint64_t before)
{
    struct pruning pruning = {before, linker->forgotten_through};
    sp_map_filter(&linker->origins, is_recent, &pruning);
    linker->forgotten_through = pruning.highest;
    sp_progress_all_finished(&linker->progress, before - 1);
    /* The runtime's call, and so its record, may end a good while after ours. */
    sp_pauses_forget(&linker->pauses, before - SP_MIN(before, SP_SECOND));
}

void sp_linker_reset(struct sp_linker *linker, uint64_t closed_ns)
{
    sp_map_clear(&linker->origins);
    sp_pauses_forget(&linker->pauses, closed_ns);
    linker->forgotten_through = 0;
    memset(linker->gpu_shift, 0, sizeof linker->gpu_shift);
    sp_progress_all_finished(&linker->progress, closed_ns);
    if (sp_progress_oldest(&linker->progress) == SP_NEVER)
        sp_progress_clear(&linker->progress);
}
