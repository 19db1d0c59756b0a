#include "steps/counter.h"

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

static void exit_turn(void *context, enum sp_phase phase, uint64_t turn, const struct sp_moment *at)
{
    struct sp_counter *counter = context;
    const struct sp_settings *settings = counter->settings;
    if (counter->on_exit && (settings->discrete_phases & 1U << phase) &&
        turn % settings->every == 0)
        counter->on_exit(phase, at);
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
    sp_markers_outlook(&counter->markers, &counter->outlook);
}

bool sp_counter_init(struct sp_counter *counter, const struct sp_settings *settings,
                     const struct sp_turn_sink *steps)
{
    struct sp_turn_sink turns = {counter, begin_turn, recount_turns};
    *counter = (struct sp_counter){
        .settings = settings,
        .steps = *steps,
        .markers = {.list = &settings->markers, .sink = turns, .on_exit = exit_turn},
    };
    if (sp_markers_are_automatic(&settings->markers)) {
        bool whole = sp_has_marker(&settings->markers, SP_MARKER_SEQUENCE);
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
    return turn - SP_MIN(turn, reach);
}

static uint64_t warmup_steps(const struct sp_settings *settings, enum sp_phase phase)
{
    /* An outside tool keeps all that it records, and `profiler` has CUPTI attach as it starts. */
    bool is_profiler =
        sp_marker_match(&settings->markers, SP_MARKER_PROFILER, NULL, NULL) == 1U << phase;
    uint64_t warmup = sp_is_gating(settings) || is_profiler ? 0 : settings->warmup;
    /* `auto` learns of a boundary only after it, so it needs the step before even with WARMUP=0. */
    return sp_markers_are_automatic(&settings->markers) ? SP_MAX(warmup, 1) : warmup;
}

uint64_t sp_counter_earliest_window(const struct sp_counter *counter, enum sp_phase phase)
{
    uint64_t every = counter->settings->every;
    uint64_t begun = (counter->outlook.reach[phase] + every - 1) / every;
    return sp_counter_first_step(counter, phase) + begun + warmup_steps(counter->settings, phase);
}

uint64_t sp_counter_turns_until_warmup(const struct sp_counter *counter, enum sp_phase phase,
                                       uint64_t step)
{
    uint64_t warmup = warmup_steps(counter->settings, phase);
    uint64_t start = step - SP_MIN(step, warmup);
    uint64_t turns = sp_counter_turns_until(counter, phase, start);
    if (counter->automatic) {
        /* A first evaluation that shows itself late is caught only by collecting until it comes. */
        bool comes_unseen =
            phase == SP_PHASE_EVAL && start == 0 && !counter->outlook.sees_eval_begin;
        return comes_unseen ? 0 : turns;
    }
    /* The time before step 1 is a warm-up too, where the marker says that step 1 will come. */
    if (warmup > 0 && start < sp_counter_first_step(counter, phase))
        turns = 0;
    /* Another phase may run for hours, so it is no warm-up. */
    if (turns == 0 && !sp_markers_may_be_in(&counter->markers, phase))
        return SP_MIN(sp_counter_turns_until(counter, phase, step), 1);
    return turns;
}
