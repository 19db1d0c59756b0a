/* What has been learnt of the program. It outlasts a replay of the visits. */
#ifndef SP_STEPS_FRAMES_LORE_H
#define SP_STEPS_FRAMES_LORE_H

#include "steps/frames/visits.h"

enum sp_site_habit {
    SP_HABIT_TOP = 1 << 0,      /* steps begin here */
    SP_HABIT_TRAINS = 1 << 1,   /* lies between a step's top and its update */
    SP_HABIT_HARMLESS = 1 << 2, /* lies between steps and leads to no evaluation, as logging does */
};

/* The first two say nothing once they stop being counted, so only learning may count them. */
struct sp_site_lore {
    uint8_t inner_steps; /* steps whose forward pass had a loop that began or ended here */
    uint8_t seconds;     /* times that an optimizer updated again here, in the same iteration */
    uint8_t updates;
    uint8_t habits;
    uint32_t last_inner_step;
};

struct sp_lore {
    bool learning;
    bool rotates;                  /* one call of step() serves several optimizers in turn */
    bool evaluates_in_place;       /* evaluation runs the training loop's own lines */
    const struct sp_site *closure; /* where the last step(closure) ran its backward pass */
    struct sp_effort forward;      /* the least of a training forward pass; 0 until one is seen */
    uint32_t most_backward;        /* launches in a backward pass that found no gradients */
    uint32_t passes;               /* in a step; 0 until one is seen */
    struct sp_site_lore sites[SP_SITES];
};

static inline bool sp_lore_has(const struct sp_lore *lore, uint32_t site, enum sp_site_habit habit)
{
    return lore->sites[site].habits & habit;
}

/* A site's role, given that a step runs its closure first, and all that follows is its update. */
enum sp_site_role sp_lore_role(struct sp_lore *lore, const struct sp_site *site);

/* Whether a model ran between two totals, as against a layer, a metric or logging. */
bool sp_lore_is_pass(const struct sp_lore *lore, const struct sp_effort *from,
                     const struct sp_effort *to);
void sp_lore_take_forward(struct sp_lore *lore, const struct sp_effort *from,
                          const struct sp_effort *to);

/* The program went back from `source` to `target` in the forward part of `step`. */
void sp_lore_take_loop(struct sp_lore *lore, const struct sp_site *source,
                       const struct sp_site *target, uint64_t step);
/*
 * Whether that loop lies inside a step, as an unrolled network or the sampling of rollouts does.
 * `from_top`: the pass began where steps do.
 */
bool sp_lore_is_inner_loop(const struct sp_lore *lore, const struct sp_site *source,
                           const struct sp_site *target, bool from_top);

/* Ends the learning, and forgets what it took for steps while it knew no inner loop. */
void sp_lore_settle(struct sp_lore *lore);

#endif
