/* Formats counters and allocations as Chrome's JSON, on the rows of their GPU. */
#ifndef SP_TRACE_GAUGE_EVENTS_H
#define SP_TRACE_GAUGE_EVENTS_H

#include "base/vec.h"
#include "trace/recording.h"
#include "trace/slices.h"

/* A throttle reason gets a track of its own once it occurs, since nobody can read a bit mask. */
struct sp_throttle_tracks {
    uint16_t device;
    uint64_t since;
    int64_t reasons;
};
typedef SP_VEC(struct sp_throttle_tracks) sp_throttle_history;

void sp_slices_sample(struct sp_slices *slices, sp_throttle_history *history,
                      const struct sp_sample *sample);
/* For sp_slices_event(), which closes it. */
void sp_slices_allocation(struct sp_slices *slices, const struct sp_event *event, uint64_t step);

#endif
