/*
 * The steady state. While launches repeat the last pass exactly, the tracker would do just what it
 * did then. So it rests, and only the tally is told. At the first difference it catches up.
 */
#ifndef SP_STEPS_AUTO_CRUISE_H
#define SP_STEPS_AUTO_CRUISE_H

#include "steps/auto/tracker.h"

struct sp_cruise {
    uint64_t stride;      /* all threads' launches in a pass; 0 when not cruising */
    uint64_t next_event;  /* the position of the next launch that needs sp_cruise_take_event() */
    uint64_t start;       /* of the open pass */
    uint64_t head_offset; /* these two are from a pass's start */
    uint64_t backward_offset; /* SP_NEVER if there is no backward pass */
    struct sp_moment settled;
};

/* Starts cruising if the latest launch opened a pass that may well repeat the last. */
void sp_cruise_start(struct sp_cruise *cruise, const struct sp_tracker *tracker);

/* Brings the tracker up to, but not including, `position`. */
void sp_cruise_stop(struct sp_cruise *cruise, struct sp_tracker *tracker, uint64_t position);

/* Returns whether the tally has changed. */
bool sp_cruise_take_event(struct sp_cruise *cruise, const struct sp_tracker *tracker);

#endif
