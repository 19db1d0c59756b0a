/* Time by kernel, by kind of copy, by sync and by range. */
#include "analysis/study.h"

#include "base/mishap.h"

struct table {
    sp_totals *totals;
    struct sp_map rows; /* indices, plus one */
};

static struct table table_of(sp_totals *totals)
{
    return (struct table){totals, SP_MAP_OF(size_t)};
}

static void add(struct sp_study *study, struct table *table, struct sp_total part)
{
    uint64_t place =
        part.place.frame ? part.place.frame * UINT64_C(2) + 1 : part.place.within * UINT64_C(2);
    size_t *row = sp_map_put(&table->rows, (place << 31 ^ part.name) & INT64_MAX);
    if (!row || (!*row && !SP_VEC_PUSH(table->totals, part))) {
        study->failed = true;
        return;
    }
    if (!*row) {
        *row = table->totals->count;
        return;
    }
    struct sp_total *total = &table->totals->items[*row - 1];
    total->count += part.count;
    total->ns += part.ns;
    total->bytes += part.bytes;
    total->gpu_ns += part.gpu_ns;
}

static int compare_totals(const void *left, const void *right)
{
    const struct sp_total *a = left;
    const struct sp_total *b = right;
    if (a->ns != b->ns)
        return a->ns > b->ns ? -1 : 1;
    return (a->first_ns > b->first_ns) - (a->first_ns < b->first_ns);
}

static void finish(struct table *table)
{
    if (table->totals->count > 0)
        qsort(table->totals->items, table->totals->count, sizeof(struct sp_total), compare_totals);
    sp_map_clear(&table->rows);
}

static struct sp_total one(const struct sp_span *span)
{
    return (struct sp_total){.name = span->name,
                             .count = 1,
                             .ns = sp_span_ns(span),
                             .bytes = span->bytes,
                             .first_ns = span->start};
}

/* Work with no call that runs after the host's last step may still be that step's. */
static bool is_in_steps(const struct sp_study *study, uint32_t work)
{
    const struct sp_step_analysis *last = &study->analysis->steps.items[study->steps.count - 1];
    uint64_t start = study->spans[work].start;
    return study->links[work].step != SP_NONE ||
           (study->links[work].partner == SP_NONE && start >= study->steps.items[0].start &&
            start < last->start + last->time.wall_ns);
}

static void total_work(struct sp_study *study)
{
    struct table kernels = table_of(&study->analysis->kernels);
    struct table copies = table_of(&study->analysis->copies);
    for (uint32_t i = 0; i < study->count; i++) {
        const struct sp_span *span = &study->spans[i];
        if (span->kind <= SP_SPAN_COPY && is_in_steps(study, i))
            add(study, span->kind == SP_SPAN_KERNEL ? &kernels : &copies, one(span));
    }
    finish(&kernels);
    finish(&copies);
}

static void total_syncs(struct sp_study *study)
{
    struct table syncs = table_of(&study->analysis->syncs);
    for (uint32_t i = 0; i < study->count; i++) {
        const struct sp_link *link = &study->links[i];
        if (study->spans[i].kind != SP_SPAN_CALL || link->is_nested || link->step == SP_NONE ||
            !sp_study_blocks(study, i))
            continue;
        struct sp_total sync = one(&study->spans[i]);
        sync.place = sp_study_place(study, i);
        add(study, &syncs, sync);
        study->analysis->steps.items[link->step].sync_ns += sync.ns;
    }
    finish(&syncs);
}

/* For the span with the same index. */
struct launched {
    uint64_t own;       /* GPU time launched by it, or inside it on its thread */
    uint64_t before;    /* GPU time launched before it, by any thread */
    uint64_t delegated; /* the part of that which helper threads launched */
    bool is_in_range;
};

static bool is_launching_thread(const struct sp_study *study, uint32_t lane)
{
    const struct sp_thread_role *role = sp_map_get(&study->threads, lane);
    return role && role->launches;
}

/* Returns the main thread: that of the first launch. */
static uint32_t credit_calls(const struct sp_study *study, struct launched *launched)
{
    uint32_t first_launch = SP_NONE;
    for (uint32_t i = 0; i < study->count; i++) {
        uint32_t call = study->links[i].partner;
        if (!sp_span_is_gpu(&study->spans[i]) || call == SP_NONE)
            continue;
        launched[call].own += sp_span_ns(&study->spans[i]);
        if (study->spans[i].kind == SP_SPAN_KERNEL)
            first_launch = SP_MIN(first_launch, call);
    }
    return first_launch == SP_NONE ? SP_NONE : study->spans[first_launch].lane;
}

/* A thread that launches outside any range, as PyTorch's backward thread does, helps the main one.
 */
static void credit_ranges(const struct sp_study *study, struct launched *launched,
                          uint32_t main_thread)
{
    for (uint32_t i = 0; i < study->count; i++) {
        const struct sp_span *span = &study->spans[i];
        uint32_t parent = study->links[i].parent;
        launched[i].is_in_range = parent != SP_NONE && (launched[parent].is_in_range ||
                                                        study->spans[parent].kind == SP_SPAN_RANGE);
        bool helps = launched[i].own > 0 && span->lane != main_thread && !launched[i].is_in_range &&
                     is_launching_thread(study, span->lane);
        launched[i + 1].before = launched[i].before + launched[i].own;
        launched[i + 1].delegated = launched[i].delegated + (helps ? launched[i].own : 0);
    }
    for (uint32_t i = study->count; i-- > 0;) {
        if (study->links[i].parent != SP_NONE)
            launched[study->links[i].parent].own += launched[i].own;
    }
}

static bool overlaps_steps(const struct sp_study *study, uint32_t range)
{
    return study->links[range].step != SP_NONE ||
           (study->spans[range].start < study->steps.items[0].start &&
            study->spans[range].end > study->steps.items[0].start);
}

static void total_ranges(struct sp_study *study)
{
    size_t count = (size_t)study->count + 1;
    struct launched *launched = sp_allocated(calloc(count, sizeof *launched));
    if (!launched) {
        study->failed = true;
        return;
    }
    uint32_t main_thread = credit_calls(study, launched);
    credit_ranges(study, launched, main_thread);
    struct table ranges = table_of(&study->analysis->ranges);
    for (uint32_t i = 0; i < study->count; i++) {
        const struct sp_span *span = &study->spans[i];
        if (span->kind != SP_SPAN_RANGE || !overlaps_steps(study, i))
            continue;
        const struct launched *after =
            &launched[SP_MAX(i, sp_study_spans_before(study, span->end))];
        struct sp_total range = one(span);
        /* A row with no calls holds ranges that belong to no one thread. */
        if (!sp_map_get(&study->threads, span->lane))
            range.gpu_ns = after->before - launched[i].before;
        else if (span->lane == main_thread)
            range.gpu_ns = launched[i].own + after->delegated - launched[i].delegated;
        else
            range.gpu_ns = launched[i].own;
        add(study, &ranges, range);
    }
    finish(&ranges);
    sp_pages_free(launched, count * sizeof *launched);
}

void sp_study_totals(struct sp_study *study)
{
    total_work(study);
    total_syncs(study);
    total_ranges(study);
}
