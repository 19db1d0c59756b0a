/*
 * The `auto` marker. Launches go into a history. A search proposes a loop from it, a tracker cuts
 * it into passes of that loop, and a tally numbers those as turns. docs/auto.md has the rules.
 */
#include "steps/detector.h"

#include "base/compiler.h"
#include "steps/auto/state.h"

#include <stdlib.h>

enum {
    LEAD_CHECK_INTERVAL = 128, /* launches */
    USUAL_WARMUP_TURNS = 3,    /* before a graph capture */
    GRAPH_SEARCH_LAG = 8,      /* launches of a new graph, by which a loop of it has been found */

    /* Turns after which a recount would be a surprise. */
    FINAL_BY_NAME = 6,
    FINAL_TRAINING = 32,
    FINAL_MODEL = 256, /* it may still be validation ahead of training */
    FINAL_LOOP = 1024, /* or a solver inside a larger loop */
};

_Static_assert(sizeof(struct sp_detector) <= 2560 * 1024, "the memory budget");

static uint64_t max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static bool is_final(const struct sp_detector *detector)
{
    const struct sp_tally *tally = &detector->tally;
    const struct sp_loop *loop = &detector->main.loop;
    uint64_t needed = loop->deep || loop->graph ? FINAL_MODEL : FINAL_LOOP;
    bool sure = tally->rule == SP_UPDATE_BY_NAME && (loop->trains || detector->main.replay);
    if (tally->trains)
        needed = sure ? FINAL_BY_NAME : FINAL_TRAINING;
    return detector->finished || (tally->committed && sp_main_turns(detector) >= needed);
}

static uint64_t eval_reach(const struct sp_detector *detector)
{
    const struct sp_tracker *tracker = &detector->tracker;
    const struct sp_tally *tally = &detector->tally;
    const struct sp_pattern *main = &tracker->patterns[SP_ROLE_MAIN];
    uint64_t reach = tally->turns[SP_PHASE_EVAL];
    uint64_t strayed = sp_tracker_strayed(tracker);
    /* An unknown evaluation pass is taken to be at least half as long as a training forward pass.
     */
    if (4 * strayed >= main->forward && strayed > sp_revision_harmless(detector))
        return reach + 1 + 2 * strayed / main->forward;
    if (!tally->undecided)
        return reach;
    bool paused = detector->history.lanes[tracker->lane].next.flags & SP_LAUNCH_AFTER_PAUSE;
    bool stopped_short =
        paused && !main->late_pause && 4 * tracker->pass.length > 3 * (uint64_t)main->forward;
    bool unlike = tracker->pattern != main || tracker->pass.head_end == SP_NEVER ||
                  tracker->pass.foreign > tracker->forward_foreign;
    return reach + (tally->phase == SP_PHASE_EVAL || unlike || stopped_short);
}

static void refresh_outlook(struct sp_detector *detector)
{
    const struct sp_tally *tally = &detector->tally;
    uint64_t *reach = detector->outlook.reach;
    uint64_t turns = sp_main_turns(detector) + tally->undecided;
    if (!tally->committed && detector->has_loop && sp_candidate_is_suspect(&detector->main))
        turns = 0;
    if (!tally->committed && !turns)
        turns = detector->discovery.updates;
    /* Launches that have left a plain loop may be its turns in a form not yet learnt. */
    if ((tally->committed || (turns && detector->main.loop.paced)) && !tally->trains &&
        sp_tracker_strayed(&detector->tracker))
        turns += (detector->tracker.pass.length - 1) / detector->tracker.pattern->length;
    if (detector->new_graph_launches)
        turns = max(turns, USUAL_WARMUP_TURNS) + detector->new_graph_launches;
    turns = max(turns, detector->rival);

    if (!tally->committed) {
        turns = max(turns, SP_PROMPT_TURNS);
        reach[SP_PHASE_LOOP] = reach[SP_PHASE_TRAIN] = turns;
        reach[SP_PHASE_EVAL] =
            tally->trains ? max(tally->turns[SP_PHASE_EVAL] + 1, SP_PROMPT_TURNS) : turns;
    } else if (tally->trains) {
        reach[SP_PHASE_LOOP] = 0;
        reach[SP_PHASE_TRAIN] = turns;
        reach[SP_PHASE_EVAL] = eval_reach(detector);
    } else {
        /* Training may be starting, in which case this loop was its evaluation. */
        bool backward = detector->tracker.pass.first_backward != SP_NEVER;
        reach[SP_PHASE_LOOP] = turns;
        reach[SP_PHASE_TRAIN] = backward ? SP_PROMPT_TURNS : 0;
        reach[SP_PHASE_EVAL] = is_final(detector) ? 0 : turns;
    }
    detector->outlook.period = tally->period;
    detector->outlook.final = is_final(detector);
    if (detector->sequencer)
        sp_sequencer_publish(detector->sequencer);
}

