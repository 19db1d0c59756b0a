#include "window/stepper.h"

#include "trace/inbox.h"
#include "trace/json.h"
#include "trace/ledger.h"
#include "window/control.h"
#include "window/cost.h"
#include "window/coverage.h"
#include "window/explain.h"
#include "window/lifecycle.h"
#include "window/router.h"
#include "window/state.h"

#include <pthread.h>
#include <signal.h>

/* Without WATCH: step lines after the last window, and the wait for a count that could change. */
#define TRAILING_LINES 8
#define PATIENCE_STEPS 10000
/* Further off than this, several full rings could not reach a window, and no hook need wait. */
#define NEAR_TURNS (UINT64_C(4) * SP_RING_ENTRIES)
/* Each holds memory and a descriptor, and an endless schedule can outrun any disk. */
#define MOST_UNWRITTEN_WINDOWS 128

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sp_counter counter;
static struct sp_plan plan;
static bool finished, explained, recounted, provisional;
static atomic_bool window_is_near = true;

static struct {
    bool running;
    uint32_t window; /* that keeps it, or 0; a discrete step's lets go at its exit */
    bool was_kept;
    enum sp_phase phase;
    uint64_t number;
    struct sp_moment start;
} step;
static uint64_t steps[SP_PHASE_COUNT];
static uint64_t trailing_steps;
static struct sp_cost cost;

static struct {
    bool on, wanted;
    uint64_t first_began;  /* the start of the first collection, or 0 */
    uint64_t usable_from;  /* earlier records were never collected, or have been handed on */
    uint64_t needed_until; /* the end of the last window */
    uint64_t settled;
} collection;

/* With an outside tool there is no collection; the gate is told what to aim for. */
static struct sp_edges edges;
static bool gate_is_busy;

/* The start of the call whose hook is draining now: it has yet to reach the driver. */
static uint64_t waiting_call_ns = SP_NEVER;
static uint64_t last_signal_ns;

static void notify(struct sp_notice notice)
{
    if (sp_is_gating(&sp_config))
        sp_coverage_notice(&notice);
    else
        sp_inbox_notify(&notice);
}

static void notify_launches(const struct sp_moment *at)
{
    if (step.window)
        notify((struct sp_notice){.kind = SP_NOTICE_LAUNCHES,
                                  .window = step.window,
                                  .number = at->launch - SP_MIN(at->launch, step.start.launch),
                                  .ns = at->ns});
}

static void measure_step(uint64_t ns)
{
    uint64_t idle_since = sp_control_idle_since();
    bool before = collection.first_began == 0 || step.start.ns + ns <= collection.first_began;
    if (step.was_kept)
        sp_cost_add(&cost, SP_COST_DURING, ns);
    else if (before && steps[step.phase] > 1) /* the first step includes set-up */
        sp_cost_add(&cost, SP_COST_BEFORE, ns);
    else if (!before && sp_plan_done(&plan) && step.start.ns >= idle_since &&
             cost.count[SP_COST_AFTER] < SP_COST_SAMPLES)
        sp_cost_add(&cost, SP_COST_AFTER, ns);
}

static void end_step(const struct sp_moment *at)
{
    if (!step.running)
        return;
    step.running = false;
    struct sp_ledger_step line = {
        .phase = step.phase,
        .step = step.number,
        .first_launch = step.start.launch,
        .launches = at->launch - SP_MIN(at->launch, step.start.launch),
        .start_ns = step.start.ns,
        .dur_ns = at->ns - SP_MIN(at->ns, step.start.ns),
        .sync_ns = at->sync_ns - step.start.sync_ns,
    };
    notify_launches(at);
    if (step.phase != SP_PHASE_EVAL || step.was_kept)
        measure_step(line.dur_ns);
    trailing_steps += sp_plan_done(&plan);
    if (sp_config.watch || trailing_steps <= TRAILING_LINES)
        sp_ledger_step(&line);
}

