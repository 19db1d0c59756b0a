/*
 * Input: settings, as for the settings target, and then a program of two bytes for each call. It is
 * counted by whichever marker is set, and its steps go through the plan. Some calls make or
 * withdraw a demand.
 */
#include "steps/plan.h"
#include "base/clock.h"
#include "steps/kernel_traits.h"
#include "steps/selection.h"
#include "support/fuzz.h"

#define MOST_SIGNALS 1000
#define TURNS_PER_REPEAT 6
#define DEMAND 0xe /* in place of a kind of signal */

static struct run {
    struct sp_settings settings;
    struct sp_counter counter;
    struct sp_plan plan;
    uint64_t steps[SP_PHASE_COUNT];
    struct sp_moment now, step_start;
    bool was_cut;
    struct sp_demand demand; /* the one that is under way; with no steps if there is none */
    uint64_t demanded_steps; /* how many of them were kept */
    struct sp_signal signals[MOST_SIGNALS];
    size_t count;
} run;

/* torch.profiler.schedule, step by step. It counts from 0. */
static bool is_scheduled(const struct sp_schedule *schedule, uint64_t step)
{
    if (--step < schedule->skip_first)
        return false;
    step += (schedule->skip_first_wait ? schedule->wait : 0) - schedule->skip_first;
    uint64_t period = schedule->wait + schedule->warmup + schedule->active;
    return (schedule->repeat == 0 || step / period < schedule->repeat) &&
           step % period >= schedule->wait + schedule->warmup;
}

static bool is_asked_for(enum sp_phase phase, uint64_t step)
{
    SP_VEC_EACH (range, &run.settings.ranges) {
        if ((range->phases & 1U << phase) && step >= range->first && step < range->end)
            return true;
    }
    return sp_has_schedule(&run.settings) && phase != SP_PHASE_EVAL &&
           is_scheduled(&run.settings.schedule, step);
}

static void begin_step(void *context, enum sp_phase phase, uint64_t step,
                       const struct sp_moment *at)
{
    (void)context;
    REQUIRE(run.settings.markers.phases & 1U << phase);
    REQUIRE(step == (phase == SP_PHASE_EVAL ? 1 : run.settings.first) + run.steps[phase]++);
    REQUIRE(at->ns >= run.step_start.ns && at->ns <= run.now.ns);
    REQUIRE(at->launch >= run.step_start.launch && at->launch <= run.now.launch);
    run.step_start = *at;

    bool is_wanted = is_asked_for(phase, step);
    REQUIRE((sp_step_use(&run.settings, phase, step) >= SP_STEP_KEPT) == is_wanted);
    bool is_kept = sp_plan_step(&run.plan, phase, step, at->ns, true) != 0;
    if (is_kept && run.plan.keeping == &run.plan.demand.entry) {
        REQUIRE(!run.demand.timed && run.demanded_steps < run.demand.steps);
        REQUIRE(phase == run.demand.phase && step == run.demand.first + run.demanded_steps++);
        /* A configured step is free only once its range is over. */
        REQUIRE(!is_wanted || run.was_cut || run.counter.automatic);
        return;
    }
    REQUIRE(!is_kept || !sp_plan_is_timing(&run.plan));
    /* Under `auto`, a range serves only the first of the loops that reaches it. */
    bool may_be_served =
        run.counter.automatic && run.steps[SP_PHASE_LOOP] > 0 && run.steps[SP_PHASE_TRAIN] > 0;
    REQUIRE(is_kept == is_wanted || (is_wanted && (run.was_cut || may_be_served)));
}

static void exit_step(enum sp_phase phase, const struct sp_moment *at)
{
    sp_plan_exit(&run.plan, phase, at->ns);
}

static void recount(void *context, const char *why)
{
    (void)context;
    REQUIRE(run.counter.automatic && why && *why);
    memset(run.steps, 0, sizeof run.steps);
    run.step_start = (struct sp_moment){0};
    sp_plan_rearm(&run.plan);
}

static void end_window(const struct sp_plan_entry *entry, enum sp_plan_end why, uint64_t ns)
{
    REQUIRE(ns <= run.now.ns && entry->missed == 0);
    if (entry == &run.plan.demand.entry && run.demand.timed)
        return;
    REQUIRE(entry->window == 0 ||
            (entry->last >= entry->range.first && entry->last < entry->range.end));
    run.was_cut |= why == SP_END_TIME_CAP;
}

static void end_demand(const struct sp_plan *plan, enum sp_plan_end why)
{
    REQUIRE(run.demand.steps > 0 && !sp_plan_has_demand(plan));
    REQUIRE(why != SP_END_REACHED || run.demand.timed || run.demanded_steps == run.demand.steps);
    run.demand = (struct sp_demand){0};
}

