#include "analysis/compare/straggler.h"

#include "base/clock.h"
#include "base/order.h"

/* A wait counts from this share of a step. A single step has to show twice as much. */
#define NOTABLE_PERCENT 5
#define NOTABLE_NS (50 * SP_US)

struct row {
    const struct sp_contender *who;
    uint64_t collectives;
    struct sp_pace *paces; /* one for each step that all ranks have */
    int64_t lateness;      /* by how much its collectives are shorter than the median rank's */
};

/* Ranks that run about as many collectives, and so are taken to run the same ones. */
struct group {
    struct row *rows;
    size_t count;
    size_t first_step, steps; /* the columns that are looked at */
    const uint64_t *numbers;
    int64_t *scratch, *medians; /* each has room for a row or a column */
};

static int latest_first(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    return a->lateness != b->lateness ? SP_ORDER(b->lateness, a->lateness)
                                      : SP_ORDER(a->who->rank, b->who->rank);
}

static int by_collectives(const void *a, const void *b)
{
    return SP_ORDER(((const struct row *)a)->collectives, ((const struct row *)b)->collectives);
}

static int64_t waited(const struct group *group, size_t row, size_t step)
{
    return (int64_t)group->rows[row].paces[group->first_step + step].collective_ns;
}

static int64_t least_waited(const struct group *group, size_t from, size_t to, size_t step)
{
    int64_t least = INT64_MAX;
    for (size_t row = from; row < to; row++)
        least = SP_MIN(least, waited(group, row, step));
    return least;
}

static struct sp_pace mean_pace(const struct group *group, size_t row)
{
    return sp_pace_mean(group->rows[row].paces + group->first_step, group->steps);
}

/* Of one member of sp_pace, over the rows from `first` on. It leaves them sorted in `scratch`. */
static uint64_t usual(const struct group *group, size_t first, size_t offset)
{
    for (size_t row = first; row < group->count; row++) {
        struct sp_pace pace = mean_pace(group, row);
        memcpy(&group->scratch[row - first], (char *)&pace + offset, sizeof *group->scratch);
    }
    return (uint64_t)sp_median_of_signed(group->scratch, group->count - first);
}

#define USUAL(group, first, member) usual(group, first, offsetof(struct sp_pace, member))

static int64_t notable_wait(const struct group *group)
{
    return (int64_t)SP_MAX(USUAL(group, 0, wall_ns) / 100 * NOTABLE_PERCENT, NOTABLE_NS);
}

static void sort_by_lateness(const struct group *group)
{
    for (size_t step = 0; step < group->steps; step++) {
        for (size_t row = 0; row < group->count; row++)
            group->scratch[row] = waited(group, row, step);
        group->medians[step] = sp_median_of_signed(group->scratch, group->count);
    }
    for (size_t row = 0; row < group->count; row++) {
        for (size_t step = 0; step < group->steps; step++)
            group->scratch[step] = group->medians[step] - waited(group, row, step);
        group->rows[row].lateness = sp_median_of_signed(group->scratch, group->steps);
    }
    qsort(group->rows, group->count, sizeof *group->rows, latest_first);
}

/* Whether each of the first rows came clearly after all the others, in three steps of four. */
static bool are_steadily_late(const struct group *group, size_t late, int64_t margin)
{
    for (size_t step = 0; step < group->steps; step++)
        group->medians[step] = least_waited(group, late, group->count, step);
    for (size_t row = 0; row < late; row++) {
        size_t times = 0;
        for (size_t step = 0; step < group->steps; step++)
            times += waited(group, row, step) + margin <= group->medians[step];
        if (times * 4 < group->steps * 3)
            return false;
    }
    return true;
}

static bool stand_apart(const struct group *group, size_t late, int64_t notable)
{
    const struct row *rest = group->rows + late;
    size_t others = group->count - late;
    int64_t gap = rest[-1].lateness - rest->lateness;
    if (gap < notable)
        return false;
    int64_t spread = rest[others / 4].lateness - rest[(others - 1) - others / 4].lateness;
    /* Ranks that come early may be far apart, and yet all wait for one that hardly waits. */
    bool hardly_waits =
        late == 1 && mean_pace(group, 0).collective_ns / 2 <= mean_pace(group, 1).collective_ns / 3;
    return (gap / 2 >= spread || hardly_waits) && are_steadily_late(group, late, notable);
}

