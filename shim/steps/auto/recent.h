/* The last few whole turns, from which the usual one is described. */
#ifndef SP_STEPS_AUTO_RECENT_H
#define SP_STEPS_AUTO_RECENT_H

#include "steps/signal.h"

enum {
    SP_RECENT_TURNS = 8
};

struct sp_recent {
    uint64_t count; /* of all whole turns */
    uint64_t launches[SP_RECENT_TURNS];
    uint64_t ns[SP_RECENT_TURNS];
};

static inline void sp_recent_add(struct sp_recent *recent, const struct sp_moment *start,
                                 const struct sp_moment *end)
{
    unsigned slot = recent->count++ % SP_RECENT_TURNS;
    recent->launches[slot] = end->launch - start->launch;
    recent->ns[slot] = end->ns - start->ns;
}

/* The median of `recent`'s launches or times, the lower of two. There must be at least one turn. */
static inline uint64_t sp_recent_usual(const struct sp_recent *recent, const uint64_t *values)
{
    unsigned count = recent->count < SP_RECENT_TURNS ? (unsigned)recent->count : SP_RECENT_TURNS;
    uint64_t usual = 0;
    for (unsigned i = 0; i < count; i++) {
        unsigned below = 0;
        for (unsigned j = 0; j < count; j++)
            below += values[j] < values[i];
        if (2 * below < count && values[i] > usual)
            usual = values[i];
    }
    return usual;
}

#endif
