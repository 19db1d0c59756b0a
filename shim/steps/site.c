#include "steps/site.h"

#include "base/compiler.h"
#include "base/map.h"
#include "base/mishap.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    SLOTS = 2 * SP_SITES,
    /* Generated code makes sites without end, so some are kept for those that decide the count. */
    PLAIN_SITES = SP_SITES * 3 / 4,
};

static const struct sp_site bare[SP_SITE_ROLES] = {
    {.number = SP_SITE_OTHER, .role = SP_SITE_OTHER},
    {.number = SP_SITE_FORWARD, .role = SP_SITE_FORWARD},
    {.number = SP_SITE_BACKWARD, .role = SP_SITE_BACKWARD},
    {.number = SP_SITE_UPDATE, .role = SP_SITE_UPDATE, .name = "an optimizer"},
};

static const struct sp_site *_Atomic by_number[SP_SITES];
static const struct sp_site *_Atomic by_hash[SLOTS];
static _Atomic uint32_t count = SP_SITE_ROLES;

static size_t first_slot(const struct sp_site *site)
{
    uint64_t hash = (uintptr_t)site->optimizer + site->role;
    for (size_t i = 0; i < site->depth; i++)
        hash = hash * 31 + site->frames[i].place;
    return sp_hash_number(hash) % SLOTS;
}

static size_t shared_depth(const struct sp_site *a, const struct sp_site *b)
{
    size_t depth = 0;
    while (depth < SP_MIN(a->depth, b->depth) && a->frames[depth].code == b->frames[depth].code &&
           a->frames[depth].place == b->frames[depth].place)
        depth++;
    return depth;
}

const struct sp_site *sp_site_find(const struct sp_site *site)
{
    if (site->depth == 0)
        return &bare[site->role];
    for (size_t slot = first_slot(site);; slot = (slot + 1) % SLOTS) {
        const struct sp_site *held = by_hash[slot];
        if (!held || (held->role == site->role && held->optimizer == site->optimizer &&
                      held->depth == site->depth && shared_depth(held, site) == site->depth))
            return held;
    }
}

/* Two threads may add the same site at once. Later finds agree on one, and the other goes unused.
 */
const struct sp_site *sp_site_add(const struct sp_site *site)
{
    uint32_t most = site->role >= SP_SITE_BACKWARD ? SP_SITES : PLAIN_SITES;
    size_t frame_bytes = site->depth * sizeof *site->frames;
    struct sp_site *copy = count < most ? sp_allocated(malloc(sizeof *copy + frame_bytes)) : NULL;
    uint32_t number = copy ? count++ : SP_SITES;
    if (number >= SP_SITES) {
        free(copy);
        return &bare[site->role];
    }
    *copy = *site;
    copy->number = number;
    copy->frames = memcpy(copy + 1, site->frames, frame_bytes);
    by_number[number] = copy;
    for (size_t slot = first_slot(site);; slot = (slot + 1) % SLOTS) {
        const struct sp_site *none = NULL;
        if (atomic_compare_exchange_strong(&by_hash[slot], &none, copy))
            return copy;
    }
}

const struct sp_site *sp_site(uint32_t number)
{
    return number < SP_SITE_ROLES ? &bare[number] : by_number[number];
}

bool sp_sites_exist(void)
{
    return count > SP_SITE_ROLES;
}

bool sp_sites_ran_out(void)
{
    return count >= PLAIN_SITES;
}

bool sp_site_precedes(const struct sp_site *a, const struct sp_site *b)
{
    size_t depth = shared_depth(a, b);
    return depth < SP_MIN(a->depth, b->depth) && a->frames[depth].code == b->frames[depth].code &&
           a->frames[depth].place < b->frames[depth].place;
}

bool sp_site_shares_step(const struct sp_site *a, const struct sp_site *b)
{
    return a->step_depth > 0 && a->step_depth == b->step_depth &&
           shared_depth(a, b) >= a->step_depth;
}
