/*
 * Looks at the taping threads from outside, on each tick of the ledger thread: whether they have
 * moved, how much CPU they have used, and on which Python line one stands that makes no calls.
 */
#ifndef SP_WINDOW_SLOW_LOOKOUT_H
#define SP_WINDOW_SLOW_LOOKOUT_H

#include "analysis/stall.h"

#define SP_SIGHTED_FRAMES 64

struct sp_sighting {
    unsigned lane; /* of the thread that was seen */
    size_t count;
    struct sp_source_line frames[SP_SIGHTED_FRAMES]; /* innermost first */
    struct sp_source_line shown;
};

void sp_lookout_look(uint64_t now);

/* How long no call has begun or ended in a lane. Time in which the process was stopped is none. */
uint64_t sp_lookout_stillness(unsigned lane);

/* What a lane's thread did in a stretch of the last minute or so, or of its last pause. */
enum sp_cpu_use sp_lookout_cpu_use(unsigned lane, uint64_t start, uint64_t end);
struct sp_source_line sp_lookout_line(unsigned lane, uint64_t start, uint64_t end);

/* Where it is now. For PyTorch's autograd thread, that is where its backward pass began. */
void sp_lookout_sight(unsigned lane, struct sp_sighting *sighting);
/* The same, but if it shows no Python frames, where the last thread to move is that does. */
void sp_lookout_sight_any(unsigned lane, struct sp_sighting *sighting);

#endif
