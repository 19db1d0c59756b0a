/* Where a run's steps became slower or faster, and stayed so for a while. */
#ifndef SP_CLI_REPORT_TREND_H
#define SP_CLI_REPORT_TREND_H

#include "cli/report/phase_steps.h"

struct sp_pace_change {
    uint64_t step, start_ns; /* of the first point at the new pace */
    uint64_t before_ns, after_ns;
};

typedef SP_VEC(struct sp_pace_change) sp_pace_changes;

/* `points` are in order. At most a few, of a tenth or more each. */
sp_pace_changes sp_trend_find(const sp_step_spans *points);

#endif
