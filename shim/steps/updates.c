#include "steps/updates.h"

#include "base/glob.h"
#include "steps/kernel_traits.h"

#include <string.h>

#define MODEL_TRAITS (SP_TRAIT_LAYER | SP_TRAIT_SHAPED | SP_TRAIT_TUNED | SP_TRAIT_FORWARD)

static bool has_bit(const uint64_t *bits, unsigned index)
{
    return bits[index / 64] >> index % 64 & 1;
}

static void set_bit(uint64_t *bits, unsigned index)
{
    bits[index / 64] |= UINT64_C(1) << index % 64;
}

/* Whether the stack of the site in a step is the start of that of the model's call. */
static bool leads_to(const struct sp_site *site, const struct sp_site *forward)
{
    return site && site->depth > site->step_depth && site->depth <= forward->depth &&
           memcmp(site->frames, forward->frames, site->depth * sizeof *site->frames) == 0;
}

enum sp_update_news sp_updates_take_site(struct sp_updates *updates, const struct sp_signal *signal)
{
    const struct sp_site *site = sp_site(signal->id);
    updates->site_of[signal->thread % SP_SITED_THREADS] = (uint16_t)site->number;
    if (site->step_depth > 0)
        updates->optimizer_name = site->name;
    if (site->role != SP_SITE_FORWARD)
        return SP_UPDATE_NO_NEWS;
    updates->closure_awaits_backward = site->step_depth > 0;
    if (!updates->updating || !leads_to(updates->update_site, site))
        return SP_UPDATE_NO_NEWS;
    set_bit(updates->closure_sites, updates->update_site->number);
    updates->updating = false;
    updates->pass = updates->last_pass;
    return SP_UPDATE_WAS_NONE;
}

/* In step(closure), the loss and whatever else surrounds the model lie under the step too. */
static enum sp_site_role role_at(struct sp_updates *updates, const struct sp_site *site)
{
    if (site->role != SP_SITE_UPDATE)
        return site->role;
    if (updates->closure_awaits_backward && site->depth > 0)
        set_bit(updates->closure_sites, site->number);
    bool too_early = !updates->updating && !(updates->pass.traits & SP_TRAIT_BACKWARD);
    return too_early || has_bit(updates->closure_sites, site->number) ? SP_SITE_OTHER : site->role;
}

/* The bit of the phase for which this launch of an optimizer can begin an update, or 0. */
static unsigned marked_phase(const struct sp_updates *updates, const struct sp_marker_list *markers,
                             const struct sp_signal *launch, const struct sp_site *update_site)
{
    unsigned by_kernel = launch->kind == SP_SIGNAL_KERNEL ? sp_matched_phases(launch) : 0;
    /* Once frames have shown the optimizer, a kernel that only looks like one is something else. */
    if (!update_site)
        return updates->optimizer_name ? 0 : by_kernel;
    unsigned by_name =
        sp_marker_match(markers, SP_MARKER_OPTIMIZER, update_site->name, sp_glob_match);
    return by_name ? by_name : by_kernel;
}

/* Goes by the best evidence that the last pass gave: some optimizers multiply matrices too. */
static bool is_like(const struct sp_pass_profile *pass, const struct sp_signal *launch)
{
    if (launch->kind == SP_SIGNAL_GRAPH || (launch->traits & SP_TRAIT_BACKWARD))
        return true;
    if (pass->traits & SP_TRAIT_BACKWARD)
        return false;
    if (pass->traits & MODEL_TRAITS)
        return launch->traits & MODEL_TRAITS;
    return !pass->has_kernels || has_bit(pass->kernels, launch->id % SP_PASS_KERNEL_BITS);
}

static enum sp_update_news begin_update(struct sp_updates *updates,
                                        const struct sp_marker_list *markers,
                                        const struct sp_signal *launch,
                                        const struct sp_site *update_site)
{
    unsigned phase_bit = marked_phase(updates, markers, launch, update_site);
    if (phase_bit == 0)
        return SP_UPDATE_NO_NEWS;
    updates->update_site = update_site;
    updates->updating = true;
    updates->phase = (enum sp_phase)__builtin_ctz(phase_bit);
    updates->last_pass = updates->pass;
    updates->pass = (struct sp_pass_profile){0};
    return SP_UPDATE_BEGINS;
}

enum sp_update_news sp_updates_take_launch(struct sp_updates *updates,
                                           const struct sp_marker_list *markers,
                                           const struct sp_signal *launch)
{
    const struct sp_site *site = sp_site(updates->site_of[launch->thread % SP_SITED_THREADS]);
    enum sp_site_role role = role_at(updates, site);
    bool in_model = role == SP_SITE_FORWARD || role == SP_SITE_BACKWARD;
    bool in_update = role == SP_SITE_UPDATE;
    bool was_updating = updates->updating;
    if (in_update || (!in_model && (launch->traits & SP_TRAIT_OPTIMIZER)))
        return was_updating ? SP_UPDATE_GOES_ON
                            : begin_update(updates, markers, launch, in_update ? site : NULL);
    if (was_updating && !in_model && !is_like(&updates->last_pass, launch))
        return SP_UPDATE_NO_NEWS;

    updates->updating = false;
    updates->pass.has_kernels = true;
    updates->pass.traits |= launch->traits;
    /* A graph may hold the backward pass. */
    if (role == SP_SITE_BACKWARD || launch->kind == SP_SIGNAL_GRAPH) {
        updates->pass.traits |= SP_TRAIT_BACKWARD;
        updates->closure_awaits_backward = false;
    }
    set_bit(updates->pass.kernels, launch->id % SP_PASS_KERNEL_BITS);
    return was_updating ? SP_UPDATE_IS_OVER : SP_UPDATE_NO_NEWS;
}
