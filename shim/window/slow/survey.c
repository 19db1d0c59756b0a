#include "window/slow/survey.h"

#include "collect/python_frames.h"
#include "window/slow/playback.h"
#include "window/slow/tape.h"
#include "window/state.h"

/* Both must pass between two surveys, which keeps their cost small for short steps and for long. */
#define REST_STEPS 1000
#define REST_NS (60 * SP_SECOND)
/* A step's calls are not all launches, and the first step to be walked is only partly so. */
#define WALKS_PER_LAUNCH 8
#define MOST_TRIES 8

static struct phase {
    struct sp_survey survey;
    uint64_t tried_ns; /* the start of the last step that was tried */
    uint64_t tries, rested_step, rested_ns;
} phases[SP_PHASE_COUNT];

static void want_walks(int64_t count, bool cuts_short)
{
    struct sp_tape *tape;
    for (unsigned lane = 0; (tape = sp_tape_of_lane(lane)); lane++) {
        if (cuts_short || tape->walks_wanted < count)
            sp_tape_want_walks(tape, count);
    }
}

static bool has_every_stack(const struct sp_passage *passage)
{
    SP_VEC_EACH (call, &passage->calls) {
        if (call->name && call->stack == 0 && !call->unfinished)
            return false;
    }
    return true;
}

static bool is_resting(const struct phase *phase, const struct sp_ended_step *normal, uint64_t now)
{
    /* As after compiling. Waiting for twice the steps keeps this rare where no two are alike. */
    bool is_outdated =
        normal->launches != phase->survey.step.launches && normal->number / 2 >= phase->rested_step;
    if (is_outdated || phase->tries > 0)
        return false;
    /* After a recount, the number may have gone back. */
    return phase->rested_ns != 0 && normal->number >= phase->rested_step &&
           (normal->number < phase->rested_step + REST_STEPS || now < phase->rested_ns + REST_NS);
}

void sp_survey_attend(const struct sp_ended_step *normal, uint64_t now)
{
    bool has_stacks = sp_python_is_readable() && sp_collects(&sp_config, SP_COLLECT_PYTHON);
    /* One stack a tick gives a line to a long run of calls that no normal step has. */
    if (has_stacks)
        want_walks(1, false);
    struct phase *phase = normal ? &phases[normal->phase] : NULL;
    if (!phase || is_resting(phase, normal, now) || normal->start_ns == phase->tried_ns)
        return;
    phase->tried_ns = normal->start_ns;

    struct sp_survey fresh = {*normal,
                              sp_playback(normal->start_ns, normal->start_ns + normal->dur_ns)};
    /* It has missed calls that would have fitted, if the ledger thread came late. */
    bool is_whole = fresh.passage.lost == 0 || fresh.passage.calls.count > SP_TAPE_CALLS / 4;
    bool is_good = is_whole && (!has_stacks || has_every_stack(&fresh.passage));
    sp_passage_free(is_good ? &phase->survey.passage : &fresh.passage);
    if (is_good)
        phase->survey = fresh;
    if (is_good || ++phase->tries == MOST_TRIES) {
        phase->tries = 0;
        phase->rested_step = normal->number;
        phase->rested_ns = now;
        want_walks(1, true);
    } else if (has_stacks) {
        want_walks((int64_t)(SP_TAPE_CALLS + WALKS_PER_LAUNCH * normal->launches), false);
    }
}

const struct sp_survey *sp_survey_of(enum sp_phase phase)
{
    return &phases[phase].survey;
}
