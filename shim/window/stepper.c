#include "window/stepper.h"

#include "trace/inbox.h"
#include "trace/json.h"
#include "trace/ledger.h"
#include "window/collection.h"
#include "window/control.h"
#include "window/coverage.h"
#include "window/explain.h"
#include "window/lifecycle.h"
#include "window/replies.h"
#include "window/router.h"
#include "window/state.h"
#include "window/step_times.h"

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
static bool is_exiting; /* no marker is to come */

static struct sp_collection collection;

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

static struct sp_ended_step step_until(const struct sp_moment *at)
{
    return (struct sp_ended_step){
        .phase = step.phase,
        .number = step.number,
        .start_ns = step.start.ns,
        .dur_ns = at->ns - SP_MIN(at->ns, step.start.ns),
        .sync_ns = at->sync_ns - step.start.sync_ns,
        .launches = at->launch - SP_MIN(at->launch, step.start.launch),
    };
}

static struct sp_step_setting step_setting(bool ends_phase)
{
    return (struct sp_step_setting){
        .is_first = steps[step.phase] <= 1,
        .is_last = ends_phase,
        .ended_by_exit = is_exiting,
        .was_kept = step.was_kept,
        .is_collecting = collection.on,
        .ranges_done = sp_plan_done(&plan),
    };
}

static void end_step(const struct sp_moment *at, bool ends_phase)
{
    if (!step.running)
        return;
    step.running = false;
    struct sp_ended_step ended = step_until(at);
    struct sp_step_setting setting = step_setting(ends_phase);
    notify_launches(at);
    if (!(sp_config.discrete_phases & 1U << step.phase))
        sp_step_times_add_span(&ended, setting);
    sp_step_times_add_whole(&ended, setting);
    trailing_steps += setting.ranges_done;
    if (sp_config.watch || trailing_steps <= TRAILING_LINES)
        sp_ledger_step(&(struct sp_ledger_step){ended.phase, ended.number, step.start.launch,
                                                ended.launches, ended.start_ns, ended.dur_ns,
                                                ended.sync_ns});
}

static void on_range_end(const struct sp_plan_entry *entry, enum sp_plan_end why, uint64_t ns)
{
    if (entry->window == 0) {
        sp_explain_miss(&sp_config, entry, recounted);
        return;
    }
    bool is_demand = entry == &plan.demand.entry;
    if (is_demand && plan.demand.asked.timed)
        collection.timed.ended = ns;
    collection.needed_until = SP_MAX(collection.needed_until, ns);
    notify((struct sp_notice){
        .kind = SP_NOTICE_WINDOW_END,
        .window = entry->window,
        .ns = ns,
        .reason = is_demand ? sp_reply_shortfall(why, entry->missed) : sp_explain_end(entry, why),
        .at_exit = is_exiting,
        .at_cap = why != SP_END_REACHED && why != SP_END_EXIT && why != SP_END_BACKLOG});
}

static void check_congestion(void)
{
    plan.congested = (int32_t)(plan.windows - sp_router_windows_over()) >= MOST_UNWRITTEN_WINDOWS;
}

