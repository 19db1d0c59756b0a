/* Before any turn is reported: follows the best loop so far, until it has earned belief. */
#include "steps/auto/state.h"

enum {
    SEARCH_THINNING = 8, /* the next search comes after an eighth more launches */
    /* Searches may examine this many launches, and this many more for each new launch. */
    SEARCH_ALLOWANCE = 1 << 16,
    SEARCH_RATE = 24,
    OUTLASTING_ROUNDS = 16,
    UNCONFIRMED_TURNS = 12, /* the extra wait for a loop too irregular to be found twice */
};

/* A loop that has run this long is no burst of layers, and its user is waiting for a trace. */
static const uint64_t long_run_ns = 2000000000;

/* Looks before the main loop for passes that count: validation, or warm-up for a graph capture. */
static bool learn_lead_in(struct sp_detector *detector, struct sp_candidate *early)
{
    const struct sp_candidate *main = &detector->main;
    struct sp_tracker *tracker = &detector->tracker;
    if (!(main->loop.trains || main->replay) ||
        !sp_candidate_find(early, &detector->view, &detector->history, main->lane,
                           sp_history_oldest(&detector->history), main->origin, true))
        return false;
    detector->warmed_up = main->replay && !early->loop.setup &&
                          (early->loop.trains || early->loop.deep ||
                           (early->loop.variety > 2 && !sp_candidate_is_suspect(early)));
    uint32_t forward = tracker->patterns[SP_ROLE_MAIN].forward;
    if (!early->body.origin_known ||
        !(detector->warmed_up ||
          (main->loop.trains && sp_candidate_evaluates(early, main, forward))))
        return detector->warmed_up = false;
    sp_pattern_learn(&tracker->patterns[SP_ROLE_SIDE], &early->body, early->uploads);
    return true;
}

/* A solver's set-up, too, begins with an upload and may end as its iterations do. */
static bool may_generate(const struct sp_detector *detector)
{
    const struct sp_loop *loop = &detector->main.loop;
    bool model = (loop->traits & SP_TRAIT_LAYER) || detector->sequencer;
    return !loop->trains && (loop->graph || (loop->paced && model));
}

/* The first decode pass may have followed a prefill that is nothing like it. */
static void count_first_prefill(struct sp_detector *detector)
{
    const struct sp_candidate *main = &detector->main;
    struct sp_tracker *tracker = &detector->tracker;
    /* Before a capture that no replay followed at once, the program was only getting ready. */
    uint64_t from = main->replay ? 0 : detector->history.captured_at;
    if (from < sp_history_oldest(&detector->history) || from >= main->origin)
        return;
    sp_tracker_seek_prefill(tracker, from, main->origin);
    detector->warmed_up = main->replay && tracker->running;
}

void sp_discovery_adopt(struct sp_detector *detector, const struct sp_candidate *candidate)
{
    struct sp_tracker *tracker = &detector->tracker;
    const struct sp_history *history = &detector->history;
    detector->main = *candidate;
    detector->has_loop = true;
    detector->warmed_up = false;
    detector->rival = 0;
    detector->revision = (struct sp_revision){0};
    sp_pattern_learn(&tracker->patterns[SP_ROLE_MAIN], &candidate->body, candidate->uploads);
    tracker->patterns[SP_ROLE_SIDE].length = 0;
    tracker->replays[SP_ROLE_MAIN] = candidate->replay && candidate->leftover;
    tracker->replays[SP_ROLE_SIDE] = false;
    tracker->heeds_names = sp_candidate_may_be_model(candidate);
    sp_tally_restart(&detector->tally);
    sp_tracker_restart(tracker, candidate->lane, candidate->origin);

    struct sp_candidate early;
    if (learn_lead_in(detector, &early)) {
        sp_tracker_enter(tracker, SP_ROLE_SIDE, early.origin);
        sp_tracker_replay(tracker, early.origin, candidate->origin);
    } else if ((tracker->replays[SP_ROLE_MAIN] || candidate->body.second) &&
               candidate->origin > 0 && !sp_history_oldest(history)) {
        /* A backward pass ran, but no loop of them: a single warm-up iteration. */
        detector->warmed_up = history->captured;
        sp_tracker_enter(tracker, SP_ROLE_MAIN, 0);
        sp_tracker_replay(tracker, 0, candidate->origin);
    } else if (may_generate(detector)) {
        tracker->has_prompt = !candidate->body.pristine && !candidate->uploads;
        count_first_prefill(detector);
    }
    if (candidate->body.origin_known)
        sp_tracker_enter(tracker, SP_ROLE_MAIN, candidate->origin);
    sp_tracker_replay(tracker, candidate->origin, history->end);
}

static bool supersedes(const struct sp_detector *detector, const struct sp_candidate *found)
{
    const struct sp_candidate *main = &detector->main;
    if (!detector->has_loop || (found->replay && !main->loop.graph))
        return true;
    if (sp_candidate_encloses(found, main)) {
        bool proven = main->loop.rounds >= SP_PROMPT_TURNS || main->loop.graph;
        return !(proven && sp_search_inner_holds(&detector->view, &main->loop, &found->loop));
    }
    uint64_t launches = (uint64_t)found->loop.rounds * found->loop.period;
    uint64_t main_launches = (uint64_t)main->loop.rounds * main->loop.period;
    /* Copying out the results is a loop too. */
    bool epilogue = found->loop.variety < main->loop.variety && launches < main_launches &&
                    !sp_candidate_may_be_model(found) && !sp_candidate_is_suspect(main);
    if ((found->replay && !main->replay) || (found->loop.graph && sp_candidate_is_suspect(main)) ||
        (sp_candidate_merit(found) >= sp_candidate_merit(main) && !epilogue))
        return true;
    bool gone = sp_tracker_strayed(&detector->tracker) > 2 * (uint64_t)main->loop.period ||
                found->lane != main->lane;
    return gone && found->loop.rounds >= OUTLASTING_ROUNDS && !sp_candidate_is_suspect(found) &&
           launches > main_launches;
}

