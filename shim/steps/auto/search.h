/* Finds the loop that best explains a view, among the loops nested in it. */
#ifndef SP_STEPS_AUTO_SEARCH_H
#define SP_STEPS_AUTO_SEARCH_H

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

/*
 * Needs the view's index. Unless the stretch has `ended`, the loop must still be running and have
 * come round twice. Returns whether there is a loop.
 */
bool sp_search(const struct sp_view *view, bool ended, struct sp_loop *loop);

/*
 * Whether `inner` is the main loop, and `outer` only an epoch, a sequence or a logging interval.
 * `outer` must have been found in this view.
 */
bool sp_search_inner_holds(const struct sp_view *view, const struct sp_loop *inner,
                           const struct sp_loop *outer);

#endif
