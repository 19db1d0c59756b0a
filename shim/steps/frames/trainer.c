/*
 * The first steps are followed three times: to find the loops inside a step, to learn where steps
 * begin, and for real. So the first step, and what came before it, are cut with full knowledge.
 */
#include "steps/frames/trainer.h"

#include "base/compiler.h"
#include "steps/frames/follower.h"

#include <stdlib.h>

enum {
    LEARNING_UPDATES = 3, /* at one site: they bound two whole steps */
    LEARNING_TURNS = 8,
    LEARNING_LAUNCHES = 1 << 20,
    PROMPT_TURNS = LEARNING_UPDATES + 1,
};

struct sp_trainer {
    struct sp_turn_sink sink;
    bool has_begun, finished;
    uint64_t early_passes; /* backward ones, before it had begun */
    bool lost_beginning;
    /* Before it has begun: positions, from 1, of the last new site and each site's last visit. */
    uint64_t novelty, visited[SP_SITES];
    uint64_t next;        /* the position of the next visit to follow */
    struct sp_mark first; /* the first update */
    struct sp_follower follower;
    struct sp_lore lore;
    struct sp_visits visits;
};

struct sp_trainer *sp_trainer_create(const struct sp_turn_sink *sink)
{
    struct sp_trainer *trainer = calloc(1, sizeof *trainer);
    if (trainer) {
        trainer->sink = *sink;
        trainer->lore.learning = true;
    }
    return trainer;
}

void sp_trainer_destroy(struct sp_trainer *trainer)
{
    free(trainer);
}

static bool is_update(const struct sp_visit *visit)
{
    return visit->kind == SP_VISIT_MOVE && sp_site(visit->site)->role == SP_SITE_UPDATE;
}

static void follow(struct sp_trainer *trainer, uint64_t position)
{
    struct sp_follower *follower = &trainer->follower;
    const struct sp_visit *visit = sp_visit_at(&trainer->visits, position);
    if (visit->thread != follower->thread && is_update(visit) && follower->has_gradients) {
        sp_follower_switch(follower, visit->thread);
        uint64_t from =
            SP_MAX(follower->last_update.position + 1, sp_visits_oldest(&trainer->visits));
        for (; from < position; from++)
            sp_follower_take(follower, from);
    }
    sp_follower_take(follower, position);
}

static void replay(struct sp_trainer *trainer, const struct sp_turn_sink *sink)
{
    trainer->follower = (struct sp_follower){.visits = &trainer->visits,
                                             .lore = &trainer->lore,
                                             .sink = sink,
                                             .thread = trainer->first.visit.thread};
    for (uint64_t at = sp_visits_oldest(&trainer->visits); at < trainer->next; at++)
        follow(trainer, at);
}

static void commit(struct sp_trainer *trainer)
{
    trainer->lost_beginning = sp_visits_oldest(&trainer->visits) > 0;
    sp_lore_settle(&trainer->lore);
    replay(trainer, NULL);
    replay(trainer, &trainer->sink);
}

static bool has_learnt_enough(const struct sp_trainer *trainer, const struct sp_visit *visit)
{
    return trainer->lore.sites[visit->site].updates >= LEARNING_UPDATES ||
           trainer->follower.turns[SP_PHASE_TRAIN] >= LEARNING_TURNS ||
           trainer->next - trainer->first.position >= SP_KEPT_VISITS / 2 ||
           visit->at.launch - trainer->first.visit.at.launch >= LEARNING_LAUNCHES;
}

/* New code is running from its first visit until it comes round with no backward pass. */
static void watch_for_new_code(struct sp_trainer *trainer, const struct sp_visit *visit)
{
    uint64_t *visited = &trainer->visited[visit->site];
    if (*visited == 0)
        trainer->novelty = trainer->next;
    else if (*visited >= trainer->novelty && trainer->early_passes == 0)
        trainer->novelty = 0;
    *visited = trainer->next;
}

static void take_visit(struct sp_trainer *trainer)
{
    uint64_t position = trainer->next++;
    const struct sp_visit *visit = sp_visit_at(&trainer->visits, position);
    if (trainer->has_begun) {
        follow(trainer, position);
        if (trainer->lore.learning && has_learnt_enough(trainer, visit))
            commit(trainer);
    } else if (visit->kind == SP_VISIT_BACKWARD) {
        trainer->early_passes++;
    } else if (trainer->early_passes > 0 && is_update(visit)) {
        trainer->has_begun = true;
        trainer->first = (struct sp_mark){position, *visit};
        replay(trainer, NULL);
    } else {
        watch_for_new_code(trainer, visit);
    }
}

void sp_trainer_feed(struct sp_trainer *trainer, const struct sp_signal *signals, size_t count)
{
    for (size_t taken = 0; taken < count && !trainer->finished;) {
        taken += sp_visits_feed(&trainer->visits, signals + taken, count - taken);
        while (trainer->next < trainer->visits.end)
            take_visit(trainer);
    }
}

void sp_trainer_finish(struct sp_trainer *trainer)
{
    if (trainer->has_begun && !trainer->finished) {
        if (trainer->lore.learning)
            commit(trainer);
        sp_follower_finish(&trainer->follower);
    }
    trainer->finished = true;
}

bool sp_trainer_has_begun(const struct sp_trainer *trainer)
{
    return trainer->has_begun;
}

uint64_t sp_trainer_early_passes(const struct sp_trainer *trainer)
{
    return trainer->early_passes;
}

bool sp_trainer_may_be_beginning(const struct sp_trainer *trainer)
{
    return trainer->novelty != 0;
}

void sp_trainer_outlook(const struct sp_trainer *trainer, struct sp_outlook *outlook)
{
    sp_follower_outlook(&trainer->follower, outlook);
    if (!trainer->lore.learning)
        return;
    outlook->reach[SP_PHASE_TRAIN] = SP_MAX(outlook->reach[SP_PHASE_TRAIN], PROMPT_TURNS);
    outlook->reach[SP_PHASE_EVAL] = SP_MAX(outlook->reach[SP_PHASE_EVAL], PROMPT_TURNS);
    outlook->settled_ns = 0;
    outlook->final = false;
}

void sp_trainer_describe(const struct sp_trainer *trainer, struct sp_text *text)
{
    const struct sp_follower *follower = &trainer->follower;
    struct sp_portrait portrait = follower->portrait;
    if (portrait.count == 0)
        sp_portrait_add(&portrait, &follower->step, &follower->turn_start, &trainer->visits.now);
    sp_portrait_describe(&portrait, text);
}

void sp_trainer_doubt(const struct sp_trainer *trainer, struct sp_text *text)
{
    const struct sp_follower *follower = &trainer->follower;
    if (follower->portrait.fewest_optimizers < follower->portrait.most_optimizers)
        sp_text_add(text, "only some steps run every optimizer. If a step is N of them, set "
                          "PROFILE_STEP_EVERY=N");
    else if (trainer->lore.rotates)
        sp_text_add(text, "optimizers take turns at one call of step(), and a step is a round of "
                          "them. To count each update, set PROFILE_STEP_MARKER=optimizer");
    else if (sp_sites_ran_out())
        sp_text_add(text, "the program launches from too many places to follow, so a step may "
                          "begin late. PROFILE_STEP_MARKER=optimizer needs only its updates");
    else if (trainer->lost_beginning && follower->turns[SP_PHASE_EVAL] > 0)
        sp_text_add(text, "the evaluation before training was too long to remember, so eval steps "
                          "are counted from part way through it");
}
