#include "steps/auto/tally.h"

#include <stddef.h>
#include <string.h>

enum {
    TRAINING_FLAGS = SP_PASS_BACKWARD | SP_PASS_OPTIMIZER | SP_PASS_REPLAYED
};

static inline void begin_turn(struct sp_tally *tally, enum sp_phase phase,
                              const struct sp_moment *start)
{
    if (tally->turn_passes && tally->phase == sp_tally_main_phase(tally)) {
        tally->period = start->launch - tally->turn_start.launch;
        tally->period_start = tally->turn_start.launch;
        tally->micro_batches = tally->turn_passes;
        sp_recent_add(&tally->recent, &tally->turn_start, start);
    }
    tally->phase = phase;
    tally->turn_start = *start;
    tally->turn_passes = 1;
    tally->turns[phase]++;
    if (tally->committed || tally->thinks_aloud)
        tally->sink.begin(tally->sink.context, phase, tally->turns[phase], start);
}

/* Where no backward pass can be seen, a pass without an update is a micro-batch. */
static bool is_training(const struct sp_tally *tally, uint8_t flags)
{
    return (flags & TRAINING_FLAGS) || !tally->has_backward;
}

static bool updates(enum sp_update_rule rule, uint8_t flags)
{
    uint8_t tail = rule == SP_UPDATE_BY_NAME ? SP_PASS_LONG_TAIL : SP_PASS_TAIL;
    return rule == SP_UPDATE_EVERY_PASS || (flags & (SP_PASS_OPTIMIZER | SP_PASS_REPLAYED | tail));
}

/* Begins a turn with `pass` if it is the first of one, as soon as that is known. */
static void decide(struct sp_tally *tally, const struct sp_pass *pass, bool complete)
{
    if (!tally->undecided)
        return;
    if (!tally->trains)
        begin_turn(tally, SP_PHASE_LOOP, &pass->start);
    else if (tally->mid_step)
        tally->turn_passes++;
    else if (is_training(tally, pass->flags))
        begin_turn(tally, SP_PHASE_TRAIN, &pass->start);
    else if (!complete)
        return;
    else if (!(pass->flags & (SP_PASS_FRAGMENT | SP_PASS_DOUBTFUL)))
        begin_turn(tally, SP_PHASE_EVAL, &pass->start);
    tally->undecided = false;
}

static void conclude(struct sp_tally *tally, const struct sp_pass *pass)
{
    decide(tally, pass, true);
    if (tally->trains && is_training(tally, pass->flags))
        tally->mid_step = !updates(tally->rule, pass->flags);
}

static void start_afresh(struct sp_tally *tally)
{
    tally->recent.count = 0;
    if (tally->thinks_aloud)
        tally->sink.recount(tally->sink.context, "counting afresh");
}

static void count_again(struct sp_tally *tally)
{
    start_afresh(tally);
    memset(tally->turns, 0, sizeof tally->turns);
    tally->turn_passes = 0;
    tally->mid_step = false;
    for (uint64_t i = 0; i < tally->closed; i++) {
        tally->undecided = true;
        conclude(tally, &tally->passes[i]);
    }
}

static bool all_kept_passes_update(const struct sp_tally *tally, enum sp_update_rule rule)
{
    for (uint64_t i = 0; i + 1 < tally->closed; i++) {
        uint8_t flags = tally->passes[i].flags;
        if (is_training(tally, flags) && !updates(rule, flags))
            return false;
    }
    return true;
}

