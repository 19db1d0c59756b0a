/* Converts CUPTI's timestamps to ours. Its clock is the wall clock, or one that a tool left there.
 */
#ifndef SP_COLLECT_CUPTI_CLOCK_H
#define SP_COLLECT_CUPTI_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

/* A snapshot, so that a buffer's records are converted alike and without a lock. */
struct sp_cupti_clock {
    bool is_wall;
    /* The wall clock: its offsets from ours since and before its last step, and when that was. */
    uint64_t offset, earlier_offset, stepped_after_ns;
    /* Any other clock: a matching pair of readings, and its rate. */
    uint64_t stamp, ns;
    double ns_per_tick;
};

/* On the control thread: once per collection, then at each poll. NULL, or the failure. */
const char *sp_cupti_clock_calibrate(void);
void sp_cupti_clock_refine(void);

/* Any thread. Makes no CUPTI call. */
struct sp_cupti_clock sp_cupti_clock_now(void);
uint64_t sp_cupti_clock_convert(const struct sp_cupti_clock *clock, uint64_t stamp);

#endif
