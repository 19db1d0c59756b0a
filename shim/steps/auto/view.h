/* One thread's launches over a stretch of the history, with an index of their grams. */
#ifndef SP_STEPS_AUTO_VIEW_H
#define SP_STEPS_AUTO_VIEW_H

#include "steps/auto/history.h"
#include "steps/auto/kernel_set.h"

enum {
    SP_VIEW_LAUNCHES = 1 << 15,
    SP_VIEW_LOG_GRAMS = 13,
    SP_GRAM_RECENT = 4,   /* occurrences kept, which bound three turns */
    SP_GRAPH_VARIETY = 8, /* a graph stands for many kernels */
    /* A launch flag of views only: another thread ran a backward pass just before this launch. */
    SP_LAUNCH_AFTER_BACKWARD = 1 << 4,
};

struct sp_view_launch {
    uint32_t id;
    uint16_t offset; /* its position in the history, from the view's base */
    uint8_t traits;
    uint8_t flags;
};

/* Where a gram ends in the view; or, if `paused`, where a kernel follows an upload or a sync. */
struct sp_gram_record {
    uint32_t key;
    uint16_t first;
    uint16_t count : 15;
    uint16_t paused : 1;
    uint16_t recent[SP_GRAM_RECENT]; /* latest first */
};

struct sp_view {
    uint64_t base;
    uint32_t length;
    unsigned log_grams;
    uint8_t lane;
    struct sp_view_launch launches[SP_VIEW_LAUNCHES];
    struct sp_gram_record grams[1 << SP_VIEW_LOG_GRAMS];
};

/* The thread most likely to run the main loop between two positions. */
uint8_t sp_view_choose_lane(const struct sp_history *history, uint64_t from, uint64_t to);

/* Keeps the latest launches if there are too many. */
void sp_view_fill(struct sp_view *view, const struct sp_history *history, uint8_t lane,
                  uint64_t from, uint64_t to);
void sp_view_index(struct sp_view *view);

/* How often a gram occurs; 0 if it is not in the index. */
uint32_t sp_view_occurrences(const struct sp_view *view, uint32_t gram);

/* Where a gram first started, or the view's length if it is not in the index. */
uint32_t sp_view_first_start(const struct sp_view *view, uint32_t gram);

static inline uint32_t sp_view_gram(const struct sp_view *view, uint32_t start)
{
    const struct sp_view_launch *launch = &view->launches[start];
    return sp_gram(launch[0].id, launch[1].id, launch[2].id);
}

static inline uint64_t sp_view_position(const struct sp_view *view, uint32_t index)
{
    return view->base + view->launches[index].offset;
}

static inline bool sp_view_launch_shows_backward(const struct sp_view_launch *launch)
{
    return (launch->traits & SP_TRAIT_BACKWARD) || (launch->flags & SP_LAUNCH_AFTER_BACKWARD);
}

#endif
