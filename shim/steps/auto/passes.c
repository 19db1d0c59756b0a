#include "steps/auto/passes.h"

#include "base/compiler.h"

enum {
    /* An update made tensor by tensor repeats itself for each; bookkeeping is short and varied. */
    MIN_TAIL = 4,
    MIN_LONG_TAIL = 24,
    CERTAIN_TAIL = 64,
    MAX_TAIL_SCAN = 1024,
};

static void postpone(struct sp_moment *moment, const struct sp_moment *earliest)
{
    if (moment->ns < earliest->ns || moment->launch < earliest->launch)
        *moment = *earliest;
}

static void clear_pass(struct sp_tracker *tracker, uint64_t start)
{
    tracker->pass = (struct sp_open_pass){.start = start,
                                          .first_backward = SP_NEVER,
                                          .last_backward = SP_NEVER,
                                          .first_optimizer = SP_NEVER,
                                          .head_end = SP_NEVER,
                                          .after_tail = SP_NEVER,
                                          .eager_start = SP_NEVER,
                                          .departure = SP_NEVER};
    tracker->serial = tracker->serial == UINT16_MAX ? 1 : tracker->serial + 1;
}

void sp_tracker_restart(struct sp_tracker *tracker, uint8_t lane, uint64_t position)
{
    tracker->pattern = &tracker->patterns[SP_ROLE_MAIN];
    tracker->lane = lane;
    tracker->origin = position;
    tracker->running = false;
    tracker->ids[0] = tracker->ids[1] = 0;
    tracker->positions[0] = tracker->positions[1] = position;
    tracker->last = (struct sp_last_pass){0};
    tracker->has_variant = tracker->has_prompt = false;
    tracker->promised = (struct sp_moment){0};
    clear_pass(tracker, position);
}

static uint8_t tail_flags(const struct sp_tracker *tracker, uint64_t end)
{
    const struct sp_open_pass *pass = &tracker->pass;
    if (pass->last_backward >= end)
        return SP_PASS_TAIL;
    if (pass->last_backward < sp_history_oldest(tracker->history))
        return SP_PASS_TAIL | SP_PASS_LONG_TAIL;
    uint64_t from = pass->last_backward + 1;
    uint64_t length = 0;
    uint64_t variety = 0;
    uint64_t tail = 0; /* the longest repetitive stretch, which logging may follow */
    struct sp_kernel_set kernels = {0};
    for (uint64_t at = from; at < SP_MIN(end, from + MAX_TAIL_SCAN) && tail < CERTAIN_TAIL; at++) {
        const struct sp_launch *launch = sp_history_at(tracker->history, at);
        if (launch->lane == tracker->lane && !(launch->traits & SP_TRAIT_SETUP)) {
            length++;
            variety += sp_kernel_set_add(&kernels, launch->id);
            tail = length >= 2 * variety ? length : tail;
        }
    }
    uint64_t backward = pass->last_backward - pass->first_backward;
    if (tail >= CERTAIN_TAIL || tail >= SP_MAX(MIN_LONG_TAIL, backward / 4))
        return SP_PASS_TAIL | SP_PASS_LONG_TAIL;
    return tail >= SP_MAX(MIN_TAIL, backward / 16) ? SP_PASS_TAIL : 0;
}

bool sp_passes_run_same_model(const struct sp_tracker *tracker, uint64_t from, uint64_t to)
{
    uint32_t shaped = 0;
    uint32_t others = 0;
    uint32_t familiar = 0;
    for (uint64_t at = from; at < to; at++) {
        const struct sp_launch *launch = sp_history_at(tracker->history, at);
        if (launch->lane != tracker->lane)
            continue;
        shaped += (launch->traits & SP_TRAIT_SHAPED) != 0;
        others += !(launch->traits & SP_TRAIT_SHAPED);
        familiar += !(launch->traits & SP_TRAIT_SHAPED) &&
                    sp_kernel_set_has(&tracker->pattern->kernels, launch->id);
    }
    return shaped >= SP_MAX(2, tracker->pattern->shaped / 4) && 3 * familiar >= others;
}

/* Ahead of training, set-up can share a few kernels with the loop. Validation shares its shape. */
static bool may_be_setup(const struct sp_tracker *tracker, uint64_t end, uint64_t length)
{
    const struct sp_open_pass *pass = &tracker->pass;
    if (tracker->tally->has_backward || 2 * pass->foreign <= length)
        return false;
    if (length > 2 * (uint64_t)tracker->pattern->forward ||
        pass->start < sp_history_oldest(tracker->history))
        return true;
    const struct sp_pattern *pattern = tracker->pattern;
    const struct sp_launch *first = sp_history_at(tracker->history, pass->start);
    bool fed_alike =
        pattern->uploads && first->uploads && first->id == pattern->head[pattern->head_length - 1];
    return !fed_alike && !sp_passes_run_same_model(tracker, pass->start, end);
}