static void on_range_end(const struct sp_plan_entry *entry, enum sp_plan_end why, uint64_t ns)
{
    if (entry->window == 0) {
        sp_explain_miss(&sp_config, entry, recounted);
        return;
    }
    collection.needed_until = SP_MAX(collection.needed_until, ns);
    notify((struct sp_notice){.kind = SP_NOTICE_WINDOW_END,
                              .window = entry->window,
                              .ns = ns,
                              .reason = sp_explain_end(entry, why)});
}

static void begin_collection(uint64_t since)
{
    collection.on = true;
    collection.usable_from = since;
    collection.needed_until = 0;
    if (collection.first_began == 0)
        collection.first_began = since;
    sp_control_begin();
}

static uint32_t collect_step(enum sp_phase phase, uint64_t number, const struct sp_moment *at)
{
    bool in_time = at->ns >= (collection.on ? collection.usable_from : waiting_call_ns);
    plan.congested = (int32_t)(plan.windows - sp_router_windows_over()) >= MOST_UNWRITTEN_WINDOWS;
    if (sp_inbox_is_choked())
        sp_plan_relieve(&plan, at->ns);
    uint32_t window = sp_plan_step(&plan, phase, number, at->ns, in_time);
    if (window && !collection.on)
        begin_collection(waiting_call_ns);
    return window;
}

/* How much of the step the tool got is counted at its end, launch by launch. */
static uint32_t gate_step(enum sp_phase phase, uint64_t number, const struct sp_moment *at)
{
    sp_edges_step(&edges, phase, number, at->launch);
    return sp_plan_step(&plan, phase, number, at->ns, true);
}

static void on_step(void *context, enum sp_phase phase, uint64_t number, const struct sp_moment *at)
{
    (void)context;
    end_step(at);
    uint32_t window = (sp_is_gating(&sp_config) ? gate_step : collect_step)(phase, number, at);
    if (window || step.window)
        notify((struct sp_notice){.kind = SP_NOTICE_STEP,
                                  .window = window,
                                  .phase = phase,
                                  .number = number,
                                  .launch = at->launch,
                                  .ns = at->ns});
    step.running = true;
    step.window = window;
    step.was_kept = window != 0;
    step.phase = phase;
    step.number = number;
    step.start = *at;
    steps[phase]++;
}

static void on_exit_from_step(enum sp_phase phase, const struct sp_moment *at)
{
    notify_launches(at);
    step.window = 0;
    sp_plan_exit(&plan, phase, SP_MAX(at->ns, step.start.ns));
}

static void on_recount(void *context, const char *why)
{
    (void)context;
    for (enum sp_phase phase = 0; phase < SP_PHASE_COUNT; phase++) {
        if (steps[phase] > 0)
            sp_ledger_recount(phase, why);
        steps[phase] = 0;
    }
    /* Until a range has begun, the user has nothing that the old count could have spoilt. */
    sp_log(explained ? SP_LOG_INFO : SP_LOG_DEBUG, "the step count was revised: %s", why);
    recounted = recounted || explained;
    explained = step.running = false;
    step.window = 0;
    trailing_steps = 0;
    cost = (struct sp_cost){0};
    sp_plan_rearm(&plan);
    sp_edges_recount(&edges);
    if (collection.on) {
        collection.usable_from = SP_MAX(collection.usable_from, collection.settled);
        collection.needed_until = 0;
    }
    if (collection.on || sp_is_gating(&sp_config))
        notify((struct sp_notice){.kind = SP_NOTICE_RECOUNT});
}

bool sp_stepper_start(void)
{
    struct sp_turn_sink sink = {NULL, on_step, on_recount};
    if (!sp_counter_init(&counter, &sp_config, &sink))
        return false;
    counter.on_exit = on_exit_from_step;
    return sp_plan_init(&plan, &sp_config, on_range_end);
}

