#include "cli/report/phase_steps.h"

#include "cli/report/phrases.h"

/* The library writes fewer than these. */
#define MOST_STEPS 1000000
#define MOST_SPANS 4096

struct sp_step_span sp_step_span_of(const struct sp_step_time *step)
{
    return (struct sp_step_span){
        .first_step = step->step,
        .last_step = step->step,
        .count = 1,
        .dur_ns = step->dur_ns,
        .sync_ns = step->sync_ns,
        .min_ns = step->dur_ns,
        .max_ns = step->dur_ns,
        .slowest_step = step->step,
        .start_ns = step->start_ns,
    };
}

void sp_step_span_join(struct sp_step_span *span, const struct sp_step_span *more)
{
    if (span->count == 0 || more->count == 0) {
        *span = span->count ? *span : *more;
        return;
    }
    if (more->first_step < span->first_step)
        span->start_ns = more->start_ns;
    if (more->max_ns > span->max_ns)
        span->slowest_step = more->slowest_step;
    span->first_step = SP_MIN(span->first_step, more->first_step);
    span->last_step = SP_MAX(span->last_step, more->last_step);
    span->count += more->count;
    span->dur_ns += more->dur_ns;
    span->sync_ns += more->sync_ns;
    span->min_ns = SP_MIN(span->min_ns, more->min_ns);
    span->max_ns = SP_MAX(span->max_ns, more->max_ns);
}

uint64_t sp_step_span_mean(const struct sp_step_span *span)
{
    return span->dur_ns / SP_MAX(span->count, 1);
}

int sp_by_first_step(const void *a, const void *b)
{
    return SP_ORDER(((const struct sp_step_span *)a)->first_step,
                    ((const struct sp_step_span *)b)->first_step);
}

static void roll_up_older_half(struct sp_phase_steps *phase)
{
    size_t half = phase->steps.count / 2;
    for (size_t i = 0; i < half; i++) {
        struct sp_step_span span = sp_step_span_of(&phase->steps.items[i]);
        sp_step_span_join(&phase->older, &span);
    }
    SP_VEC_REMOVE(&phase->steps, 0, half);
}

static void take_step(struct sp_phase_steps *phase, const struct sp_ledger_record *record)
{
    if (record->step == SP_ABSENT || record->dur_ns == SP_ABSENT)
        return;
    if (phase->steps.count == MOST_STEPS)
        roll_up_older_half(phase);
    struct sp_step_time step = {record->step, record->dur_ns, sp_or_zero(record->sync_ns),
                                sp_or_zero(record->launches), sp_or_zero(record->start_ns)};
    SP_APPEND(&phase->steps, step);
}

static void start_from(struct sp_phase_steps *phase, struct sp_step_span older)
{
    phase->steps.count = phase->spans.count = 0;
    phase->older = older;
}

static void take_sum(struct sp_phase_steps *phase, const struct sp_ledger_record *record)
{
    if (record->steps == SP_ABSENT || record->dur_ns == SP_ABSENT)
        return;
    struct sp_step_span span = {
        .first_step = sp_or_zero(record->first_step),
        .last_step = sp_or_zero(record->last_step),
        .count = record->steps,
        .dur_ns = record->dur_ns,
        .sync_ns = sp_or_zero(record->sync_ns),
        .min_ns = sp_or_zero(record->min_dur_ns),
        .max_ns = sp_or_zero(record->max_dur_ns),
        .slowest_step = record->slowest_step,
        .start_ns = sp_or_zero(record->start_ns),
    };
    /* It sums up the part that was moved aside, whose own lines say more. */
    size_t count = phase->steps.count;
    if (count > 0 && phase->steps.items[count - 1].step >= span.last_step)
        return;
    if (sp_text_is(&record->type, "rollup"))
        start_from(phase, span);
    else if (phase->spans.count < MOST_SPANS)
        SP_APPEND(&phase->spans, span);
}

void sp_phase_steps_take(struct sp_phase_steps *phase, const struct sp_ledger_record *record)
{
    if (sp_text_is(&record->type, "step"))
        take_step(phase, record);
    else if (sp_text_is(&record->type, "recount"))
        start_from(phase, (struct sp_step_span){0});
    else
        take_sum(phase, record);
}

bool sp_phase_steps_has_spans(const struct sp_phase_steps *phase)
{
    uint64_t count = 0;
    SP_VEC_EACH (span, &phase->spans)
        count += span->count;
    return count == phase->older.count;
}

void sp_phase_steps_free(struct sp_phase_steps *phase)
{
    SP_VEC_FREE(&phase->spans);
    SP_VEC_FREE(&phase->steps);
}
