/* The step times of one phase over a whole run, in bounded memory. */
#ifndef SP_CLI_REPORT_SERIES_H
#define SP_CLI_REPORT_SERIES_H

#include "base/map.h"
#include "cli/report/phase_steps.h"
#include "cli/report/trend.h"

struct sp_series {
    const char *role, *phase; /* either may be empty */
    uint64_t processes;
    uint64_t steps; /* the most that any of them has */
    struct sp_step_span all;
    /* Once it is finished. */
    uint64_t median_ns; /* of the processes' medians */
    sp_step_spans points;
    sp_pace_changes changes;

    struct sp_step_span older; /* of rollups without spans; then the first point */
    struct sp_map spans;       /* by step / 2^shift */
    unsigned shift;
    SP_VEC(uint64_t) medians;
};

void sp_series_add(struct sp_series *series, const struct sp_phase_steps *process);
void sp_series_finish(struct sp_series *series);
void sp_series_text(struct sp_text *out, const struct sp_series *series);
void sp_series_json(struct sp_text *out, const struct sp_series *series);

/* The lower one, or 0 of none. It sorts them. */
uint64_t sp_median(uint64_t *values, size_t count);

#endif
