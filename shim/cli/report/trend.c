#include "cli/report/trend.h"

#include "cli/report/phrases.h"

#define FEWEST_POINTS 64
#define MOST_PERIODS 8
/* Of a period. */
#define SHORTEST_PERIOD 8 /* in points */
#define FEWEST_STEPS 32
/* A point's time is smoothed to the median of itself and so many on each side. */
#define NEIGHBOURS 2
#define SMALLEST_RATIO 1.095 /* reads as 10% */

/* Consecutive points. */
struct period {
    size_t first, count;
    double level; /* the mean of their smoothed times */
};

typedef SP_VEC(struct period) periods;

struct spread {
    uint64_t low, median, high; /* quartiles */
};

static struct spread spread_of(const sp_step_spans *points, size_t first, size_t count)
{
    SP_VEC(uint64_t) means = {0};
    for (size_t i = first; i < first + count; i++)
        SP_APPEND(&means, sp_step_span_mean(&points->items[i]));
    SP_SORT(&means, sp_by_size);
    struct spread spread = {0};
    if (means.count > 0)
        spread = (struct spread){means.items[count / 4], means.items[(count - 1) / 2],
                                 means.items[count - 1 - count / 4]};
    SP_VEC_FREE(&means);
    return spread;
}

static double ratio(double a, double b)
{
    return (SP_MAX(a, b) + 1) / (SP_MIN(a, b) + 1);
}

/* How much worse one level would fit them than two. It is bounded, so one stall cannot rule. */
static double cost_of_joining(const struct period *a, const struct period *b)
{
    double difference = 1 - 1 / ratio(a->level, b->level);
    return difference * difference * (double)(a->count * b->count) / (double)(a->count + b->count);
}

static void join_with_next(periods *all, size_t index)
{
    struct period *a = &all->items[index];
    const struct period *b = a + 1;
    a->level += (b->level - a->level) * (double)b->count / (double)(a->count + b->count);
    a->count += b->count;
    SP_VEC_REMOVE(all, index + 1, 1);
}

/* Joins the most alike, until there are few and none is short. */
static void join_alike(periods *all, size_t shortest)
{
    for (;;) {
        size_t best = SIZE_MAX;
        double lowest = 0;
        for (size_t i = 0; i + 1 < all->count; i++) {
            const struct period *a = &all->items[i];
            double cost = cost_of_joining(a, a + 1);
            bool may = all->count > MOST_PERIODS || SP_MIN(a[0].count, a[1].count) < shortest;
            if (may && (best == SIZE_MAX || cost < lowest)) {
                best = i;
                lowest = cost;
            }
        }
        if (best == SIZE_MAX)
            return;
        join_with_next(all, best);
    }
}

/* The neighbours that differ least among those that do not clearly differ; false if none. */
static bool join_indistinct(periods *all, const sp_step_spans *points)
{
    size_t best = SIZE_MAX;
    double lowest = 0;
    for (size_t i = 0; i + 1 < all->count; i++) {
        struct spread a = spread_of(points, all->items[i].first, all->items[i].count);
        struct spread b = spread_of(points, all->items[i + 1].first, all->items[i + 1].count);
        double by = ratio((double)a.median, (double)b.median);
        bool is_clear = by >= SMALLEST_RATIO && (a.high < b.low || b.high < a.low);
        if (!is_clear && (best == SIZE_MAX || by < lowest)) {
            best = i;
            lowest = by;
        }
    }
    if (best != SIZE_MAX)
        join_with_next(all, best);
    return best != SIZE_MAX;
}

sp_pace_changes sp_trend_find(const sp_step_spans *points)
{
    sp_pace_changes changes = {0};
    if (points->count < FEWEST_POINTS)
        return changes;
    periods all = {0};
    for (size_t i = 0; i < points->count; i++) {
        size_t first = SP_MIN(i - SP_MIN(i, NEIGHBOURS), points->count - (2 * NEIGHBOURS + 1));
        uint64_t smoothed = spread_of(points, first, 2 * NEIGHBOURS + 1).median;
        SP_APPEND(&all, ((struct period){i, 1, (double)smoothed}));
    }
    const struct sp_step_span *middle = &points->items[points->count / 2];
    uint64_t width = SP_MAX(middle->last_step - middle->first_step + 1, 1);
    join_alike(&all, SP_MAX(FEWEST_STEPS / width, SHORTEST_PERIOD));
    while (join_indistinct(&all, points)) {
    }
    for (size_t i = 1; i < all.count; i++) {
        const struct period *period = &all.items[i];
        const struct sp_step_span *point = &points->items[period->first];
        struct sp_pace_change change = {
            point->first_step, point->start_ns,
            spread_of(points, period[-1].first, period[-1].count).median,
            spread_of(points, period->first, period->count).median};
        SP_APPEND(&changes, change);
    }
    SP_VEC_FREE(&all);
    return changes;
}
