/* The detector counts by the launch sequence, unless Python frames show an optimizer at work. */
#include "steps/automatic.h"

#include "base/vec.h"
#include "steps/frames/trainer.h"
#include "steps/site.h"

#include <stdlib.h>

#define MOST_MICRO_BATCHES 64
#define MOST_HELD_TURNS 8192

struct turn {
    enum sp_phase phase;
    uint64_t number;
    struct sp_moment at;
};

/*
 * After a forward-only loop the detector reports each pass as it comes, and would call the first
 * micro-batches steps. So from the first backward pass its reports wait a while for an optimizer.
 */
struct hold {
    enum {
        HOLD_TO_COME,
        HOLD_ON,
        HOLD_OVER
    } state;
    uint64_t settled_ns; /* the detector's, when it began */
    const char *recount; /* why, if one comes before the turns */
    SP_VEC(struct turn) turns;
};

struct sp_automatic {
    struct sp_turn_sink sink;
    struct sp_detector *detector; /* NULL once the trainer has begun */
    struct sp_trainer *trainer;   /* NULL under `sequence` */
    const char *void_because;     /* the detector has reported turns, which the trainer's replace */
    struct hold hold;
};

static void recount(void *context, const char *why)
{
    struct sp_automatic *automatic = context;
    if (automatic->hold.state == HOLD_ON) {
        automatic->hold.recount = why;
        automatic->hold.turns.count = 0;
        return;
    }
    automatic->void_because = NULL;
    automatic->sink.recount(automatic->sink.context, why);
}

static void report_detected(struct sp_automatic *automatic, const struct turn *turn)
{
    automatic->void_because = turn->phase == SP_PHASE_LOOP
                                  ? "training began after a forward-only loop"
                                  : "the optimizer has now been seen to run";
    automatic->sink.begin(automatic->sink.context, turn->phase, turn->number, &turn->at);
}

static void release_hold(struct sp_automatic *automatic)
{
    struct hold *hold = &automatic->hold;
    hold->state = HOLD_OVER;
    if (hold->recount)
        recount(automatic, hold->recount);
    SP_VEC_EACH (turn, &hold->turns)
        report_detected(automatic, turn);
    SP_VEC_FREE(&hold->turns);
    hold->recount = NULL;
}

static void begin_detected(void *context, enum sp_phase phase, uint64_t number,
                           const struct sp_moment *at)
{
    struct sp_automatic *automatic = context;
    struct hold *hold = &automatic->hold;
    struct turn turn = {phase, number, *at};
    if (hold->state == HOLD_ON) {
        if (hold->turns.count < MOST_HELD_TURNS && SP_VEC_PUSH(&hold->turns, turn))
            return;
        release_hold(automatic);
    }
    report_detected(automatic, &turn);
}

struct sp_automatic *sp_automatic_create(const struct sp_turn_sink *sink, enum sp_turn_unit unit)
{
    struct sp_automatic *automatic = calloc(1, sizeof *automatic);
    if (!automatic)
        return NULL;
    automatic->sink = *sink;
    automatic->detector =
        sp_detector_create(&(struct sp_turn_sink){automatic, begin_detected, recount}, unit);
    if (unit == SP_UNIT_ITERATION)
        automatic->trainer = sp_trainer_create(sink);
    if (automatic->detector && (automatic->trainer || unit != SP_UNIT_ITERATION))
        return automatic;
    sp_automatic_destroy(automatic);
    return NULL;
}

void sp_automatic_destroy(struct sp_automatic *automatic)
{
    sp_detector_destroy(automatic->detector);
    sp_trainer_destroy(automatic->trainer);
    SP_VEC_FREE(&automatic->hold.turns);
    free(automatic);
}

static void hand_over(struct sp_automatic *automatic)
{
    sp_detector_destroy(automatic->detector);
    automatic->detector = NULL;
    automatic->hold.state = HOLD_OVER;
    if (automatic->void_because)
        recount(automatic, automatic->void_because);
}

static void attend_hold(struct sp_automatic *automatic)
{
    struct hold *hold = &automatic->hold;
    uint64_t passes = sp_trainer_early_passes(automatic->trainer);
    if (hold->state == HOLD_TO_COME && passes > 0) {
        struct sp_outlook outlook;
        sp_detector_outlook(automatic->detector, &outlook);
        hold->settled_ns = outlook.settled_ns;
        hold->state = automatic->void_because ? HOLD_ON : HOLD_OVER;
    } else if (hold->state == HOLD_ON && passes > MOST_MICRO_BATCHES) {
        release_hold(automatic);
    }
}

/* One site at a time, so that the hand-over comes before the trainer's first turn. */
static size_t feed_both(struct sp_automatic *automatic, const struct sp_signal *signals,
                        size_t count)
{
    size_t run = 0;
    while (run < count && signals[run].kind != SP_SIGNAL_SITE)
        run++;
    sp_detector_feed(automatic->detector, signals, run);
    run += run < count;
    sp_trainer_feed(automatic->trainer, signals, run);
    if (sp_trainer_has_begun(automatic->trainer))
        hand_over(automatic);
    else
        attend_hold(automatic);
    return run;
}

void sp_automatic_feed(struct sp_automatic *automatic, const struct sp_signal *signals,
                       size_t count)
{
    if (!automatic->trainer || !sp_sites_exist()) {
        sp_detector_feed(automatic->detector, signals, count);
        return;
    }
    size_t taken = 0;
    while (taken < count && automatic->detector)
        taken += feed_both(automatic, signals + taken, count - taken);
    sp_trainer_feed(automatic->trainer, signals + taken, count - taken);
}

void sp_automatic_finish(struct sp_automatic *automatic)
{
    if (automatic->detector) {
        release_hold(automatic);
        sp_detector_finish(automatic->detector);
    } else {
        sp_trainer_finish(automatic->trainer);
    }
}

void sp_automatic_outlook(const struct sp_automatic *automatic, struct sp_outlook *outlook)
{
    if (!automatic->detector) {
        sp_trainer_outlook(automatic->trainer, outlook);
        return;
    }
    sp_detector_outlook(automatic->detector, outlook);
    if (automatic->trainer && sp_trainer_may_be_beginning(automatic->trainer))
        outlook->reach[SP_PHASE_TRAIN] = SP_MAX(outlook->reach[SP_PHASE_TRAIN], 1);
    if (automatic->hold.state == HOLD_ON) {
        outlook->settled_ns = automatic->hold.settled_ns;
        outlook->final = false;
    }
}

void sp_automatic_describe(const struct sp_automatic *automatic, struct sp_text *text)
{
    if (automatic->detector)
        sp_detector_describe(automatic->detector, text);
    else
        sp_trainer_describe(automatic->trainer, text);
}

void sp_automatic_doubt(const struct sp_automatic *automatic, struct sp_text *text)
{
    if (automatic->detector)
        sp_detector_doubt(automatic->detector, text);
    else
        sp_trainer_doubt(automatic->trainer, text);
}
