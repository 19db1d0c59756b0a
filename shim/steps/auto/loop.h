/* A loop in a view, and what kind of work it does. */
#ifndef SP_STEPS_AUTO_LOOP_H
#define SP_STEPS_AUTO_LOOP_H

#include "steps/auto/view.h"

struct sp_loop {
    /* A recent round of the loop, in the view. It may start anywhere in an iteration. */
    uint32_t start;
    uint32_t period;

    uint32_t rounds;  /* seen so far, roughly */
    uint32_t variety; /* distinct grams in a round */
    uint32_t stem;    /* distinct kernels in the view that are neither the loop's nor set-up */
    uint32_t outside; /* launches of those kernels */
    uint8_t traits;   /* of all its kernels together */
    bool amid_model;  /* some of those are a model's, by their names */
    bool even;        /* recent rounds were equally long */
    bool regular;     /* or within a quarter of it */
    bool fed;         /* every round uploads */
    bool prompted;    /* only some do, which a whole model's prefills explain */
    bool paced;       /* every round uploads or syncs */
    bool graph;
    bool trains;   /* has forward work, and a backward pass or an optimizer */
    bool threaded; /* its backward pass runs on another thread */
    bool nested;   /* has a loop inside */
    bool deep;     /* has a stack of layers inside: a whole model */
    bool tuned;    /* has only tuned kernels, as autotuning does */
    bool setup;    /* has only set-up kernels */
    struct sp_kernel_set kernels;
};

/* Whether it has only the kernels that prologues are made of. */
static inline bool sp_loop_is_bland(const struct sp_loop *loop)
{
    return loop->setup || loop->tuned;
}

/* Solvers take square roots too, and multiply by matrices, but seldom both. */
static inline bool sp_loop_is_named_like_model(const struct sp_loop *loop)
{
    return (loop->traits & (SP_TRAIT_FORWARD | SP_TRAIT_TUNED)) ||
           ((loop->traits & SP_TRAIT_LAYER) && (loop->traits & SP_TRAIT_SHAPED));
}

/* Fills in what its recent round shows. */
void sp_loop_characterise(const struct sp_view *view, struct sp_loop *loop);

/* Logging and updates make passes uneven too, but only another model changes their products. */
bool sp_loop_has_unlike_passes(const struct sp_view *view, const struct sp_loop *loop);

#endif