struct sp_detector *sp_detector_create(const struct sp_turn_sink *sink, enum sp_turn_unit unit)
{
    struct sp_detector *detector = calloc(1, sizeof *detector);
    if (!detector)
        return NULL;
    detector->tally.sink = *sink;
    detector->tracker.history = &detector->history;
    detector->tracker.tally = &detector->tally;
    sp_tracker_restart(&detector->tracker, 0, 0);
    refresh_outlook(detector);
    if (unit == SP_UNIT_SEQUENCE)
        detector->sequencer = sp_sequencer_create(sink, &detector->tracker, &detector->main);
    if (unit != SP_UNIT_SEQUENCE || detector->sequencer)
        return detector;
    free(detector);
    return NULL;
}

void sp_detector_destroy(struct sp_detector *detector)
{
    if (detector)
        free(detector->sequencer);
    free(detector);
}

/* Replays of a graph just captured carry on its warm-up's count, before any search can see them. */
static void count_new_graph(struct sp_detector *detector, const struct sp_signal *signal)
{
    bool unexplained = !detector->has_loop || detector->main.origin < detector->history.captured_at;
    const struct sp_launch *launch = sp_history_at(&detector->history, detector->history.end - 1);
    bool by_autograd =
        launch->lane != detector->tracker.lane && (launch->flags & SP_LAUNCH_BACKWARD_THREAD);
    if (!unexplained || detector->new_graph_launches > GRAPH_SEARCH_LAG) {
        detector->new_graph_launches = 0;
        detector->awaits_graph = false;
    } else if (signal->kind == SP_SIGNAL_GRAPH && !by_autograd) {
        if (!detector->new_graph_launches) {
            detector->new_graph = signal->id;
            detector->graph_lane = launch->lane;
        }
        detector->new_graph_launches += signal->id == detector->new_graph;
    }
}

static void stop_cruising(struct sp_detector *detector, uint64_t position)
{
    if (detector->cruise.stride)
        sp_cruise_stop(&detector->cruise, &detector->tracker, position);
}

/* The handlers below stay out of line, so that sp_detector_feed() keeps its state in registers. */
static __attribute__((noinline)) void follow_launch(struct sp_detector *detector,
                                                    const struct sp_signal *signal)
{
    struct sp_tracker *tracker = &detector->tracker;
    uint64_t position = detector->history.end - 1;
    stop_cruising(detector, position);
    if (detector->sequencer)
        sp_sequencer_count_input(detector->sequencer, sp_history_at(&detector->history, position));
    if (!detector->tally.committed) {
        sp_discovery_take(detector, signal,
                          detector->has_loop && sp_tracker_take(tracker, position));
    } else {
        bool news = sp_revision_take(detector);
        if (position % LEAD_CHECK_INTERVAL == 0)
            sp_revision_check_lead(detector);
        else if (!news && !detector->awaits_graph)
            return;
    }
    if (detector->awaits_graph)
        count_new_graph(detector, signal);
    refresh_outlook(detector);
    if (detector->tally.committed && !detector->new_graph_launches)
        sp_cruise_start(&detector->cruise, tracker);
}

static __attribute__((noinline)) void take_cruise_event(struct sp_detector *detector)
{
    if (!sp_cruise_take_event(&detector->cruise, &detector->tracker))
        return;
    if (detector->outlook.final && !detector->tally.trains && !detector->sequencer)
        detector->outlook.reach[SP_PHASE_LOOP] = detector->tally.turns[SP_PHASE_LOOP];
    else
        refresh_outlook(detector);
}

