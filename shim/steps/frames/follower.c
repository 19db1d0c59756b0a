#include "steps/frames/follower.h"

#include "base/compiler.h"
#include "steps/frames/hindsight.h"

/* Adding to old gradients takes a launch for each tensor, which is more than this share. */
#define BACKWARD_SLACK 32

static bool is_top(const struct sp_follower *follower, const struct sp_mark *mark)
{
    return sp_lore_has(follower->lore, mark->visit.site, SP_HABIT_TOP);
}

static void begin_turn(struct sp_follower *follower, enum sp_phase phase,
                       const struct sp_mark *start)
{
    /* When training moves between threads, their visits overlap. */
    struct sp_moment at = start->visit.at;
    if (at.ns < follower->turn_start.ns || at.launch < follower->turn_start.launch)
        at = follower->turn_start;
    if (follower->phase == SP_PHASE_TRAIN)
        sp_portrait_add(&follower->portrait, &follower->step, &follower->turn_start, &at);
    follower->phase = phase;
    follower->turn_start = at;
    follower->turns[phase]++;
    if (follower->sink)
        follower->sink->begin(follower->sink->context, phase, follower->turns[phase], &at);
}

static void begin_step(struct sp_follower *follower, const struct sp_mark *start, uint32_t passes)
{
    begin_turn(follower, SP_PHASE_TRAIN, start);
    follower->step = (struct sp_step_shape){.passes = passes};
    follower->step_top = start->visit.site;
    follower->habits_until = start->position;
    follower->first_optimizer = NULL;
    follower->in_step = true;
}

static void ask(struct sp_follower *follower, enum sp_question question, const struct sp_mark *at)
{
    follower->question = question;
    follower->asked = *at;
    follower->asked_after_round = follower->came_round;
    follower->asked_passes = 1;
}

/* What followed the lone forward pass was not another like it. */
static void answer_lone_forward(struct sp_follower *follower)
{
    if (follower->question != SP_LONE_FORWARD)
        return;
    follower->question = SP_NO_QUESTION;
    if (!follower->in_step) {
        begin_step(follower, &follower->asked, 1);
        follower->in_step = false;
    }
}

/* The backward pass is over. If it found no gradients to add to, the last step's were dropped. */
static void end_backward(struct sp_follower *follower, const struct sp_visit *visit)
{
    struct sp_lore *lore = follower->lore;
    uint32_t launches = visit->effort.backward - follower->backward_from;
    if (follower->question == SP_EXTRA_PASS) {
        follower->question = SP_NO_QUESTION;
        if (launches <= lore->most_backward + lore->most_backward / BACKWARD_SLACK)
            begin_step(follower, &follower->asked, 1);
    }
    /* The first step's includes autotuning. */
    bool is_first_pass =
        follower->in_step ? follower->step.passes == 1 : follower->asked_passes == 1;
    if (is_first_pass && follower->turns[SP_PHASE_TRAIN] > (follower->in_step ? 1 : 0))
        lore->most_backward = SP_MAX(lore->most_backward, launches);
}

static void take_forward_only(struct sp_follower *follower, const struct sp_mark *start)
{
    struct sp_lore *lore = follower->lore;
    bool in_place = is_top(follower, start);
    if (follower->question == SP_LONE_FORWARD && in_place) {
        lore->evaluates_in_place = true;
        begin_turn(follower, SP_PHASE_EVAL, &follower->asked);
    } else if (in_place && !lore->evaluates_in_place && follower->place &&
               sp_lore_has(lore, follower->place->number, SP_HABIT_TRAINS)) {
        ask(follower, SP_LONE_FORWARD, start);
        return;
    } else {
        answer_lone_forward(follower);
    }
    follower->question = SP_NO_QUESTION;
    begin_turn(follower, SP_PHASE_EVAL, start);
    follower->habits_until = UINT64_MAX;
}

static void loosen(struct sp_follower *follower, const struct sp_mark *here, bool is_cut)
{
    follower->loose = *here;
    follower->is_loose = true;
    follower->was_cut = is_cut;
    follower->is_odd = false;
}

