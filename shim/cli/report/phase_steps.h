/* The steps of one phase of one process: the latest one by one, and the older ones summed up. */
#ifndef SP_CLI_REPORT_PHASE_STEPS_H
#define SP_CLI_REPORT_PHASE_STEPS_H

#include "base/vec.h"
#include "trace/read/ledger_reader.h"

struct sp_step_time {
    uint64_t step, dur_ns, sync_ns, launches;
    uint64_t start_ns; /* Unix time; 0 if unknown */
};

/* Consecutive steps, of one process or of several. */
struct sp_step_span {
    uint64_t first_step, last_step;
    uint64_t count, dur_ns, sync_ns; /* sums */
    uint64_t min_ns, max_ns;
    uint64_t slowest_step; /* SP_ABSENT if unknown */
    uint64_t start_ns;     /* as above */
};

typedef SP_VEC(struct sp_step_span) sp_step_spans;

struct sp_phase_steps {
    const char *phase;
    struct sp_step_span older; /* those that only a rollup has */
    sp_step_spans spans;       /* its parts, as far as they are known */
    SP_VEC(struct sp_step_time) steps;
};

struct sp_step_span sp_step_span_of(const struct sp_step_time *step);
void sp_step_span_join(struct sp_step_span *span, const struct sp_step_span *more);
uint64_t sp_step_span_mean(const struct sp_step_span *span);
/* For qsort(). */
int sp_by_first_step(const void *a, const void *b);

/* A `step`, `recount`, `rollup` or `span` line. */
void sp_phase_steps_take(struct sp_phase_steps *phase, const struct sp_ledger_record *record);
/* Whether `spans` hold all of `older`. An older or a damaged ledger has only the total. */
bool sp_phase_steps_has_spans(const struct sp_phase_steps *phase);
void sp_phase_steps_free(struct sp_phase_steps *phase);

#endif