/* A pause ahead of the backward pass may mean that none is coming. */
static __attribute__((noinline)) void weigh_pause(struct sp_detector *detector)
{
    const struct sp_history *history = &detector->history;
    uint64_t stride = detector->cruise.stride;
    if (stride && (sp_history_at(history, history->end - stride)->flags & SP_LAUNCH_AFTER_PAUSE) &&
        detector->tally.phase != SP_PHASE_EVAL)
        return;
    stop_cruising(detector, history->end);
    refresh_outlook(detector);
}

static inline void take_launch(struct sp_detector *detector, const struct sp_signal *signal)
{
    struct sp_history *history = &detector->history;
    uint64_t position = history->end;
    uint64_t launch = sp_history_add_launch(history, signal);
    uint64_t stride = detector->cruise.stride;
    if (!stride || launch != sp_launch_word(sp_history_at(history, position - stride)))
        follow_launch(detector, signal);
    else if (position == detector->cruise.next_event)
        take_cruise_event(detector);
}

/* While cruising: takes launches up to a difference or an event, and returns where it stopped. */
static const struct sp_signal *take_repeats(struct sp_detector *detector,
                                            const struct sp_signal *signal, size_t count)
{
    struct sp_history *history = &detector->history;
    count = SP_MIN(count, detector->cruise.next_event - history->end);
    /* Setting up for a run costs as much as taking a few launches one by one. */
    if (count < 4)
        return signal;
    uint64_t slot = history->end % SP_HISTORY_LAUNCHES;
    uint64_t model = (history->end - detector->cruise.stride) % SP_HISTORY_LAUNCHES;
    count = SP_MIN(count, SP_HISTORY_LAUNCHES - SP_MAX(slot, model));
    return signal + sp_history_add_repeats(history, signal, count, &history->launches[model]);
}

static inline void take_other(struct sp_detector *detector, const struct sp_signal *signal)
{
    if (sp_signal_is_sync(signal)) {
        sp_history_add_sync(&detector->history, signal);
    } else if (signal->kind == SP_SIGNAL_UPLOAD) {
        sp_history_add_upload(&detector->history, signal);
    } else if (signal->kind == SP_SIGNAL_CAPTURED) {
        detector->history.captured = detector->awaits_graph = true;
        detector->history.captured_at = detector->history.end;
        detector->new_graph_launches = 0;
    } else {
        return;
    }
    if (detector->tally.undecided)
        weigh_pause(detector);
}

void sp_detector_feed(struct sp_detector *detector, const struct sp_signal *signals, size_t count)
{
    if (detector->finished)
        return;
    const struct sp_signal *end = signals + count;
    for (const struct sp_signal *signal = signals; signal < end; signal++) {
        if (detector->cruise.stride && signal->kind == SP_SIGNAL_KERNEL) {
            signal = take_repeats(detector, signal, (size_t)(end - signal));
            if (signal == end)
                break;
        }
        if (sp_signal_is_launch(signal))
            take_launch(detector, signal);
        else
            take_other(detector, signal);
    }
}

void sp_detector_finish(struct sp_detector *detector)
{
    if (detector->finished)
        return;
    detector->finished = true;
    stop_cruising(detector, detector->history.end);
    if (detector->tally.committed)
        sp_revision_finish(detector);
    else
        sp_discovery_finish(detector);
    sp_tracker_finish(&detector->tracker);
    if (detector->sequencer)
        sp_sequencer_finish(detector->sequencer);
    detector->rival = detector->new_graph_launches = 0;
    refresh_outlook(detector);
}

void sp_detector_outlook(const struct sp_detector *detector, struct sp_outlook *outlook)
{
    *outlook = detector->outlook;
    if (detector->cruise.stride)
        outlook->settled_ns = detector->cruise.settled.ns;
    else if (detector->tally.committed)
        outlook->settled_ns = sp_tracker_settled(&detector->tracker).ns;
    if (detector->sequencer)
        sp_sequencer_outlook(detector->sequencer, outlook);
}
