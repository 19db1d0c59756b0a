/*
 * A stall comes unannounced, and a stack costs too much to take at every call. So now and then one
 * normal step is surveyed with all its stacks, and the same calls of other steps borrow them.
 */
#ifndef SP_WINDOW_SLOW_SURVEY_H
#define SP_WINDOW_SLOW_SURVEY_H

#include "analysis/passage.h"
#include "steps/slowness.h"

struct sp_survey {
    struct sp_ended_step step;
    struct sp_passage passage;
};

/* On each tick. `normal` is a recent normal step, or NULL. */
void sp_survey_attend(const struct sp_ended_step *normal, uint64_t now);

/* Empty until the phase has had one. */
const struct sp_survey *sp_survey_of(enum sp_phase phase);

#endif
