/*
 * Follows the training thread from site to site, and cuts its way into turns. A loop has come round
 * when the thread moves to a site that precedes its last. docs/python.md has the rules.
 */
#ifndef SP_STEPS_FRAMES_FOLLOWER_H
#define SP_STEPS_FRAMES_FOLLOWER_H

#include "steps/frames/lore.h"
#include "steps/frames/portrait.h"

/* A visit, which may since have left the log. */
struct sp_mark {
    uint64_t position;
    struct sp_visit visit;
};

/* What may have begun a step, but cannot be judged yet. */
enum sp_question {
    SP_NO_QUESTION,
    SP_NEW_BACKWARD, /* a new step, or more of the last? The next update tells */
    SP_EXTRA_PASS,   /* a micro-batch, or a step after a skipped update? Its backward pass tells */
    SP_LONE_FORWARD, /* evaluation, or a step that was given up? The next pass tells */
};

struct sp_follower {
    const struct sp_visits *visits;
    struct sp_lore *lore;
    const struct sp_turn_sink *sink; /* NULL in a rehearsal */
    uint8_t thread;

    const struct sp_site *place;
    enum sp_site_role role;
    const struct sp_site *anchor;    /* of the last backward pass or update, until it is passed */
    const struct sp_site *loss;      /* the last site before the last backward pass */
    const struct sp_site *eval_exit; /* the last site in an evaluation's loop */

    /* The visits since the last backward pass, update or cut: any turn to come begins in them. */
    bool is_loose;
    bool was_cut;  /* they began with a cut */
    bool is_odd;   /* they include a site that no habit explains */
    bool captured; /* a training step was captured among them */
    struct sp_mark loose;

    bool in_step;       /* it awaits its update */
    bool has_gradients; /* a backward pass has run since the last update */
    bool came_round;    /* since the last update, the program has gone back above it */
    const struct sp_site *update;
    const void *first_optimizer, *last_optimizer;
    struct sp_mark last_update;
    uint64_t habits_until;  /* the position up to which sites have been marked as training's */
    uint32_t backward_from; /* the total of backward launches when the latest pass began */

    enum sp_question question;
    struct sp_mark asked; /* where that step would have begun */
    bool asked_after_round;
    uint32_t asked_passes;

    uint64_t turns[SP_PHASE_COUNT];
    enum sp_phase phase;
    struct sp_moment turn_start;
    uint16_t step_top;
    struct sp_step_shape step;
    struct sp_portrait portrait;
};

/* Takes the visit at `position`, whichever thread's it is. */
void sp_follower_take(struct sp_follower *follower, uint64_t position);

/* Training has moved to `thread`. Its visits since the last update must follow. */
void sp_follower_switch(struct sp_follower *follower, uint8_t thread);

/* The program is ending. */
void sp_follower_finish(struct sp_follower *follower);

void sp_follower_outlook(const struct sp_follower *follower, struct sp_outlook *outlook);

#endif
