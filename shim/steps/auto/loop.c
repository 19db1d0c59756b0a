#include "steps/auto/loop.h"

enum {
    MIN_DEEP_LAUNCHES = 5, /* one layer alone has up to four normalisation or attention kernels */
    STACK_TRIALS = 12,     /* layer kernels tried as a stack's start, and recurrences of each */
};

static const struct sp_view_launch *around(const struct sp_view *view, const struct sp_loop *loop,
                                           uint32_t index)
{
    return &view->launches[loop->start + index % loop->period];
}

/* Whether `length` launches around `at` come twice in a row, and do a whole layer's products. */
static bool repeats_as_layer(const struct sp_view *view, const struct sp_loop *loop, uint32_t at,
                             uint32_t length)
{
    uint32_t first = at + loop->period;
    uint32_t end = first;
    while (end - first < length &&
           around(view, loop, end)->id == around(view, loop, end + length)->id)
        end++;
    while (end - first < length &&
           around(view, loop, first - 1)->id == around(view, loop, first - 1 + length)->id)
        first--;
    unsigned products = 0;
    for (uint32_t i = first; end - first == length && i < end; i++)
        products += (around(view, loop, i)->traits & SP_TRAIT_SHAPED) != 0;
    return products > 2;
}

/* Finds a stack too shallow to dominate the round, as in a small model with elaborate sampling. */
static bool has_stack(const struct sp_view *view, const struct sp_loop *loop)
{
    unsigned starts = 0;
    for (uint32_t at = 0; at < loop->period && starts < STACK_TRIALS; at++) {
        const struct sp_view_launch *launch = around(view, loop, at);
        if (!(launch->traits & SP_TRAIT_LAYER))
            continue;
        starts++;
        unsigned trials = 0;
        for (uint32_t length = 1; 2 * length < loop->period && trials < STACK_TRIALS; length++) {
            if (around(view, loop, at + length)->id != launch->id)
                continue;
            trials++;
            if (repeats_as_layer(view, loop, at, length))
                return true;
        }
    }
    return false;
}

void sp_loop_characterise(const struct sp_view *view, struct sp_loop *loop)
{
    const struct sp_view_launch *round = &view->launches[loop->start];
    struct sp_kernel_set grams = {0};
    unsigned flags = 0;
    unsigned traits = 0;
    unsigned layer_launches = 0;
    unsigned layer_variety = 0;
    bool forward = false;
    loop->setup = loop->tuned = true;
    uint32_t second = round[loop->period - 1].id;
    uint32_t first = round[(2 * loop->period - 2) % loop->period].id;
    for (const struct sp_view_launch *launch = round; launch < round + loop->period; launch++) {
        bool is_new = sp_kernel_set_add(&grams, sp_gram(first, second, launch->id));
        first = second;
        second = launch->id;
        loop->variety += is_new;
        if (launch->traits & SP_TRAIT_LAYER) {
            layer_launches++;
            layer_variety += is_new;
        }
        flags |= launch->flags;
        traits |= launch->traits;
        forward |= !(launch->traits & (SP_TRAIT_BACKWARD | SP_TRAIT_OPTIMIZER | SP_TRAIT_SETUP));
        loop->tuned &= (launch->traits & (SP_TRAIT_TUNED | SP_TRAIT_SETUP)) != 0;
        loop->setup &= (launch->traits & SP_TRAIT_SETUP) != 0;
    }
    loop->graph = flags & SP_LAUNCH_GRAPH;
    loop->threaded = flags & SP_LAUNCH_AFTER_BACKWARD;
    loop->trains = forward && (loop->threaded || traits & (SP_TRAIT_BACKWARD | SP_TRAIT_OPTIMIZER));
    loop->nested = loop->period >= 2 * loop->variety;
    loop->traits = (uint8_t)traits;
    loop->deep = layer_launches >= MIN_DEEP_LAUNCHES &&
                 ((loop->nested && layer_launches >= 2 * layer_variety) || has_stack(view, loop));
}

bool sp_loop_has_unlike_passes(const struct sp_view *view, const struct sp_loop *loop)
{
    uint32_t first = 0;
    while (first < loop->period && !(around(view, loop, first)->flags & SP_LAUNCH_AFTER_BACKWARD))
        first++;
    uint32_t products = 0;
    uint32_t last_pass = UINT32_MAX;
    for (uint32_t i = first + 1; i <= first + loop->period; i++) {
        const struct sp_view_launch *launch = around(view, loop, i);
        products += (launch->traits & SP_TRAIT_SHAPED) != 0;
        if (!(launch->flags & SP_LAUNCH_AFTER_BACKWARD))
            continue;
        if (last_pass != UINT32_MAX && products != last_pass)
            return true;
        last_pass = products;
        products = 0;
    }
    return false;
}