/* Ends the loose visits, which are an evaluation's batch if a model ran in them. */
static void cut(struct sp_follower *follower, const struct sp_mark *here)
{
    const struct sp_mark *loose = &follower->loose;
    if (follower->is_loose &&
        sp_lore_is_pass(follower->lore, &loose->visit.effort, &here->visit.effort)) {
        struct sp_mark start =
            follower->was_cut ? *loose : sp_hindsight_entry(follower, here->position);
        /* Before training, only a loop tells evaluation from a check of the model's shapes. */
        if (follower->was_cut || follower->turns[SP_PHASE_TRAIN] > 0)
            take_forward_only(follower, &start);
    } else if (follower->is_loose) {
        sp_hindsight_mark(follower, loose->position, here->position, SP_HABIT_HARMLESS);
    }
    follower->eval_exit = NULL;
    loosen(follower, here, true);
}

static void come_round(struct sp_follower *follower, const struct sp_mark *here,
                       const struct sp_site *site)
{
    cut(follower, here);
    follower->anchor = NULL;
    follower->came_round |= follower->update && !sp_site_precedes(follower->update, site);
}

static void go_back(struct sp_follower *follower, const struct sp_mark *here,
                    const struct sp_site *site)
{
    struct sp_lore *lore = follower->lore;
    const struct sp_site *source = follower->place;
    if (follower->anchor && !sp_site_precedes(follower->anchor, site)) {
        come_round(follower, here, site);
        return;
    }
    if (!follower->anchor)
        sp_lore_take_loop(lore, source, site, follower->turns[SP_PHASE_TRAIN]);
    if (!follower->is_loose ||
        sp_lore_is_inner_loop(lore, source, site, is_top(follower, &follower->loose)))
        return;
    struct sp_mark start = sp_hindsight_iteration(follower, site, here->position);
    if (sp_lore_is_pass(lore, &start.visit.effort, &here->visit.effort)) {
        take_forward_only(follower, &start);
        loosen(follower, here, true);
        bool in_place = is_top(follower, &start) || source == follower->loss;
        follower->eval_exit = in_place ? NULL : source;
    } else if (follower->was_cut && sp_site_precedes(site, sp_site(follower->loose.visit.site))) {
        cut(follower, here);
    }
    follower->came_round |= follower->update && !sp_site_precedes(follower->update, site);
}

/* The first launches of a backward pass that follows other work. */
static void begin_backward(struct sp_follower *follower, const struct sp_mark *here)
{
    struct sp_lore *lore = follower->lore;
    struct sp_mark start = follower->loose;
    bool at_top = is_top(follower, &start);
    bool new_pass = follower->was_cut;
    answer_lone_forward(follower);
    follower->backward_from = here->visit.effort.backward;
    if (new_pass && follower->update)
        sp_lore_take_forward(lore, &start.visit.effort, &here->visit.effort);
    if (follower->in_step) {
        if (new_pass && at_top && lore->passes > 0 && follower->step.passes >= lore->passes)
            ask(follower, SP_EXTRA_PASS, &start);
        follower->step.passes += new_pass;
        return;
    }

    bool pending = follower->question == SP_NEW_BACKWARD;
    bool familiar = at_top || sp_lore_has(lore, follower->place->number, SP_HABIT_TRAINS);
    if (pending && !new_pass)
        start = follower->asked;
    else if (!at_top && !(new_pass && follower->came_round && !follower->captured))
        start = sp_hindsight_entry(follower, here->position);
    if (familiar && (follower->came_round || !follower->update) &&
        !(lore->rotates && follower->update)) {
        follower->question = SP_NO_QUESTION;
        begin_step(follower, &start, 1);
    } else if (!pending || follower->came_round != follower->asked_after_round) {
        ask(follower, SP_NEW_BACKWARD, &start);
    } else {
        follower->asked_passes += new_pass;
    }
}

static void take_backward(struct sp_follower *follower, const struct sp_mark *here)
{
    /* With no site of its own, as when another thread ran the forward pass. */
    if (!follower->is_loose && !follower->has_gradients)
        loosen(follower, here, false);
    if (follower->is_loose)
        begin_backward(follower, here);
    follower->has_gradients = true;
    follower->is_loose = follower->captured = false;
    follower->anchor = follower->place;
    follower->eval_exit = NULL;
    follower->role = SP_SITE_BACKWARD;
}

