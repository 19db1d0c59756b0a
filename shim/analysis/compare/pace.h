/* A step as far as other ranks are concerned: work, waiting for them, and idling. */
#ifndef SP_ANALYSIS_COMPARE_PACE_H
#define SP_ANALYSIS_COMPARE_PACE_H

#include "analysis/analysis.h"

struct sp_pace {
    uint64_t wall_ns; /* the sum of the last three */
    uint64_t collective_ns;
    uint64_t exposed_ns, work_ns, idle_ns;
};

struct sp_pace sp_pace_of(const struct sp_step_analysis *step);
struct sp_pace sp_pace_mean(const struct sp_pace *paces, size_t count);

#endif