static void consume(const struct sp_signal *signals, size_t count)
{
    last_signal_ns = signals[count - 1].at.ns;
    if (!finished)
        sp_counter_feed(&counter, signals, count);
}

/* The journal may run ahead of the counter only so far that no warm-up can slip past. */
static void set_budget(uint64_t turns)
{
    turns = SP_MIN(turns, UINT32_MAX);
    /* Steps may shrink, so count on a quarter of their launches; in the last, look 16 times. */
    uint64_t period = counter.outlook.period;
    uint64_t launches = SP_MAX(turns, (turns - 1) * period / 4 + period / 16);
    window_is_near = turns < NEAR_TURNS;
    /* A graph launch, which takes the slow path, can be a whole step. */
    sp_journal_set_budget(launches, turns);
}

static void publish_horizon(uint64_t known_ns)
{
    /*
     * While a recount is likely, records wait, so that the corrected steps still find them. They
     * also wait for the first launch, which fixes the rank that names their file.
     */
    bool can_go = counter.outlook.final && !(sp_state() & SP_FIRST_LAUNCH);
    if (finished)
        collection.settled = known_ns;
    else if (can_go || !collection.wanted)
        collection.settled =
            SP_MAX(collection.settled, SP_MIN(counter.outlook.settled_ns, known_ns));
    sp_inbox_advance(known_ns, collection.settled);
}

static void attend_gate(void)
{
    if (collection.wanted || gate_is_busy)
        sp_state_set(SP_GATING);
    else if (sp_state() & SP_GATING)
        sp_state_clear(SP_GATING);
}

static void act(struct sp_drained drained)
{
    struct sp_plan_need need = {.turns = UINT64_MAX};
    if (!finished) {
        sp_plan_check_time(&plan, drained.known_ns);
        need = sp_plan_need(&plan, &counter);
    }
    bool matters = step.window || collection.needed_until > 0 || plan.entries.count == 0;
    if (!explained && step.number > 0 && matters && sp_lifecycle_is_selected()) {
        explained = true;
        sp_explain_step(&counter);
    }
    collection.wanted = need.collect;
    provisional = need.provisional;
    if (sp_is_gating(&sp_config)) {
        attend_gate();
    } else if (need.collect && !collection.on) {
        uint64_t unseen = SP_MAX(drained.known_ns, last_signal_ns + 1);
        begin_collection(SP_MIN(waiting_call_ns, unseen));
    }
    if (collection.on)
        publish_horizon(drained.known_ns);
    set_budget(need.turns);
}

static void note_and_count(struct sp_ring *ring, struct sp_label label, uint64_t ns,
                           uint64_t sync_ns)
{
    /* Locked before the append, so that no other drain finds the step that this call begins. */
    bool must = window_is_near || sp_ring_is_last_chance(ring);
    bool locked = (must ? pthread_mutex_lock(&lock) : pthread_mutex_trylock(&lock)) == 0;
    sp_ring_append(ring, label, ns, sync_ns);
    if (!locked)
        return;
    waiting_call_ns = ns;
    act(sp_journal_drain(consume));
    waiting_call_ns = SP_NEVER;
    pthread_mutex_unlock(&lock);
}

void sp_stepper_note(struct sp_ring *ring, struct sp_label label, uint64_t ns, uint64_t sync_ns)
{
    if (!sp_ring_is_due(ring)) {
        sp_ring_append(ring, label, ns, sync_ns);
    } else if (sp_state() & SP_RECORDING) {
        /* A handler that exits under the lock would cost the window, so signals wait a moment. */
        sigset_t all;
        sigset_t previous;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, &previous);
        note_and_count(ring, label, ns, sync_ns);
        pthread_sigmask(SIG_SETMASK, &previous, NULL);
    } else {
        note_and_count(ring, label, ns, sync_ns);
    }
}

void sp_stepper_update(void)
{
    pthread_mutex_lock(&lock);
    act(sp_journal_drain(consume));
    pthread_mutex_unlock(&lock);
}