/* A loop of a graph just captured comes first, because its warm-up would hide it for a while. */
static bool find_replay(struct sp_detector *detector, struct sp_candidate *found, bool ended)
{
    const struct sp_history *history = &detector->history;
    uint64_t from = history->captured_at;
    if (!history->captured || from <= sp_history_oldest(history) ||
        history->end - from > SP_VIEW_LAUNCHES / 4)
        return false;
    return sp_candidate_find(found, &detector->view, history, detector->graph_lane, from,
                             history->end, ended) &&
           found->replay;
}

/* Returns whether the loop now being followed is the one that the search found. */
static bool search(struct sp_detector *detector, bool ended)
{
    const struct sp_history *history = &detector->history;
    uint64_t from = sp_history_oldest(history);
    uint8_t lane = sp_view_choose_lane(history, from, history->end);
    struct sp_candidate found;
    detector->discovery.spent += history->end - from;
    detector->rival = 0;
    if (!find_replay(detector, &found, ended) &&
        !sp_candidate_find(&found, &detector->view, history, lane, from, history->end, ended))
        return false;
    bool same = detector->has_loop && found.lane == detector->main.lane &&
                sp_candidate_is_same(&found, &detector->main);
    /* Counting afresh would lose the passes that the view no longer holds. */
    if (same && detector->view.base > detector->main.origin)
        return true;
    if (same || supersedes(detector, &found)) {
        sp_discovery_adopt(detector, &found);
        return true;
    }
    bool left = sp_tracker_strayed(&detector->tracker) || found.lane != detector->main.lane;
    if (left && !sp_candidate_is_suspect(&found) && !sp_candidate_encloses(&found, &detector->main))
        detector->rival = sp_turns_by_next_search(&found);
    return false;
}

static uint64_t turns_needed(const struct sp_detector *detector)
{
    const struct sp_tally *tally = &detector->tally;
    bool old = tally->closed && tally->open.start.ns - tally->passes[0].start.ns >= long_run_ns;
    if (old && sp_candidate_ages_well(&detector->main))
        return SP_PROMPT_TURNS;
    return sp_candidate_patience(&detector->main, tally->rule != SP_UPDATE_EVERY_PASS);
}

static bool is_ripe(const struct sp_detector *detector, uint64_t extra_turns)
{
    return detector->has_loop &&
           sp_main_turns(detector) + (detector->tally.undecided && !detector->tally.mid_step) >=
               turns_needed(detector) + extra_turns;
}

/* Searches come densely after each new kernel, where a loop may have begun, and then thin out. */
static bool search_is_due(struct sp_detector *detector, const struct sp_signal *signal)
{
    struct sp_discovery *discovery = &detector->discovery;
    uint64_t end = detector->history.end;
    if (sp_kernel_set_add(&discovery->seen, signal->id)) {
        detector->history.tuned_variety += (signal->traits & SP_TRAIT_TUNED) != 0;
        discovery->novelty = end;
        discovery->next_search = end + 2;
    }
    return end >= discovery->next_search &&
           discovery->spent <= SEARCH_ALLOWANCE + SEARCH_RATE * end;
}

/* An optimizer on the backward pass's own thread may run once for each layer. */
static void count_update(struct sp_discovery *discovery, const struct sp_launch *launch)
{
    if (launch->traits & SP_TRAIT_OPTIMIZER) {
        discovery->updates += discovery->after_backward && launch->lane != discovery->backward_lane;
        discovery->after_backward = false;
    } else if (launch->traits & SP_TRAIT_BACKWARD) {
        discovery->after_backward = true;
        discovery->backward_lane = launch->lane;
    }
}

void sp_discovery_take(struct sp_detector *detector, const struct sp_signal *signal, bool new_pass)
{
    struct sp_discovery *discovery = &detector->discovery;
    uint64_t end = detector->history.end;
    bool due = search_is_due(detector, signal);
    count_update(discovery, sp_history_at(&detector->history, end - 1));
    if (new_pass && is_ripe(detector, 0) && sp_main_turns(detector) != discovery->forced) {
        discovery->forced = sp_main_turns(detector);
        due |= discovery->spent <= SEARCH_ALLOWANCE + 2 * end * SEARCH_RATE;
    }
    if (!due)
        return;
    uint64_t quiet = end - discovery->novelty;
    discovery->next_search =
        end + 1 + (quiet < SP_HISTORY_LAUNCHES ? quiet : SP_HISTORY_LAUNCHES) / SEARCH_THINNING;
    bool confirmed = search(detector, false);
    bool running = sp_tracker_strayed(&detector->tracker) <= detector->main.loop.period;
    if (confirmed ? is_ripe(detector, 0) : running && is_ripe(detector, UNCONFIRMED_TURNS))
        sp_tally_commit(&detector->tally);
}

void sp_discovery_finish(struct sp_detector *detector)
{
    if (!search(detector, false))
        search(detector, true);
    sp_candidate_update(&detector->main, &detector->history);
    if (detector->has_loop && sp_candidate_is_plausible(&detector->main))
        sp_tally_commit(&detector->tally);
}
