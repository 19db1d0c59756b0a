/*
 * Says what else a step could be. A setting is named only if, on the latest turns in the history,
 * it would have given the steps that the message claims for it.
 */
#include "steps/auto/names.h"
#include "steps/auto/state.h"

#include <inttypes.h>

enum {
    MIN_INNER_ROUNDS = 5,
    MIN_STAGE_KERNELS = 3, /* rounds this long are an inner loop even if there are only two */
    MAX_TRIALS = 64,       /* kernels tried as a marker */
    SYNC_GAPS = 3,
};

/* The last whole turn, as positions in the history. */
struct span {
    uint64_t from, to;
};

static bool find_last_turn(const struct sp_detector *detector, struct span *turn)
{
    const struct sp_history *history = &detector->history;
    const struct sp_tally *tally = &detector->tally;
    turn->from = tally->period_start - history->launch_offset;
    turn->to = turn->from + tally->period;
    return tally->period && turn->from >= sp_history_oldest(history) && turn->from < turn->to &&
           turn->to <= history->end;
}

/* What a `kernel:` marker would count. */
static uint64_t count_runs(const struct sp_history *history, struct span span, uint32_t id)
{
    uint64_t runs = 0;
    bool in_run = false;
    for (uint64_t at = span.from; at < span.to; at++) {
        bool matches = sp_history_at(history, at)->id == id;
        runs += matches && !in_run;
        in_run = matches;
    }
    return runs;
}

static bool can_mark(const struct sp_launch *launch, uint8_t lane)
{
    return launch->lane == lane && launch->id != SP_TUNED_ID && !(launch->flags & SP_LAUNCH_GRAPH);
}

static void doubt_missing_update(struct sp_text *text)
{
    sp_text_add(text, "no update was seen, so each backward pass counts. If N of them make a "
                      "step, set PROFILE_STEP_EVERY=N");
}

/* Counts the optimizer runs that follow a backward pass, and finds where the first begins. */
static uint64_t count_updates(const struct sp_detector *detector, struct span turn, uint64_t *first)
{
    uint64_t updates = 0;
    bool after_backward = false;
    for (uint64_t at = turn.from; at < turn.to; at++) {
        const struct sp_launch *launch = sp_history_at(&detector->history, at);
        if (launch->lane != detector->tracker.lane) {
            after_backward |= (launch->flags & SP_LAUNCH_BACKWARD_THREAD) != 0;
        } else if (after_backward && (launch->traits & SP_TRAIT_OPTIMIZER)) {
            *first = updates++ ? *first : at;
            after_backward = false;
        }
    }
    return updates;
}

static void doubt_several_updates(const struct sp_detector *detector, struct span turn,
                                  struct sp_text *text)
{
    uint64_t first = 0;
    uint64_t updates = count_updates(detector, turn, &first);
    if (updates < 2)
        return;
    sp_text_format(text,
                   "a step has %" PRIu64 " backward passes that each end in an update, as in "
                   "a GAN, and they count once",
                   updates);
    struct sp_text marker = {0};
    for (uint64_t at = first; at < turn.to && at < first + MAX_TRIALS && !marker.length; at++) {
        const struct sp_launch *launch = sp_history_at(&detector->history, at);
        if ((launch->traits & SP_TRAIT_OPTIMIZER) &&
            count_runs(&detector->history, turn, launch->id) == updates)
            sp_names_add_marker(&marker, launch->id);
    }
    if (marker.length)
        sp_text_format(text,
                       ". For a step from each update to the next, set PROFILE_STEP_MARKER=%s",
                       sp_text_string(&marker));
    sp_text_free(&marker);
}

static void doubt_burst(const struct sp_detector *detector, struct span turn, struct sp_text *text)
{
    uint32_t id = sp_history_at(&detector->history, turn.from)->id;
    for (uint64_t at = turn.from; at < turn.to; at++) {
        if (sp_history_at(&detector->history, at)->id != id)
            return;
    }
    if (turn.to - turn.from >= MIN_INNER_ROUNDS)
        sp_text_add(text, "a step repeats one kernel until a sync. If each launch is a step, set "
                          "PROFILE_STEP_MARKER=launch");
}

