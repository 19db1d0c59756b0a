/* Once turns are reported: finds what interrupts or replaces the loop, and recounts if it must. */
#include "steps/auto/state.h"

#include <stddef.h>

enum {
    MIN_PROBE = 4,
    PROBE_THINNING = 4,
    EAGER_PROBE_THINNING = 16,
    REVIEW_THINNING = 6,
    REVIEWED_TURNS = 16,   /* for a loop that looks like a whole model */
    MAX_WARMUP_TURNS = 32, /* before a capture; DistributedDataParallel needs 11 */
    DRIFT_PASSES = 4,
    IDLE_LAUNCHES = 256,
    MODEL_VARIETY = 32,
};

uint64_t sp_revision_harmless(const struct sp_detector *detector)
{
    const uint64_t *harmless = detector->revision.harmless;
    uint64_t usual = harmless[0] < harmless[1] ? harmless[0] : harmless[1];
    return usual + usual / 4;
}

/* Goes over the departure again, up to `to`, with `found` as the pattern in `role`. */
static void switch_to(struct sp_detector *detector, const struct sp_candidate *found,
                      enum sp_role role, uint64_t to)
{
    struct sp_tracker *tracker = &detector->tracker;
    uint64_t floor = sp_tracker_floor(tracker);
    struct sp_moment settled = sp_tracker_settled(tracker);
    sp_tracker_keep_promise(tracker, &settled);
    if (role == SP_ROLE_MAIN) {
        tracker->patterns[SP_ROLE_SIDE] = tracker->patterns[SP_ROLE_MAIN];
        tracker->replays[SP_ROLE_SIDE] = tracker->replays[SP_ROLE_MAIN];
        detector->main = *found;
        tracker->heeds_names |= sp_candidate_may_be_model(found);
    }
    tracker->replays[role] = role == SP_ROLE_MAIN && found->replay && found->leftover;
    sp_pattern_learn(&tracker->patterns[role], &found->body, found->uploads);
    tracker->lane = found->lane;
    if (found->body.origin_known && found->origin >= floor) {
        sp_tracker_enter(tracker, role, found->origin);
        sp_tracker_replay(tracker, found->origin, to);
    } else {
        sp_tracker_rewind(tracker, role, floor);
        sp_tracker_replay(tracker, floor, to);
    }
    detector->rival = 0;
    detector->revision.next_probe = 0;
}

static void recount(struct sp_detector *detector, const struct sp_candidate *found, const char *why)
{
    struct sp_moment settled = sp_tracker_settled(&detector->tracker);
    struct sp_moment promised = detector->tracker.promised;
    sp_discovery_adopt(detector, found);
    if (!sp_tally_recommit(&detector->tally, why)) {
        sp_tracker_keep_promise(&detector->tracker, &promised);
        sp_tracker_keep_promise(&detector->tracker, &settled);
    }
}

/* `found` was seen only since the departure, but may have begun before it. */
static void drop_prologue(struct sp_detector *detector, const struct sp_candidate *found)
{
    const struct sp_history *history = &detector->history;
    uint64_t from = detector->view.base;
    struct sp_candidate whole;
    bool same = sp_candidate_find(&whole, &detector->view, history, found->lane, 0, history->end,
                                  detector->finished) &&
                sp_candidate_is_same(&whole, found);
    if (same || sp_candidate_find(&whole, &detector->view, history, found->lane, from, history->end,
                                  detector->finished))
        recount(detector, &whole, "the first loop was only a prologue");
}

static bool is_whole_model(const struct sp_loop *loop)
{
    return loop->deep || loop->graph;
}

/* A loop without training has followed another. Returns whether it is now being counted. */
static bool weigh_successor(struct sp_detector *detector, const struct sp_candidate *found,
                            uint64_t to)
{
    const struct sp_candidate *main = &detector->main;
    if (sp_candidate_is_suspect(found))
        return false;
    bool continues = sp_candidate_is_same(found, main) ||
                     (is_whole_model(&found->loop) && is_whole_model(&main->loop));
    if (continues) {
        switch_to(detector, found, SP_ROLE_MAIN, to);
        return true;
    }
    bool better = sp_candidate_merit(found) > sp_candidate_merit(main) ||
                  to - found->origin > found->origin - main->origin;
    bool ripe = found->loop.rounds >= sp_candidate_patience(found, false) || detector->finished;
    if (!better || !ripe || to != detector->history.end) {
        detector->rival = sp_turns_by_next_search(found);
        return false;
    }
    drop_prologue(detector, found);
    return true;
}