static uint32_t collect_step(enum sp_phase phase, uint64_t number, const struct sp_moment *at)
{
    bool in_time = at->ns >= (collection.on ? collection.usable_from : waiting_call_ns);
    check_congestion();
    if (sp_inbox_is_choked())
        sp_plan_relieve(&plan, at->ns);
    uint32_t window = sp_plan_step(&plan, phase, number, at->ns, in_time);
    if (window && !collection.on)
        sp_collection_begin(&collection, waiting_call_ns);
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
    end_step(at, phase != step.phase);
    uint32_t window = (sp_is_gating(&sp_config) ? gate_step : collect_step)(phase, number, at);
    bool is_demanded = plan.keeping == &plan.demand.entry;
    if (window || step.window)
        notify((struct sp_notice){.kind = SP_NOTICE_STEP,
                                  .window = window,
                                  .phase = phase,
                                  .number = number,
                                  .launch = at->launch,
                                  .request = is_demanded ? plan.demand.asked.id : 0,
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
    struct sp_ended_step span = step_until(at);
    if (step.running && step.phase == phase)
        sp_step_times_add_span(&span, step_setting(false));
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
    step.number = 0;
    step.window = 0;
    trailing_steps = 0;
    sp_step_times_recount();
    sp_plan_rearm(&plan);
    sp_edges_recount(&edges);
    sp_collection_recount(&collection);
    if (collection.on || sp_is_gating(&sp_config))
        notify((struct sp_notice){.kind = SP_NOTICE_RECOUNT});
}

bool sp_stepper_start(void)
{
    struct sp_turn_sink sink = {NULL, on_step, on_recount};
    if (!sp_counter_init(&counter, &sp_config, &sink))
        return false;
    counter.on_exit = on_exit_from_step;
    bool has_plan = sp_plan_init(&plan, &sp_config, on_range_end);
    plan.on_demand_end = sp_reply_end;
    return has_plan;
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
        /* Not by `known_ns`, which stands still while a call is stalled. */
        sp_plan_check_demand(&plan, &counter, drained.now.ns);
        sp_collection_begin_timed_if_due(&collection, &plan, drained.now.ns);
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
        sp_collection_begin(&collection, SP_MIN(waiting_call_ns, unseen));
    }
    if (collection.on)
        sp_collection_settle(&collection, &plan, finished ? NULL : &counter.outlook,
                             drained.known_ns);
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
    if (covering)
        sp_step_times_note_profiling(sp_now());
    sp_coverage_switched(launch, covering);
    gate_is_busy = busy;
    sp_step_times_note_gate(busy);
    attend_gate();
    pthread_mutex_unlock(&lock);
}

enum sp_reply sp_stepper_demand(const struct sp_demand *demand)
{
    pthread_mutex_lock(&lock);
    /* First, so that no thread runs on to the warm-up under a budget from before the demand. */
    set_budget(1);
    struct sp_drained drained = sp_journal_drain(consume);
    struct sp_verdict verdict = {.reply = SP_REPLY_REFUSED};
    check_congestion();
    if (finished)
        verdict.why = "it has stopped counting";
    else if (sp_is_gating(&sp_config))
        verdict.why = "PROFILE_STEP_TOOL names an outside tool, which takes only RANGE or SCHEDULE";
    else
        verdict = sp_plan_demand(&plan, &counter, demand);
    if (verdict.reply == SP_REPLY_ACCEPTED)
        collection.timed.asked = collection.timed.attaching_until = drained.now.ns;
    sp_reply_verdict(demand->id, &verdict);
    act(drained);
    pthread_mutex_unlock(&lock);
    return verdict.reply;
}

void sp_stepper_withdraw(uint64_t request)
{
    pthread_mutex_lock(&lock);
    struct sp_drained drained = sp_journal_drain(consume);
    if (plan.demand.asked.id == request)
        sp_plan_withdraw(&plan, drained.now.ns);
    act(drained);
    pthread_mutex_unlock(&lock);
}

void sp_stepper_cut(uint32_t window)
{
    pthread_mutex_lock(&lock);
    sp_plan_cut(&plan, window, sp_now());
    pthread_mutex_unlock(&lock);
}

struct sp_usual_steps sp_stepper_usual_steps(enum sp_phase phase)
{
    pthread_mutex_lock(&lock);
    struct sp_usual_steps copy = *sp_step_times_usual(phase);
    pthread_mutex_unlock(&lock);
    return copy;
}

struct sp_whereabouts sp_stepper_whereabouts(void)
{
    pthread_mutex_lock(&lock);
    struct sp_drained drained = sp_journal_drain(consume);
    act(drained);
    struct sp_whereabouts at = {step.phase, step.running ? step.number : 0, step.start.ns,
                                drained.now.launch};
    pthread_mutex_unlock(&lock);
    return at;
}

bool sp_stepper_ranges_done(void)
{
    pthread_mutex_lock(&lock);
    bool done = sp_plan_done(&plan) && !sp_plan_has_demand(&plan) && !finished;
    pthread_mutex_unlock(&lock);
    return done;
}

bool sp_stepper_is_spent(void)
{
    pthread_mutex_lock(&lock);
    bool spent = !sp_config.watch && sp_plan_done(&plan) && !collection.on && !gate_is_busy &&
                 sp_step_times_cost()->count[SP_COST_AFTER] >= SP_COST_SAMPLES &&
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
        is_exiting = true;
        end_step(&drained.now, true);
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
    sp_cost_report(sp_step_times_cost(), sp_control_left_cupti_attached());
    struct sp_text members = {0};
    sp_json_number(&members, "steps",
                   steps[SP_PHASE_LOOP] + steps[SP_PHASE_TRAIN] + steps[SP_PHASE_EVAL]);
    sp_json_string(&members, "why", why);
    sp_ledger_line("end", &members);
    sp_text_free(&members);
    pthread_mutex_unlock(&lock);
}