/* The length of each of `rounds` equal rounds that begin at `at`; 0 if they are not equal. */
static uint64_t round_at(const struct sp_history *history, uint64_t at, uint64_t end,
                         uint64_t rounds)
{
    uint32_t id = sp_history_at(history, at)->id;
    uint64_t next = at;
    while (next < end && sp_history_at(history, next)->id == id)
        next++;
    while (next < end && sp_history_at(history, next)->id != id)
        next++;
    uint64_t length = next - at;
    if (rounds < 2 || at + rounds * length > end)
        return 0;
    for (uint64_t i = at; i < at + (rounds - 1) * length; i++) {
        if (sp_history_at(history, i)->id != sp_history_at(history, i + length)->id)
            return 0;
    }
    return length;
}

static void doubt_inner_loop(const struct sp_detector *detector, struct span turn,
                             struct sp_text *text)
{
    const struct sp_history *history = &detector->history;
    struct sp_text marker = {0};
    uint64_t rounds = 0;
    for (uint64_t at = turn.from; at < turn.to && at < turn.from + MAX_TRIALS && !marker.length;
         at++) {
        const struct sp_launch *launch = sp_history_at(history, at);
        rounds = count_runs(history, turn, launch->id);
        uint64_t length = round_at(history, at, turn.to, rounds);
        bool is_loop = rounds >= MIN_INNER_ROUNDS || length >= MIN_STAGE_KERNELS;
        bool fills_turn = 3 * rounds * length >= 2 * (turn.to - turn.from);
        if (can_mark(launch, detector->tracker.lane) && is_loop && fills_turn)
            sp_names_add_marker(&marker, launch->id);
    }
    if (marker.length)
        sp_text_format(text,
                       "the last step had %" PRIu64 " rounds of an inner loop. If each round "
                       "is a step, set PROFILE_STEP_MARKER=%s",
                       rounds, sp_text_string(&marker));
    sp_text_free(&marker);
}

/* Syncs that come every so many turns may be the program's own steps. */
static void doubt_outer_loop(const struct sp_detector *detector, struct sp_text *text)
{
    const struct sp_history *history = &detector->history;
    uint64_t usual = sp_recent_usual(&detector->tally.recent, detector->tally.recent.launches);
    uint64_t syncs[SYNC_GAPS];
    unsigned found = 0;
    for (uint64_t at = history->end; at > sp_history_oldest(history) && found < SYNC_GAPS; at--) {
        if (sp_history_at(history, at - 1)->flags & SP_LAUNCH_AFTER_SYNC)
            syncs[found++] = at - 1;
    }
    if (found < SYNC_GAPS || !usual || syncs[0] - syncs[1] != syncs[1] - syncs[2] ||
        syncs[0] - syncs[1] < 2 * usual)
        return;
    sp_text_add(text, "the program syncs once in ");
    sp_text_grouped(text, syncs[0] - syncs[1]);
    sp_text_add(text, " launches. If a step lasts until that sync, set PROFILE_STEP_MARKER=sync");
}

/* Passes of a model, of which only some upload an input. */
static void doubt_sequences(const struct sp_detector *detector, struct sp_text *text)
{
    const struct sp_history *history = &detector->history;
    const struct sp_tally *tally = &detector->tally;
    uint64_t fed = 0;
    uint64_t unfed = 0;
    for (uint64_t i = 1; i < tally->closed && i < SP_TALLY_PASSES; i++) {
        uint64_t at = tally->passes[i].start.launch - history->launch_offset;
        if (at >= sp_history_oldest(history) && at < history->end) {
            bool uploads = sp_history_at(history, at)->uploads;
            fed += uploads;
            unfed += !uploads;
        }
    }
    if (fed && unfed > fed && !detector->main.loop.fed)
        sp_text_add(text, "each pass counts, as a token does. For a step from one uploaded input "
                          "to the next, set PROFILE_STEP_MARKER=sequence");
}

void sp_detector_doubt(const struct sp_detector *detector, struct sp_text *text)
{
    const struct sp_tally *tally = &detector->tally;
    const struct sp_loop *loop = &detector->main.loop;
    struct span turn;
    size_t before = text->length;
    if (!tally->committed || detector->sequencer)
        return;
    if (tally->trains) {
        if (tally->rule == SP_UPDATE_EVERY_PASS && !detector->main.replay)
            doubt_missing_update(text);
        else if (find_last_turn(detector, &turn))
            doubt_several_updates(detector, turn, text);
    } else if (loop->deep || loop->graph) {
        doubt_sequences(detector, text);
    } else if (!loop->fed && !sp_loop_is_named_like_model(loop) &&
               find_last_turn(detector, &turn)) {
        doubt_burst(detector, turn, text);
        if (text->length == before)
            doubt_inner_loop(detector, turn, text);
        if (text->length == before)
            doubt_outer_loop(detector, text);
    }
}