/* Looks for a loop in launches that the pattern did not explain. Returns whether it took one up. */
static bool probe(struct sp_detector *detector, uint8_t lane, uint64_t from, uint64_t to,
                  bool ended)
{
    const struct sp_candidate *main = &detector->main;
    const struct sp_tally *tally = &detector->tally;
    struct sp_candidate found;
    detector->rival = 0;
    if (!sp_candidate_find(&found, &detector->view, &detector->history, lane, from, to, ended))
        return false;

    if (found.replay && !main->replay && sp_main_turns(detector) <= MAX_WARMUP_TURNS) {
        detector->warmed_up = true;
        switch_to(detector, &found, SP_ROLE_MAIN, to);
    } else if (found.loop.trains && (found.loop.threaded || found.loop.fed)) {
        if (tally->trains || sp_candidate_evaluates(main, &found, found.body.length / 4))
            switch_to(detector, &found, SP_ROLE_MAIN, to);
        else if (to == detector->history.end)
            drop_prologue(detector, &found);
        else
            return false;
    } else if (tally->trains) {
        if (!sp_candidate_evaluates(&found, main, detector->tracker.patterns[SP_ROLE_MAIN].forward))
            return false;
        switch_to(detector, &found, SP_ROLE_SIDE, to);
    } else {
        return (lane == main->lane || sp_candidate_is_same(&found, main) ||
                sp_candidate_merit(&found) > sp_candidate_merit(main) ||
                is_whole_model(&found.loop)) &&
               weigh_successor(detector, &found, to);
    }
    return true;
}

static bool probe_departure(struct sp_detector *detector, uint64_t to, bool ended)
{
    const struct sp_tracker *tracker = &detector->tracker;
    /* A pass that departed at once may itself be the first of the other loop. */
    bool at_once = tracker->pass.first_backward == SP_NEVER &&
                   2 * tracker->pass.length_at_departure < tracker->pattern->forward;
    uint64_t from = at_once ? tracker->pass.start : sp_tracker_floor(tracker);
    return probe(detector, tracker->lane, from, to, ended);
}

static bool stray_is_notable(const struct sp_detector *detector)
{
    const struct sp_tracker *tracker = &detector->tracker;
    uint64_t strayed = sp_tracker_strayed(tracker);
    return strayed >= MIN_PROBE &&
           (detector->new_graph_launches ||
            (strayed >= tracker->pattern->forward / 2 && strayed > sp_revision_harmless(detector)));
}

/* Why `found` is the main loop, rather than the one being counted; NULL if it is not. */
static const char *better_claim(const struct sp_detector *detector,
                                const struct sp_candidate *found)
{
    const struct sp_candidate *main = &detector->main;
    if (found->loop.rounds <= 2 || sp_candidate_is_suspect(found))
        return NULL;
    if (found->loop.graph && !main->loop.trains && main->loop.deep && main->loop.fed &&
        sp_candidate_encloses(main, found))
        return "the first loop was one of whole sequences, not of tokens";
    if (main->replay)
        return NULL;
    if (found->lane != main->lane)
        return sp_candidate_merit(found) > sp_candidate_merit(main) &&
                       !sp_candidate_is_same(found, main)
                   ? "the first loop was a background thread's"
                   : NULL;
    if (sp_candidate_surely_trains(found) && !sp_candidate_surely_trains(main))
        return "the first loop was not the training loop";
    if (sp_candidate_encloses(found, main) && found->loop.variety > main->loop.variety &&
        !sp_search_inner_holds(&detector->view, &main->loop, &found->loop))
        return "the first loop was part of a larger one";
    return NULL;
}

/* A longer loop takes longer to show itself, so look again while the whole history is at hand. */
static void review(struct sp_detector *detector)
{
    const struct sp_history *history = &detector->history;
    struct sp_candidate found;
    bool proven = (detector->main.loop.threaded || detector->main.loop.deep) &&
                  detector->main.loop.variety >= MODEL_VARIETY / 2 &&
                  sp_main_turns(detector) > REVIEWED_TURNS;
    if (proven || sp_history_oldest(history))
        return;
    uint8_t lane = sp_view_choose_lane(history, 0, history->end);
    bool doubted = detector->revision.strayed || lane != detector->main.lane;
    detector->revision.strayed = false;
    if (doubted &&
        sp_candidate_find(&found, &detector->view, history, lane, 0, history->end, false) &&
        !detector->view.base) {
        const char *why = better_claim(detector, &found);
        if (why)
            recount(detector, &found, why);
    }
    detector->revision.next_review = history->end + history->end / REVIEW_THINNING;
}