static uint64_t needed_until(void)
{
    return collection.wanted ? SP_NEVER : collection.needed_until;
}

uint64_t sp_stepper_needed_until(void)
{
    pthread_mutex_lock(&lock);
    act(sp_journal_drain(consume));
    uint64_t until = needed_until();
    pthread_mutex_unlock(&lock);
    return until;
}

uint64_t sp_stepper_end_collection(uint64_t until)
{
    pthread_mutex_lock(&lock);
    uint64_t now = 0;
    if (until == needed_until()) {
        collection.on = false;
        sp_state_clear(SP_RECORDING);
        now = sp_now();
    }
    pthread_mutex_unlock(&lock);
    return now;
}

struct sp_aim sp_stepper_aim(bool is_launch, uint64_t *launches)
{
    pthread_mutex_lock(&lock);
    struct sp_drained drained = sp_journal_drain(consume);
    act(drained);
    *launches = drained.now.launch - is_launch;
    sp_coverage_passed(drained.now.launch);
    struct sp_aim aim = {0};
    if (!finished)
        aim = sp_edges_aim(&edges, &plan, &counter, *launches);
    pthread_mutex_unlock(&lock);
    return aim;
}

void sp_stepper_gate_moved(uint64_t launch, bool covering, bool busy)
{
    pthread_mutex_lock(&lock);
    if (covering && collection.first_began == 0)
        collection.first_began = sp_now();
    sp_coverage_switched(launch, covering);
    gate_is_busy = busy;
    attend_gate();
    pthread_mutex_unlock(&lock);
}

void sp_stepper_cut(uint32_t window)
{
    pthread_mutex_lock(&lock);
    sp_plan_cut(&plan, window, sp_now());
    pthread_mutex_unlock(&lock);
}

bool sp_stepper_ranges_done(void)
{
    pthread_mutex_lock(&lock);
    bool done = sp_plan_done(&plan) && !finished;
    pthread_mutex_unlock(&lock);
    return done;
}

bool sp_stepper_is_spent(void)
{
    pthread_mutex_lock(&lock);
    bool spent = !sp_config.watch && sp_plan_done(&plan) && !collection.on && !gate_is_busy &&
                 cost.count[SP_COST_AFTER] >= SP_COST_SAMPLES &&
                 ((counter.outlook.final && !provisional) || trailing_steps > PATIENCE_STEPS);
    pthread_mutex_unlock(&lock);
    return spent;
}

void sp_stepper_finish(uint64_t exit_ns)
{
    pthread_mutex_lock(&lock);
    struct sp_drained drained = sp_journal_drain(consume);
    if (exit_ns && !finished) {
        sp_counter_finish(&counter);
        drained.now.ns = SP_MAX(exit_ns, last_signal_ns + 1);
        end_step(&drained.now);
        sp_plan_finish(&plan, drained.now.ns);
        sp_explain_unreached(&plan, &counter, steps, drained.now.launch);
    }
    finished = true;
    act(drained);
    pthread_mutex_unlock(&lock);
}

void sp_stepper_abandon(void)
{
    pthread_mutex_lock(&lock);
    finished = explained = true;
    collection.needed_until = 0;
    notify((struct sp_notice){.kind = SP_NOTICE_RECOUNT});
    act(sp_journal_drain(consume));
    pthread_mutex_unlock(&lock);
}

void sp_stepper_sign_off(const char *why)
{
    pthread_mutex_lock(&lock);
    sp_cost_report(&cost, sp_control_left_cupti_attached());
    struct sp_text members = {0};
    sp_json_number(&members, "steps",
                   steps[SP_PHASE_LOOP] + steps[SP_PHASE_TRAIN] + steps[SP_PHASE_EVAL]);
    sp_json_string(&members, "why", why);
    if (!members.failed)
        sp_ledger_line("end", sp_text_string(&members));
    sp_text_free(&members);
    pthread_mutex_unlock(&lock);
}