/* Whether the backward pass in question began a step, now that `site` has used its gradients. */
static bool starts_step(struct sp_follower *follower, const struct sp_site *site, bool replayed)
{
    struct sp_lore *lore = follower->lore;
    struct sp_site_lore *known = &lore->sites[site->number];
    bool again = replayed || (site->optimizer && site->optimizer == follower->first_optimizer);
    if (!follower->update)
        return true;
    if (lore->rotates && known->updates > 0 && site->optimizer)
        return again && site->optimizer != follower->last_optimizer;
    if (follower->asked_after_round)
        return true;
    known->seconds += lore->learning && again && site != follower->update;
    return again && known->seconds < 2;
}

/* The step has had its update, so what it was made of is usual. */
static void learn_step(struct sp_follower *follower, const struct sp_mark *here)
{
    struct sp_lore *lore = follower->lore;
    const struct sp_step_shape *step = &follower->step;
    if (follower->turns[SP_PHASE_TRAIN] < 2)
        return;
    lore->sites[follower->step_top].habits |= SP_HABIT_TOP;
    sp_hindsight_mark(follower, follower->habits_until, here->position, SP_HABIT_TRAINS);
    follower->habits_until = here->position;
    /* Of the steps rehearsed, one may hold a skipped update. */
    bool least = !follower->sink && lore->passes > 0;
    lore->passes = least ? SP_MIN(lore->passes, step->passes) : SP_MAX(lore->passes, step->passes);
}

static void note_optimizer(struct sp_follower *follower, const struct sp_site *site)
{
    struct sp_step_shape *step = &follower->step;
    if (site->optimizer) {
        step->optimizers +=
            !follower->first_optimizer || (site->optimizer != follower->last_optimizer &&
                                           site->optimizer != follower->first_optimizer);
        if (!follower->first_optimizer)
            follower->first_optimizer = site->optimizer;
        follower->last_optimizer = site->optimizer;
    }
    if (site->name && (site->optimizer || !step->ending))
        step->ending = site->name;
}

static void take_update(struct sp_follower *follower, const struct sp_mark *here,
                        const struct sp_site *site, bool replayed)
{
    struct sp_lore *lore = follower->lore;
    /* The backward pass may be in a graph that we know nothing of. */
    if (!follower->has_gradients && follower->is_loose && follower->came_round &&
        sp_lore_is_pass(lore, &follower->loose.visit.effort, &here->visit.effort))
        take_backward(follower, here);
    if (!follower->has_gradients && (follower->came_round || !follower->update))
        return;

    if (follower->has_gradients) {
        const struct sp_site *last = follower->update;
        lore->rotates |= lore->learning && last && last->optimizer != site->optimizer &&
                         sp_site_shares_step(last, site);
        if (follower->question == SP_NEW_BACKWARD && starts_step(follower, site, replayed))
            begin_step(follower, &follower->asked, follower->asked_passes);
        follower->question = SP_NO_QUESTION;
        learn_step(follower, here);
        lore->sites[site->number].updates += lore->sites[site->number].updates < UINT8_MAX;
    }
    note_optimizer(follower, site);
    follower->step.replayed = replayed;
    if (!follower->step.ending)
        follower->step.ending = "a graph";
    follower->in_step = follower->has_gradients = follower->came_round = follower->is_loose = false;
    follower->update = follower->anchor = site;
    follower->last_update = *here;
}

static void take_move(struct sp_follower *follower, const struct sp_mark *here)
{
    const struct sp_site *site = sp_site(here->visit.site);
    const struct sp_site *place = follower->place;
    enum sp_site_role role = sp_lore_role(follower->lore, site);
    if (follower->role == SP_SITE_BACKWARD && role != SP_SITE_BACKWARD)
        end_backward(follower, &here->visit);
    if (role == SP_SITE_UPDATE) {
        take_update(follower, here, site, false);
    } else {
        if (place && (here->visit.kind == SP_VISIT_AGAIN || sp_site_precedes(site, place)))
            go_back(follower, here, site);
        else if (!place || (is_top(follower, here) && site != place))
            come_round(follower, here, site);
        else if (place == follower->eval_exit && site != place)
            cut(follower, here);
        if (!follower->is_loose)
            loosen(follower, here, false);
        follower->is_odd |= !follower->lore->sites[site->number].habits;
    }
    follower->place = site;
    follower->role = role;
    if (role == SP_SITE_BACKWARD) {
        follower->loss = place;
        take_backward(follower, here);
    }
}

