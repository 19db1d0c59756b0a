/* Decides where in its cycle a loop's iterations begin. */
#ifndef SP_STEPS_AUTO_OPENING_H
#define SP_STEPS_AUTO_OPENING_H

#include "steps/auto/search.h"

/* One pass through a loop's body: `length` launches of a cycle in a view, from `opening` on. */
struct sp_body {
    const struct sp_view_launch *cycle;
    uint32_t period;
    uint32_t opening;
    uint32_t length; /* less than the period where that holds several micro-batches */
    uint32_t origin; /* where in the view the first pass began, if `origin_known` */
    bool origin_known;
    bool second;   /* the origin is really the second pass's: the first shares only its update */
    bool pristine; /* only set-up launches came before that */
};

/* `index` is at most the period. */
static inline const struct sp_view_launch *sp_body_at(const struct sp_body *body, uint32_t index)
{
    index += body->opening;
    return &body->cycle[index < body->period ? index : index - body->period];
}

struct sp_body sp_opening_find(const struct sp_view *view, const struct sp_loop *loop);

#endif
