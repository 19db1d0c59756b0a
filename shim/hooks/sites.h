/*
 * Journals each thread's moves between sites. A walk of the stack costs far more than a launch's
 * idle path, so each thread learns the positions in its launch sequence at which it stays put.
 * A position is the last four launches: one kernel alone serves forward, backward and update.
 */
#ifndef SP_HOOKS_SITES_H
#define SP_HOOKS_SITES_H

#include "base/map.h"
#include "hooks/python_site.h"
#include "window/journal.h"

#define SP_TRAIL_POSITIONS 8192

struct sp_trail {
    uint64_t recent; /* 16 bits of each launch */
    /* A position's tag if the site has never changed there; else anything that is no tag. */
    uint16_t stays[SP_TRAIL_POSITIONS];

    const struct sp_site *site;
    bool is_autograd, has_met_pytorch;
    uint32_t walks, updates;
    uint8_t captured; /* the roles of the launches in its open stream capture, as kernel traits */
    struct sp_python_scratch scratch;
};

/* NULL until the thread's first slow call. */
extern SP_HIDDEN SP_TLS struct sp_trail *sp_own_trail;

SP_INLINE uint64_t sp_trail_after(const struct sp_trail *trail, uint32_t kernel)
{
    return trail->recent << 16 | (uint16_t)kernel;
}

SP_INLINE size_t sp_trail_slot(uint64_t recent)
{
    return (sp_hash_number(recent) >> 16) % SP_TRAIL_POSITIONS;
}

SP_INLINE uint16_t sp_trail_tag(uint64_t recent)
{
    return (uint16_t)(sp_hash_number(recent) | 1);
}

/* The idle path's append, for a launch that needs no walk. False, with nothing done, otherwise. */
SP_INLINE bool sp_sites_try_append(struct sp_ring *ring, const struct sp_label *label)
{
    struct sp_trail *trail = sp_own_trail;
    if (!trail)
        return false;
    uint64_t recent = sp_trail_after(trail, label->id);
    if (trail->stays[sp_trail_slot(recent)] != sp_trail_tag(recent) ||
        !sp_ring_try_append(ring, label))
        return false;
    trail->recent = recent;
    return true;
}

/* Before a launch or upload is journalled on the slow path: journals its site, if that is new. */
void sp_sites_note(struct sp_ring *ring, struct sp_label label, uint64_t ns);

void sp_sites_note_captured_launch(void);
/* What the thread's capture held: SP_TRAIT_BACKWARD, SP_TRAIT_OPTIMIZER, both or neither. */
uint8_t sp_sites_end_capture(void);

#endif
