/* What is remembered of a loop's body in order to recognise its passes. */
#ifndef SP_STEPS_AUTO_PATTERN_H
#define SP_STEPS_AUTO_PATTERN_H

#include "steps/auto/opening.h"

enum {
    SP_PATTERN_LOG_GRAMS = 12,
    SP_HEAD_LENGTH = 3,
    SP_NO_LANDMARK = 0, /* no gram ends at offset 0 */
};

/* A gram of the body. One that occurs once only is a landmark: it tells how far a pass has got. */
struct sp_pattern_gram {
    uint32_t key;
    uint16_t landmark; /* the offset of its last launch, or SP_NO_LANDMARK */
    uint16_t seen_in;  /* the low bits of the serial number of the last pass that had it */
};

struct sp_pattern {
    uint32_t length;  /* the lead thread's launches in a pass; 0 for no pattern */
    uint32_t forward; /* those before the backward pass */
    uint32_t shaped;  /* matrix products and the like among those */
    uint32_t landmarks;

    /* The head is the body's first few launches, the latest first. */
    uint32_t head[SP_HEAD_LENGTH];
    uint32_t head_length;
    uint8_t pause;      /* the launch flag that passes open with, an upload by preference */
    uint8_t head_pause; /* a launch flag that tells the head from its likes inside the body */
    uint8_t uploads;    /* before the head */
    /* Otherwise, the head counts only beyond the offset at which the last of its likes ends. */
    uint32_t last_echo;
    bool blind;      /* no landmark follows that offset, so launches are counted instead */
    bool graph;      /* the body launches one */
    uint32_t tail;   /* its last kernel */
    bool read_tail;  /* a sync follows that kernel there, and nowhere else in the body */
    bool late_pause; /* the forward pass uploads or syncs near its end */

    struct sp_kernel_set kernels;
    struct sp_kernel_set fed_inside; /* those that follow an upload, other than at the head */
    struct sp_pattern_gram grams[1 << SP_PATTERN_LOG_GRAMS];
};

void sp_pattern_learn(struct sp_pattern *pattern, const struct sp_body *body, uint8_t uploads);

/* The slot that holds `key`, or else a free one. The table is never full. */
static inline struct sp_pattern_gram *sp_pattern_slot(struct sp_pattern *pattern, uint32_t key)
{
    uint32_t slot = sp_spread(key, SP_PATTERN_LOG_GRAMS);
    while (pattern->grams[slot].key != key && pattern->grams[slot].key)
        slot = (slot + 1) % (1 << SP_PATTERN_LOG_GRAMS);
    return &pattern->grams[slot];
}

#endif