/* Puts the late ranks first. If most were late, the rest would merely be early. */
static size_t count_late(const struct group *group, int64_t notable)
{
    sort_by_lateness(group);
    size_t late = group->count / 2;
    while (late > 0 && !stand_apart(group, late, notable))
        late--;
    return late;
}

static uint64_t excess(uint64_t value, uint64_t over)
{
    return value - SP_MIN(value, over);
}

static uint64_t cost_of(const struct group *group, size_t late)
{
    uint64_t sum = 0;
    for (size_t step = 0; step < group->steps; step++)
        sum += excess((uint64_t)least_waited(group, late, group->count, step),
                      (uint64_t)least_waited(group, 0, late, step));
    /* A wait that is hidden behind compute costs nothing. */
    uint64_t exposed = USUAL(group, late, exposed_ns);
    return SP_MIN(sum / SP_MAX(group->steps, 1), exposed);
}

static enum sp_fault fault_of(struct sp_late_rank *late, const struct sp_pace *others)
{
    const struct sp_pace *own = &late->pace;
    uint64_t delay = excess(others->collective_ns, own->collective_ns);
    uint64_t work = excess(own->work_ns, others->work_ns);
    uint64_t idle = excess(own->idle_ns, others->idle_ns);
    if (work >= delay / 4 * 3 || (work >= delay / 4 && idle < work / 2))
        return SP_FAULT_GPU;
    if (work >= delay / 4)
        return SP_FAULT_BOTH;
    late->began_late = idle < delay / 4 && excess(others->wall_ns, own->wall_ns) >= delay / 4;
    return idle >= delay / 4 || late->began_late ? SP_FAULT_HOST : SP_FAULT_UNCLEAR;
}

static void describe_others(const struct group *group, size_t late, struct sp_straggler *found)
{
    found->usual = (struct sp_pace){
        .wall_ns = USUAL(group, late, wall_ns),
        .exposed_ns = USUAL(group, late, exposed_ns),
        .work_ns = USUAL(group, late, work_ns),
        .idle_ns = USUAL(group, late, idle_ns),
    };
    found->usual.collective_ns = USUAL(group, late, collective_ns);
    found->shortest_ns = (uint64_t)group->scratch[0];
    found->longest_ns = (uint64_t)group->scratch[group->count - late - 1];
}

static bool add_late(const struct group *group, size_t row, struct sp_straggler *found)
{
    const struct sp_contender *who = group->rows[row].who;
    struct sp_late_rank late = {.rank = who->rank,
                                .host = who->host,
                                .pace = mean_pace(group, row),
                                .step = group->numbers[group->first_step]};
    late.fault = fault_of(&late, &found->usual);
    found->fault |= late.fault;
    return SP_VEC_PUSH(&found->late, late);
}

static bool is_whole_host(const struct group *group, size_t late)
{
    const char *host = group->rows->who->host;
    for (size_t row = 0; row < group->count; row++) {
        if ((strcmp(group->rows[row].who->host, host) == 0) != (row < late))
            return false;
    }
    return late > 1 && *host;
}

static bool judge_each_step(const struct group *group, int64_t notable, struct sp_straggler *found)
{
    uint64_t cost = 0;
    struct group one = *group;
    one.steps = 1;
    for (; one.first_step < group->steps; one.first_step++) {
        size_t late = count_late(&one, 2 * notable);
        if (late == 0)
            continue;
        describe_others(&one, late, found);
        cost += cost_of(&one, late);
        if (!add_late(&one, 0, found))
            return false;
    }
    found->cost_ns = cost / SP_MAX(group->steps, 1);
    found->verdict = SP_VERDICT_VARIES;
    if (found->cost_ns < (uint64_t)notable) {
        sp_straggler_free(found);
        *found = (struct sp_straggler){.verdict = SP_VERDICT_NONE};
    }
    describe_others(group, 0, found);
    return true;
}

static bool judge(const struct group *group, struct sp_straggler *found)
{
    int64_t notable = notable_wait(group);
    size_t late = count_late(group, group->steps > 1 ? notable : 2 * notable);
    if (late == 0)
        return judge_each_step(group, notable, found);
    found->verdict = SP_VERDICT_FOUND;
    found->cost_ns = cost_of(group, late);
    found->is_whole_host = is_whole_host(group, late);
    describe_others(group, late, found);
    for (size_t row = 0; row < late; row++) {
        if (!add_late(group, row, found))
            return false;
    }
    return true;
}

