/*
 * Works out how far the GPU has got, without asking it: from the host's own syncs, followed through
 * event waits, and from the records of later work on the same stream.
 */
#ifndef SP_WINDOW_PROGRESS_H
#define SP_WINDOW_PROGRESS_H

#include "base/map.h"
#include "trace/event.h"

struct sp_progress {
    struct sp_map streams, events;
};

void sp_progress_init(struct sp_progress *progress);
/* Leaves it empty and usable. */
void sp_progress_clear(struct sp_progress *progress);

/* Takes every call that our hooks saw succeed, in the order of their return. */
void sp_progress_call(struct sp_progress *progress, const struct sp_event *call);
/* What was queued on `stream` up to the time `until` has finished. */
void sp_progress_finished(struct sp_progress *progress, uint64_t stream, uint64_t until);
/* The same for every stream. */
void sp_progress_all_finished(struct sp_progress *progress, uint64_t until);

/* The time of the oldest work that is not known to have finished; SP_NEVER if there is none. */
uint64_t sp_progress_oldest(const struct sp_progress *progress);

#endif
