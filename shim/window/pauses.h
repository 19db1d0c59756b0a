/*
 * The stacks of the syncs, allocations and frees that our hooks saw, until CUPTI's records of those
 * calls have come. Unlike work, they decide nothing about steps.
 */
#ifndef SP_WINDOW_PAUSES_H
#define SP_WINDOW_PAUSES_H

#include "base/map.h"
#include "trace/event.h"

/* All zeros is empty. */
struct sp_pauses {
    struct sp_map threads;
    size_t count;
};

/* Takes any call, and keeps what it needs. */
void sp_pauses_add(struct sp_pauses *pauses, const struct sp_event *call);
/* For an API record, which may lie up to `slack` ns beside its call. 0 if it has no stack. */
uint32_t sp_pauses_stack(const struct sp_pauses *pauses, const struct sp_event *record,
                         int64_t slack);
/* Forgets the calls that had ended by then. */
void sp_pauses_forget(struct sp_pauses *pauses, uint64_t ns);

#endif
