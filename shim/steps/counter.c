#include "steps/counter.h"

#include "base/clock.h"

uint64_t sp_counter_first_step(const struct sp_counter *counter, enum sp_phase phase)
{
    /* A checkpoint restores the training count; evaluation starts afresh. */
    return phase == SP_PHASE_EVAL ? 1 : counter->settings->first;
}

static void begin_turn(void *context, enum sp_phase phase, uint64_t turn,
                       const struct sp_moment *at)
{
    struct sp_counter *counter = context;
    uint64_t every = counter->settings->every;
    if ((turn - 1) % every == 0) {
        uint64_t step = sp_counter_first_step(counter, phase) + (turn - 1) / every;
        counter->steps.begin(counter->steps.context, phase, step, at);
    }
}

static void recount_turns(void *context, const char *why)
{
    struct sp_counter *counter = context;
    counter->steps.recount(counter->steps.context, why);
}

static void look_ahead(struct sp_counter *counter)
{
    if (counter->automatic) {
        sp_automatic_outlook(counter->automatic, &counter->outlook);
        return;
    }
    counter->outlook = (struct sp_outlook){.settled_ns = SP_NEVER, .period = 1, .final = true};
    counter->outlook.reach[SP_PHASE_LOOP] = counter->markers.turns;
}

bool sp_counter_init(struct sp_counter *counter, const struct sp_settings *settings,
                     const struct sp_turn_sink *steps)
{
    struct sp_turn_sink turns = {counter, begin_turn, recount_turns};
    *counter = (struct sp_counter){
        .settings = settings,
        .steps = *steps,
        .markers = {.kind = settings->marker.kind, .sink = turns},
    };
    if (sp_marker_is_automatic(settings->marker.kind)) {
        bool whole = settings->marker.kind == SP_MARKER_SEQUENCE;
        counter->automatic =
            sp_automatic_create(&turns, whole ? SP_UNIT_SEQUENCE : SP_UNIT_ITERATION);
        if (!counter->automatic)
            return false;
    }
    look_ahead(counter);
    return true;
}

void sp_counter_free(struct sp_counter *counter)
{
    if (counter->automatic)
        sp_automatic_destroy(counter->automatic);
    counter->automatic = NULL;
}

void sp_counter_feed(struct sp_counter *counter, const struct sp_signal *signals, size_t count)
{
    if (counter->automatic) {
        sp_automatic_feed(counter->automatic, signals, count);
    } else {
        for (size_t i = 0; i < count; i++)
            sp_markers_feed(&counter->markers, &signals[i]);
    }
    look_ahead(counter);
}

void sp_counter_finish(struct sp_counter *counter)
{
    if (counter->automatic)
        sp_automatic_finish(counter->automatic);
    look_ahead(counter);
}

uint64_t sp_counter_turns_until(const struct sp_counter *counter, enum sp_phase phase,
                                uint64_t step)
{
    uint64_t reach = counter->outlook.reach[phase];
    uint64_t first = sp_counter_first_step(counter, phase);
    uint64_t turn = (step - SP_MIN(step, first)) * counter->settings->every + 1;
    /* The time before step 1 is a warm-up too, where the marker says that step 1 will come. */
    if (step < first && !counter->automatic && phase == SP_PHASE_LOOP)
        return 0;
    return turn - SP_MIN(turn, reach);
}