static void close_pass(struct sp_tracker *tracker, uint64_t end, uint64_t length)
{
    const struct sp_open_pass *pass = &tracker->pass;
    uint8_t flags = pass->flags;
    if (pass->first_optimizer < end)
        flags |= SP_PASS_OPTIMIZER;
    if (pass->first_backward < end)
        flags |= SP_PASS_BACKWARD | (flags & SP_PASS_OPTIMIZER ? 0 : tail_flags(tracker, end));
    if (!flags && length < tracker->pattern->forward / 4 + !length)
        flags = SP_PASS_FRAGMENT;
    else if (!flags && may_be_setup(tracker, end, length))
        flags = SP_PASS_DOUBTFUL;
    tracker->last = (struct sp_last_pass){.start = pass->start,
                                          .length = length,
                                          .foreign = pass->foreign,
                                          .strayed = sp_tracker_strayed(tracker),
                                          .head_end = pass->head_end,
                                          .first_backward = pass->first_backward,
                                          .faithful = !pass->departed,
                                          .flags = flags};
    sp_tally_close(tracker->tally, flags);
}

void sp_passes_open(struct sp_tracker *tracker, struct sp_pattern *pattern, uint64_t start,
                    uint64_t taken)
{
    struct sp_moment at;
    if (tracker->running)
        close_pass(tracker, start, tracker->pass.length - SP_MIN(taken, tracker->pass.length));
    if (tracker->tally->closed) {
        at = sp_history_start(tracker->history, start);
        /* Uploads may have begun before another thread opened the last pass. */
        postpone(&at, &tracker->tally->open.start);
        postpone(&at, &tracker->promised);
    } else {
        uint32_t reach = tracker->has_prompt ? pattern->length / 4 : 0;
        at = sp_history_start_after_setup(tracker->history,
                                          sp_history_prompt_before(tracker->history, start, reach),
                                          pattern->uploads);
    }
    uint64_t last_backward = tracker->pass.last_backward;
    if (tracker->pass.eager && !taken)
        tracker->eager_tail = tracker->ids[0];
    clear_pass(tracker, start);
    tracker->last.faithful &= pattern == tracker->pattern;
    tracker->pattern = pattern;
    tracker->running = true;
    tracker->pass.length = taken;
    tracker->pass.flags = tracker->replays[pattern - tracker->patterns] ? SP_PASS_REPLAYED : 0;
    sp_tally_open(tracker->tally, &at, tracker->pass.flags);
    if (taken && last_backward != SP_NEVER && last_backward >= start) {
        tracker->pass.first_backward = tracker->pass.last_backward = last_backward;
        sp_tally_backward(tracker->tally);
    }
}

void sp_tracker_enter(struct sp_tracker *tracker, enum sp_role role, uint64_t position)
{
    sp_passes_open(tracker, &tracker->patterns[role], position, 0);
    tracker->ids[0] = tracker->ids[1] = 0;
    tracker->positions[0] = tracker->positions[1] = position;
}

uint32_t sp_passes_lead_launches(const struct sp_tracker *tracker, uint64_t from, uint64_t to)
{
    uint32_t count = 0;
    for (uint64_t at = SP_MAX(from, sp_history_oldest(tracker->history)); at < to; at++)
        count += sp_history_at(tracker->history, at)->lane == tracker->lane;
    return count;
}

void sp_tracker_rewind(struct sp_tracker *tracker, enum sp_role role, uint64_t position)
{
    struct sp_open_pass old = tracker->pass;
    clear_pass(tracker, old.start);
    tracker->pass.flags = old.flags;
    tracker->pass.length = sp_passes_lead_launches(tracker, old.start, position);
    if (old.first_backward < position)
        tracker->pass.first_backward = tracker->pass.last_backward = old.first_backward;
    if (old.first_optimizer < position)
        tracker->pass.first_optimizer = old.first_optimizer;
    tracker->pattern = &tracker->patterns[role];
    tracker->ids[0] = tracker->ids[1] = 0;
    tracker->positions[0] = tracker->positions[1] = position;
}

void sp_tracker_finish(struct sp_tracker *tracker)
{
    if (tracker->running)
        close_pass(tracker, tracker->history->end, tracker->pass.length);
    tracker->running = false;
}

uint64_t sp_tracker_floor(const struct sp_tracker *tracker)
{
    uint64_t floor = SP_MIN(tracker->pass.departure, tracker->positions[1]);
    floor = SP_MAX(floor, tracker->pass.start + tracker->running);
    return SP_MAX(floor, sp_history_oldest(tracker->history));
}

struct sp_moment sp_tracker_settled(const struct sp_tracker *tracker)
{
    const struct sp_history *history = tracker->history;
    uint64_t floor = sp_tracker_floor(tracker);
    /* Another thread's launch may be later than an upload that the next turn will begin with. */
    if (tracker->tally->undecided || floor == history->end ||
        sp_history_at(history, floor)->lane != tracker->lane)
        return tracker->tally->open.start;
    return sp_history_start(history, floor);
}

void sp_tracker_keep_promise(struct sp_tracker *tracker, const struct sp_moment *settled)
{
    postpone(&tracker->promised, settled);
    if (tracker->tally->undecided)
        postpone(&tracker->tally->open.start, settled);
}