/* Takes in what the pass just kept shows. Returns why the count changes, or NULL. */
static const char *learn_from(struct sp_tally *tally, uint8_t flags)
{
    const char *why = NULL;
    bool trained = tally->trains;
    /* With no backward pass to be seen, one kernel named like an optimizer is too little. */
    if (!trained && !tally->has_optimizer && (flags & TRAINING_FLAGS) == SP_PASS_OPTIMIZER) {
        tally->has_optimizer = true;
        return NULL;
    }
    if (flags & TRAINING_FLAGS) {
        tally->trains = true;
        tally->has_backward |= flags & SP_PASS_BACKWARD;
        why = trained ? NULL : "training began after a forward-only loop";
    }
    enum sp_update_rule rule = tally->rule;
    if (flags & SP_PASS_OPTIMIZER)
        rule = SP_UPDATE_BY_NAME;
    else if ((flags & SP_PASS_TAIL) && !rule && !(tally->committed && trained))
        rule = SP_UPDATE_BY_TAIL;
    if (rule != tally->rule && !(tally->committed && tally->closed > SP_TALLY_PASSES)) {
        tally->rule = rule;
        if ((trained || !tally->has_backward) && !all_kept_passes_update(tally, rule))
            why = "the optimizer runs only after several passes";
    }
    return why;
}

static struct sp_count current_count(const struct sp_tally *tally)
{
    struct sp_count count = {.last_start = tally->turn_start.launch};
    memcpy(count.turns, tally->turns, sizeof count.turns);
    return count;
}

void sp_tally_restart(struct sp_tally *tally)
{
    struct sp_count told = tally->committed ? current_count(tally) : (struct sp_count){0};
    memset(&tally->told, 0, offsetof(struct sp_tally, passes) - offsetof(struct sp_tally, told));
    tally->told = told;
    start_afresh(tally);
}

void sp_tally_open(struct sp_tally *tally, const struct sp_moment *start, uint8_t flags)
{
    tally->open = (struct sp_pass){*start, flags};
    tally->undecided = true;
    decide(tally, &tally->open, false);
}

void sp_tally_backward(struct sp_tally *tally)
{
    tally->open.flags |= SP_PASS_BACKWARD;
    decide(tally, &tally->open, false);
}

void sp_tally_close(struct sp_tally *tally, uint8_t flags)
{
    struct sp_pass pass = {tally->open.start, flags};
    if (!tally->closed && !tally->committed && (flags & SP_PASS_FRAGMENT)) {
        count_again(tally);
        tally->undecided = false;
        return;
    }
    if (tally->closed < SP_TALLY_PASSES)
        tally->passes[tally->closed] = pass;
    tally->closed++;

    const char *why = flags ? learn_from(tally, flags) : NULL;
    if (why && tally->closed <= SP_TALLY_PASSES) {
        if (tally->committed)
            tally->sink.recount(tally->sink.context, why);
        count_again(tally);
    } else {
        /* Too late for a recount: this pass was reported as the loop's, and now opens training. */
        if (why) {
            tally->sink.recount(tally->sink.context, why);
            memset(tally->turns, 0, sizeof tally->turns);
            tally->undecided = true;
        }
        conclude(tally, &pass);
    }
    if (tally->closed == SP_TALLY_PASSES && !tally->committed) {
        if (tally->told.last_start)
            tally->sink.recount(tally->sink.context, "another loop has taken over");
        tally->committed = true;
        count_again(tally);
    }
}

void sp_tally_repeat(struct sp_tally *tally, uint8_t flags, const struct sp_moment *start)
{
    if (tally->trains || tally->closed < SP_TALLY_PASSES) {
        sp_tally_close(tally, flags);
        sp_tally_open(tally, start, flags & SP_PASS_REPLAYED);
        return;
    }
    /* The same in effect, but a loop of one kernel pays for this on every launch. */
    tally->closed++;
    tally->open.start = *start;
    begin_turn(tally, SP_PHASE_LOOP, start);
}

void sp_tally_commit(struct sp_tally *tally)
{
    if (tally->committed)
        return;
    tally->committed = true;
    count_again(tally);
    tally->undecided = true;
    decide(tally, &tally->open, false);
}

bool sp_tally_recommit(struct sp_tally *tally, const char *why)
{
    if (tally->committed)
        return true;
    struct sp_count count = current_count(tally);
    if (memcmp(&count, &tally->told, sizeof count) == 0) {
        tally->committed = true;
        return false;
    }
    tally->sink.recount(tally->sink.context, why);
    sp_tally_commit(tally);
    return true;
}