/* The stages of a pipeline run different collectives. The gravest verdict of any group stands. */
static bool judge_groups(struct group all, struct sp_straggler *gravest)
{
    qsort(all.rows, all.count, sizeof *all.rows, by_collectives);
    size_t compared = 0;
    bool has_memory = true;
    for (size_t first = 0, end = 1; has_memory && first < all.count; first = end++) {
        uint64_t fewest = all.rows[first].collectives;
        while (end < all.count && all.rows[end].collectives <= fewest + fewest / 4)
            end++;
        if (fewest == 0 || end - first < 2)
            continue;
        struct group group = all;
        group.rows += first;
        group.count = end - first;
        compared += group.count;
        struct sp_straggler found = {0};
        has_memory = judge(&group, &found);
        bool is_graver = found.verdict > gravest->verdict ||
                         (found.verdict == gravest->verdict && found.cost_ns > gravest->cost_ns);
        sp_straggler_free(is_graver ? gravest : &found);
        if (is_graver)
            *gravest = found;
    }
    gravest->compared = compared;
    gravest->steps = all.steps;
    if (compared == 0)
        gravest->why_unknown = all.rows[all.count - 1].collectives == 0
                                   ? "the ranks ran no collectives"
                                   : "no two ranks ran about as many collectives";
    return has_memory;
}

static const struct sp_step_analysis *seek(const struct sp_contender *who, uint64_t number,
                                           size_t *at)
{
    while (*at < who->step_count && who->steps[*at].number < number)
        ++*at;
    return *at < who->step_count && who->steps[*at].number == number ? &who->steps[*at] : NULL;
}

/* `numbers` has room for the first rank's. */
static size_t find_common_steps(const struct sp_contender *contenders, size_t count,
                                uint64_t *numbers)
{
    size_t steps = contenders->step_count;
    for (size_t i = 0; i < steps; i++)
        numbers[i] = contenders->steps[i].number;
    for (const struct sp_contender *who = contenders; who < contenders + count; who++) {
        size_t kept = 0;
        for (size_t i = 0, at = 0; i < steps; i++) {
            if (seek(who, numbers[i], &at))
                numbers[kept++] = numbers[i];
        }
        steps = kept;
    }
    return steps;
}

static void fill_row(struct row *row, const struct group *all)
{
    for (size_t i = 0, at = 0; i < all->steps; i++) {
        const struct sp_step_analysis *step = seek(row->who, all->numbers[i], &at);
        if (!step)
            continue;
        row->paces[i] = sp_pace_of(step);
        row->collectives += step->collectives;
    }
}

bool sp_straggler_find(const struct sp_contender *contenders, size_t count,
                       struct sp_straggler *straggler)
{
    *straggler = (struct sp_straggler){.why_unknown = "fewer than two ranks can be compared"};
    if (count < 2)
        return true;
    uint64_t *numbers = calloc(contenders->step_count + 1, sizeof *numbers);
    if (!numbers)
        return false;
    struct group all = {.count = count, .numbers = numbers};
    all.steps = find_common_steps(contenders, count, numbers);
    size_t room = SP_MAX(count, all.steps);
    struct sp_pace *paces = calloc(count * all.steps + 1, sizeof *paces);
    all.rows = calloc(count, sizeof *all.rows);
    all.scratch = calloc(2 * room, sizeof *all.scratch);
    bool has_memory = paces && all.rows && all.scratch;
    straggler->why_unknown = "the ranks have no step in common";
    if (has_memory && all.steps > 0) {
        all.medians = all.scratch + room;
        for (size_t i = 0; i < count; i++) {
            all.rows[i] = (struct row){.who = &contenders[i], .paces = paces + i * all.steps};
            fill_row(&all.rows[i], &all);
        }
        has_memory = judge_groups(all, straggler);
    }
    free(all.scratch);
    free(all.rows);
    free(paces);
    free(numbers);
    return has_memory;
}

void sp_straggler_free(struct sp_straggler *straggler)
{
    SP_VEC_FREE(&straggler->late);
}
