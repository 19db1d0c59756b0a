/* What a GPU's samples say that slow clocks cost it. */
#ifndef SP_ANALYSIS_THROTTLING_H
#define SP_ANALYSIS_THROTTLING_H

#include "analysis/study.h"

/* A sample holds until the next one of its counter. */
struct sp_throttling {
    const struct sp_sample *next, *end;
    uint16_t device;
    int64_t values[SP_COUNTER_COUNT];
};

/* It sorts the recording's samples. */
void sp_throttling_init(struct sp_throttling *throttling, const struct sp_study *study);
/* How much sooner work between the two would end at the full clock. Times only go forward. */
uint64_t sp_throttling_loss(struct sp_throttling *throttling, uint64_t start, uint64_t end);

struct sp_throttling_extremes {
    uint64_t lowest_mhz, limit_mhz;
    unsigned reasons; /* enum sp_throttle */
};

/* Of the moments that sp_throttling_loss() counts. */
struct sp_throttling_extremes sp_throttling_extremes(const struct sp_study *study);

#endif
