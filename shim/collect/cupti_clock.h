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
    uint64_t began_ns; /* the collection */
    /* Any other clock: a matching pair of readings, and its rate. */
    uint64_t stamp, ns;
    double ns_per_tick;
};

/* On the control thread: once per collection, then at each poll. NULL, or the failure. */
const char *sp_cupti_clock_calibrate(void);
void sp_cupti_clock_refine(void);

/* Any thread. Makes no CUPTI call. */
struct sp_cupti_clock sp_cupti_clock_now(void);
/* Converts a record's two stamps in place. They may be left reversed. */
void sp_cupti_clock_convert(const struct sp_cupti_clock *clock, bool on_gpu, uint64_t *start,
                            uint64_t *end);

/*
 * The size of the wall clock's latest step in this collection, or 0. A stamp does not say on which
 * side of the step it was taken, so a converted time may be out by this much, either way.
 */
uint64_t sp_cupti_clock_step(void);

#endif