void sp_follower_take(struct sp_follower *follower, uint64_t position)
{
    struct sp_mark here = {position, *sp_visit_at(follower->visits, position)};
    bool own = here.visit.thread == follower->thread;
    if (here.visit.kind == SP_VISIT_CAPTURE) {
        follower->captured = true;
    } else if (here.visit.kind == SP_VISIT_BACKWARD) {
        /* An optimizer that runs its closure again is still updating. */
        bool updating = follower->role == SP_SITE_UPDATE && follower->lore->closure &&
                        sp_site_shares_step(follower->place, follower->lore->closure);
        if (follower->place && !updating)
            take_backward(follower, &here);
    } else if (own && here.visit.kind == SP_VISIT_UPDATE) {
        take_update(follower, &here, sp_site(here.visit.site), true);
    } else if (own) {
        take_move(follower, &here);
    }
}

void sp_follower_switch(struct sp_follower *follower, uint8_t thread)
{
    follower->thread = thread;
    follower->place = NULL;
    follower->role = SP_SITE_OTHER;
    follower->is_loose = false;
    follower->question = SP_NO_QUESTION;
    follower->came_round = true;
}

void sp_follower_finish(struct sp_follower *follower)
{
    const struct sp_visits *visits = follower->visits;
    struct sp_mark end = {visits->end, {.at = visits->now, .effort = visits->effort}};
    if (follower->role == SP_SITE_BACKWARD)
        end_backward(follower, &end.visit);
    /* Hindsight needs a visit to look back from. */
    if (follower->is_loose &&
        sp_lore_is_pass(follower->lore, &follower->loose.visit.effort, &end.visit.effort)) {
        struct sp_mark start =
            follower->was_cut ? follower->loose : sp_hindsight_entry(follower, visits->end - 1);
        take_forward_only(follower, &start);
    }
    answer_lone_forward(follower);
    follower->question = SP_NO_QUESTION;
    follower->is_loose = false;
}

static uint64_t train_reach(const struct sp_follower *follower)
{
    const struct sp_lore *lore = follower->lore;
    bool at_top = follower->is_loose && follower->was_cut &&
                  (follower->came_round || is_top(follower, &follower->loose));
    bool may_begin = at_top && !(follower->in_step && follower->step.passes < lore->passes);
    /* The rest of an iteration with several optimizers is in question each time. */
    bool asked = follower->question != SP_NO_QUESTION &&
                 (follower->question != SP_NEW_BACKWARD || follower->asked_after_round ||
                  !sp_lore_has(lore, follower->asked.visit.site, SP_HABIT_TRAINS));
    return follower->turns[SP_PHASE_TRAIN] + may_begin + asked;
}

static uint64_t eval_reach(const struct sp_follower *follower)
{
    uint64_t turns = follower->turns[SP_PHASE_EVAL];
    if (follower->question == SP_LONE_FORWARD)
        return turns + 2;
    if (follower->is_loose && (follower->is_odd || follower->phase == SP_PHASE_EVAL))
        return turns + 1;
    /* Short of the next one's warm-up, which would last until the next evaluation. */
    return turns - (turns > 0 && !follower->lore->evaluates_in_place);
}

void sp_follower_outlook(const struct sp_follower *follower, struct sp_outlook *outlook)
{
    *outlook = (struct sp_outlook){
        .reach = {[SP_PHASE_TRAIN] = train_reach(follower), [SP_PHASE_EVAL] = eval_reach(follower)},
        .settled_ns = follower->visits->now.ns,
        .period = follower->portrait.usual.launches,
        .final = true,
        .sees_eval_begin = true,
    };
    /* Between steps, the next may be starting on any thread. */
    if (!follower->in_step)
        outlook->settled_ns = SP_MAX(follower->turn_start.ns, follower->last_update.visit.at.ns);
    else if (follower->question != SP_NO_QUESTION)
        outlook->settled_ns = follower->asked.visit.at.ns;
    else if (follower->is_loose)
        outlook->settled_ns = follower->loose.visit.at.ns;
}
