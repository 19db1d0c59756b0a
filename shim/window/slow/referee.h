/* Judges steps as the stepper ends them, and holds the slow ones for the ledger thread. */
#ifndef SP_WINDOW_SLOW_REFEREE_H
#define SP_WINDOW_SLOW_REFEREE_H

#include "steps/slowness.h"

/* These may be called under the stepper's lock. Without SLOW they do nothing. */
void sp_referee_step(const struct sp_ended_step *step, bool excused);
void sp_referee_recount(void);

/* False if none is waiting. `passed_over` slow steps before it found no room. */
bool sp_referee_next_slow(struct sp_slow_step *slow, uint64_t *passed_over);
bool sp_referee_normal(struct sp_ended_step *normal);

#endif