/* The loop's body can change for good, as when training follows validation with the same head. */
static void follow_drift(struct sp_detector *detector)
{
    struct sp_tracker *tracker = &detector->tracker;
    const struct sp_last_pass *last = &tracker->last;
    uint64_t *drifting = &detector->revision.drifting;
    bool main_pass = !detector->tally.has_backward || (last->flags & SP_PASS_BACKWARD);
    if (!main_pass || tracker->pattern != &tracker->patterns[SP_ROLE_MAIN])
        return;
    *drifting = 8 * last->foreign > last->length ? *drifting + 1 : 0;
    /* Only at powers of two, because a body that never settles would be learnt every pass. */
    if (*drifting < DRIFT_PASSES || (*drifting & (*drifting - 1)))
        return;
    struct sp_view *view = &detector->view;
    sp_view_fill(view, &detector->history, tracker->lane, last->start, tracker->pass.start);
    /* A pass with a head of its own, such as a prefill, is no model for the rest. */
    if (view->base != last->start || !view->length ||
        view->launches[0].id != sp_history_at(&detector->history, tracker->pass.start)->id)
        return;
    struct sp_body body = {.cycle = view->launches, .period = view->length, .length = view->length};
    sp_pattern_learn(tracker->pattern, &body,
                     sp_history_at(&detector->history, last->start)->uploads);
}

static void take_new_pass(struct sp_detector *detector)
{
    struct sp_revision *revision = &detector->revision;
    const struct sp_last_pass *last = &detector->tracker.last;
    detector->rival = 0;
    revision->next_probe = 0;
    if (last->strayed >= MIN_PROBE) {
        revision->harmless[1] = revision->harmless[0];
        revision->harmless[0] = last->strayed;
    }
    revision->strayed |= last->foreign != 0;
    if (last->foreign || revision->drifting)
        follow_drift(detector);
    if (revision->strayed && detector->history.end >= revision->next_review)
        review(detector);
}

bool sp_revision_take(struct sp_detector *detector)
{
    struct sp_tracker *tracker = &detector->tracker;
    struct sp_revision *revision = &detector->revision;
    uint64_t end = detector->history.end;
    bool departed = tracker->pass.departure != SP_NEVER;
    /* An evaluation may be too short to be recognised before the main loop resumes. */
    if (departed && detector->tally.trains && stray_is_notable(detector) &&
        sp_tracker_sees_head(tracker, end - 1))
        probe_departure(detector, end - 1, true);

    if (sp_tracker_take(tracker, end - 1)) {
        take_new_pass(detector);
    } else if (tracker->pass.departure == SP_NEVER) {
        revision->next_probe = 0;
        return departed || tracker->pass.first_backward == end - 1;
    } else if (sp_tracker_strayed(tracker) >= revision->next_probe && stray_is_notable(detector)) {
        uint64_t strayed = sp_tracker_strayed(tracker);
        uint64_t visible = strayed < SP_HISTORY_LAUNCHES ? strayed : SP_HISTORY_LAUNCHES;
        /* What ends a prologue is most likely the main loop, and a range may be waiting for it. */
        bool after_prologue = sp_loop_is_bland(&detector->main.loop);
        revision->next_probe =
            strayed + 1 + visible / (after_prologue ? EAGER_PROBE_THINNING : PROBE_THINNING);
        probe_departure(detector, end, false);
    }
    return true;
}

void sp_revision_check_lead(struct sp_detector *detector)
{
    const struct sp_history *history = &detector->history;
    const struct sp_tracker *tracker = &detector->tracker;
    /* Only a loop too plain to be a model can be a background thread's. */
    if (history->end >= detector->revision.next_review &&
        detector->main.loop.variety < MODEL_VARIETY)
        review(detector);
    uint64_t idle = history->end - tracker->positions[0];
    if (idle < IDLE_LAUNCHES + 2 * detector->tally.period ||
        history->end < detector->revision.next_takeover)
        return;
    uint64_t from = tracker->positions[0] + 1;
    from = from > sp_history_oldest(history) ? from : sp_history_oldest(history);
    detector->revision.next_takeover = history->end + idle / PROBE_THINNING;
    probe(detector, sp_view_choose_lane(history, from, history->end), from, history->end, false);
}

void sp_revision_finish(struct sp_detector *detector)
{
    detector->revision.strayed |= detector->tracker.pass.foreign != 0;
    review(detector);
    if (stray_is_notable(detector))
        probe_departure(detector, detector->history.end, true);
}
