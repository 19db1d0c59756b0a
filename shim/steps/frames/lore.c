#include "steps/frames/lore.h"

#include "base/compiler.h"

enum {
    /* Evaluation drops what only training needs: dropout, a second view, a teacher. */
    LEAST_SHARE = 4,
    MODEL_PRODUCTS = 2
};

enum sp_site_role sp_lore_role(struct sp_lore *lore, const struct sp_site *site)
{
    if (!lore->closure || !sp_site_shares_step(site, lore->closure)) {
        if (site->role == SP_SITE_BACKWARD && site->step_depth > 0)
            lore->closure = site;
        return site->role;
    }
    if (sp_site_precedes(lore->closure, site))
        return SP_SITE_UPDATE;
    return site->role == SP_SITE_UPDATE ? SP_SITE_OTHER : site->role;
}

bool sp_lore_is_pass(const struct sp_lore *lore, const struct sp_effort *from,
                     const struct sp_effort *to)
{
    bool by_products = lore->forward.products >= MODEL_PRODUCTS;
    uint32_t usual = by_products ? lore->forward.products : lore->forward.forward;
    uint32_t done = by_products ? to->products - from->products : to->forward - from->forward;
    return usual > 0 && done >= SP_MAX(usual / LEAST_SHARE, SP_MIN(usual, MODEL_PRODUCTS));
}

static void lower(uint32_t *least, uint32_t seen)
{
    if (seen > 0 && (*least == 0 || seen < *least))
        *least = seen;
}

void sp_lore_take_forward(struct sp_lore *lore, const struct sp_effort *from,
                          const struct sp_effort *to)
{
    lower(&lore->forward.products, to->products - from->products);
    lower(&lore->forward.forward, to->forward - from->forward);
}

static void count_inner_step(struct sp_site_lore *site, uint64_t step)
{
    site->inner_steps += site->last_inner_step != step;
    site->last_inner_step = (uint32_t)step;
}

void sp_lore_take_loop(struct sp_lore *lore, const struct sp_site *source,
                       const struct sp_site *target, uint64_t step)
{
    if (lore->learning && step > 0) {
        count_inner_step(&lore->sites[source->number], step);
        count_inner_step(&lore->sites[target->number], step);
    }
}

bool sp_lore_is_inner_loop(const struct sp_lore *lore, const struct sp_site *source,
                           const struct sp_site *target, bool from_top)
{
    const struct sp_site_lore *head = &lore->sites[target->number];
    if ((head->habits & (SP_HABIT_TRAINS | SP_HABIT_TOP)) == SP_HABIT_TRAINS && !lore->learning)
        return true;
    return head->inner_steps >= 2 && (from_top || lore->sites[source->number].inner_steps >= 2);
}

void sp_lore_settle(struct sp_lore *lore)
{
    lore->learning = lore->evaluates_in_place = false;
    lore->passes = 0;
    for (size_t i = 0; i < SP_SITES; i++)
        lore->sites[i].habits = 0;
}
