/* Looks back over a follower's loose visits, up to but not including the position `end`. */
#ifndef SP_STEPS_FRAMES_HINDSIGHT_H
#define SP_STEPS_FRAMES_HINDSIGHT_H

#include "steps/frames/follower.h"

/* Where the iteration began that is ending, in a loop that has come round to `top`. */
struct sp_mark sp_hindsight_iteration(const struct sp_follower *follower, const struct sp_site *top,
                                      uint64_t end);

/* Where a pass began that no loop led into. */
struct sp_mark sp_hindsight_entry(const struct sp_follower *follower, uint64_t end);

/* Gives a habit to the sites that the thread visited from the position `from` on. */
void sp_hindsight_mark(const struct sp_follower *follower, uint64_t from, uint64_t end,
                       enum sp_site_habit habit);

#endif