/* `how` has how far ahead it is, or 0 for the next steps; their number; a limit; and the clock. */
static void demand(enum sp_phase phase, uint8_t how)
{
    uint64_t next = sp_counter_first_step(&run.counter, phase) + run.steps[phase];
    struct sp_demand wish = {
        .timed = how >> 6 == 3,
        .phase = phase,
        .first = how & 7 ? next + (how & 7) - 1 : 0,
        .steps = how >> 6 == 3 ? 1 : 1 + (how >> 3 & 7),
        .limit_ns = how >> 7 ? 200 * SP_US : 0,
    };
    size_t entries = run.plan.entries.count;
    struct sp_verdict verdict = sp_plan_demand(&run.plan, &run.counter, &wish);
    REQUIRE(run.plan.entries.count == entries);
    REQUIRE(run.demand.steps == 0 || verdict.reply == SP_REPLY_BUSY);
    if (verdict.free_from > 0) {
        REQUIRE(verdict.free_from > wish.first);
        wish.first = verdict.free_from;
        verdict = sp_plan_demand(&run.plan, &run.counter, &wish);
        REQUIRE(verdict.reply == SP_REPLY_ACCEPTED);
    }
    if (verdict.reply != SP_REPLY_ACCEPTED)
        return;
    run.demand = run.plan.demand.asked;
    run.demanded_steps = 0;
    REQUIRE(wish.first == 0 || run.demand.first == wish.first);
    if (wish.timed)
        REQUIRE(!run.plan.keeping && sp_plan_begin_timed(&run.plan, run.now.ns) > 0);
    else
        REQUIRE(run.demand.first >= next);
}

static void feed(struct sp_signal signal)
{
    if (run.count == MOST_SIGNALS)
        return;
    run.now.ns += 20 * SP_US;
    signal.at = run.now;
    run.now.launch += sp_signal_is_launch(&signal);
    run.signals[run.count++] = signal;
    sp_counter_feed(&run.counter, &signal, 1);
    sp_plan_check_demand(&run.plan, &run.counter, run.now.ns);
    REQUIRE(sp_plan_need(&run.plan, &run.counter).turns >= 1);
}

static void repeat(size_t length)
{
    for (size_t i = 0; length <= run.count && i < length * TURNS_PER_REPEAT; i++)
        feed(run.signals[run.count - length]);
}

/* The first byte has a kind of signal, a thread and a phase. The second is a kernel. */
static void take_call(uint8_t what, uint8_t kernel)
{
    struct sp_signal signal = {.kind = what & 0xf, .thread = what >> 7};
    if (signal.kind == DEMAND) {
        if ((what >> 4 & 3) == SP_PHASE_COUNT)
            sp_plan_withdraw(&run.plan, run.now.ns);
        else
            demand(what >> 4 & 3, kernel);
        return;
    }
    if (signal.kind >= SP_SIGNAL_SITE) {
        repeat(kernel);
        return;
    }
    unsigned phase_bit = 1U << (what >> 4 & 3) & run.settings.markers.phases;
    if (signal.kind == SP_SIGNAL_KERNEL)
        signal.traits = kernel & ~SP_TRAIT_MARKED;
    if (sp_signal_is_launch(&signal))
        signal.id = 1 + (kernel << 3 | (what >> 4 & 7));
    if (!run.counter.automatic)
        signal.id = sp_id_with_match(signal.id, phase_bit);
    feed(signal);
}

static void play(struct fuzz_input *program)
{
    REQUIRE(sp_counter_init(&run.counter, &run.settings,
                            &(struct sp_turn_sink){NULL, begin_step, recount}));
    run.counter.on_exit = exit_step;
    REQUIRE(sp_plan_init(&run.plan, &run.settings, end_window));
    run.plan.on_demand_end = end_demand;
    while (program->size > 0) {
        uint64_t call = fuzz_number(program, 2);
        take_call((uint8_t)call, (uint8_t)(call >> 8));
    }
    sp_counter_finish(&run.counter);
    sp_plan_finish(&run.plan, run.now.ns);
    SP_VEC_EACH (entry, &run.plan.entries)
        REQUIRE(entry->state != SP_RANGE_OPEN);
    REQUIRE(run.demand.steps == 0);
    sp_plan_free(&run.plan);
    sp_counter_free(&run.counter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    run = (struct run){.now.ns = SP_SECOND};
    sp_settings_read(&run.settings, fuzz_environment(&input, SP_SETTING_PREFIX));
    if (run.settings.armed)
        play(&input);
    sp_settings_free(&run.settings);
    fuzz_free_strings();
    return 0;
}
