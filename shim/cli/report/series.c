#include "cli/report/series.h"

#include "cli/report/phrases.h"

#define MOST_POINTS 512
#define LARGEST_SHIFT 63

uint64_t sp_median(uint64_t *values, size_t count)
{
    return count > 0 ? sp_median_of(values, count) : 0;
}

static void place(struct sp_series *series, const struct sp_step_span *span)
{
    series->spans.value_size = sizeof *span;
    struct sp_step_span *point = sp_map_put(&series->spans, span->first_step >> series->shift);
    if (!point)
        sp_out_of_memory();
    sp_step_span_join(point, span);
}

static void widen_points(struct sp_series *series)
{
    struct sp_map narrow = series->spans;
    series->spans = (struct sp_map){0};
    series->shift++;
    size_t cursor = 0;
    for (const struct sp_step_span *span; (span = sp_map_next(&narrow, &cursor));)
        place(series, span);
    sp_map_clear(&narrow);
}

/* A ledger's spans are aligned as points are, so all points come to be as wide as the widest. */
static void add_span(struct sp_series *series, const struct sp_step_span *span)
{
    while (series->shift < LARGEST_SHIFT &&
           span->first_step >> series->shift < span->last_step >> series->shift)
        widen_points(series);
    place(series, span);
    while (series->spans.count > MOST_POINTS)
        widen_points(series);
}

static int by_mean(const void *a, const void *b)
{
    return SP_ORDER(sp_step_span_mean(a), sp_step_span_mean(b));
}

/* Each step of a span counts as the span's mean. It sorts both. */
static uint64_t median_with_spans(uint64_t *times, size_t count, sp_step_spans *spans)
{
    uint64_t all = count;
    SP_VEC_EACH (span, spans)
        all += span->count;
    SP_SORT(spans, by_mean);
    uint64_t median = sp_median(times, count);
    for (uint64_t passed = 0, i = 0, j = 0;
         passed <= (all - 1) / 2 && i + j < count + spans->count;) {
        bool is_step =
            j == spans->count || (i < count && times[i] < sp_step_span_mean(&spans->items[j]));
        median = is_step ? times[i] : sp_step_span_mean(&spans->items[j]);
        passed += is_step ? 1 : spans->items[j].count;
        i += is_step;
        j += !is_step;
    }
    return median;
}

void sp_series_add(struct sp_series *series, const struct sp_phase_steps *process)
{
    series->processes++;
    series->steps = SP_MAX(series->steps, process->older.count + process->steps.count);
    sp_step_spans spans = {0};
    if (sp_phase_steps_has_spans(process)) {
        SP_VEC_EACH (span, &process->spans) {
            sp_step_span_join(&series->all, span);
            add_span(series, span);
            SP_APPEND(&spans, *span);
        }
    } else {
        sp_step_span_join(&series->all, &process->older);
        sp_step_span_join(&series->older, &process->older);
    }
    SP_VEC(uint64_t) times = {0};
    SP_VEC_EACH (step, &process->steps) {
        struct sp_step_span span = sp_step_span_of(step);
        sp_step_span_join(&series->all, &span);
        add_span(series, &span);
        SP_APPEND(&times, step->dur_ns);
    }
    SP_APPEND(&series->medians, times.count + spans.count > 0
                                    ? median_with_spans(times.items, times.count, &spans)
                                    : sp_step_span_mean(&process->older));
    SP_VEC_FREE(&times);
    SP_VEC_FREE(&spans);
}

void sp_series_finish(struct sp_series *series)
{
    if (series->older.count > 0)
        SP_APPEND(&series->points, series->older);
    size_t cursor = 0;
    for (const struct sp_step_span *span; (span = sp_map_next(&series->spans, &cursor));)
        SP_APPEND(&series->points, *span);
    SP_SORT(&series->points, sp_by_first_step);
    series->changes = sp_trend_find(&series->points);
    series->median_ns = sp_median(series->medians.items, series->medians.count);
    sp_map_clear(&series->spans);
    SP_VEC_FREE(&series->medians);
}
