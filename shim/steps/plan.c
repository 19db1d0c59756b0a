#include "steps/plan.h"

#include "steps/selection.h"

/* Sets the entry's range to its request's first window from `step` on, if there is one. */
static bool aim_at(const struct sp_settings *settings, struct sp_plan_entry *entry, uint64_t step)
{
    struct sp_range window;
    if (!sp_request_window(settings, entry->request, step, &window))
        return false;
    window.phases = entry->range.phases;
    sp_narrow_window(settings, step, &window);
    entry->range = window;
    return true;
}

static struct sp_plan_entry fresh_entry(const struct sp_settings *settings, size_t request,
                                        unsigned phases)
{
    struct sp_plan_entry entry = {.request = request, .range.phases = phases};
    /* A resumed job starts at the window that is due; with none, the first is reported as past. */
    if (phases == 1U << SP_PHASE_EVAL || !aim_at(settings, &entry, settings->first))
        aim_at(settings, &entry, 1);
    return entry;
}

static bool add_entry(struct sp_plan *plan, size_t request, unsigned phases)
{
    return SP_VEC_PUSH(&plan->entries, fresh_entry(plan->settings, request, phases));
}

static bool add_request(struct sp_plan *plan, size_t request)
{
    const struct sp_marker_list *markers = &plan->settings->markers;
    unsigned phases = sp_request_phases(plan->settings, request);
    /* `auto` finds one main loop, but markers can count both `loop` and `train`. */
    if (!sp_markers_are_automatic(markers) && (phases & markers->phases) == SP_UNNAMED_PHASES)
        return add_entry(plan, request, 1U << SP_PHASE_LOOP) &&
               add_entry(plan, request, 1U << SP_PHASE_TRAIN);
    return add_entry(plan, request, phases);
}

bool sp_plan_init(struct sp_plan *plan, const struct sp_settings *settings,
                  void (*on_end)(const struct sp_plan_entry *, enum sp_plan_end, uint64_t))
{
    *plan = (struct sp_plan){.settings = settings, .on_end = on_end};
    plan->demand.entry.state = SP_RANGE_DONE;
    for (size_t request = 0; request < sp_request_count(settings); request++) {
        if (!add_request(plan, request))
            return false;
    }
    return true;
}

void sp_plan_free(struct sp_plan *plan)
{
    SP_VEC_FREE(&plan->entries);
}

static void close_demand(struct sp_plan *plan, enum sp_plan_end why)
{
    plan->demand.entry.state = SP_RANGE_DONE;
    if (plan->on_demand_end)
        plan->on_demand_end(plan, why);
}

void sp_plan_rearm(struct sp_plan *plan)
{
    if (sp_plan_has_demand(plan) && !sp_plan_is_timing(plan))
        close_demand(plan, SP_END_RECOUNT);
    SP_VEC_EACH (entry, &plan->entries)
        *entry = fresh_entry(plan->settings, entry->request, entry->range.phases);
    plan->undone = 0;
    plan->keeping = NULL;
}

/* Moves on to the request's first window from `step` on, if it has one. */
static void move_on(struct sp_plan *plan, struct sp_plan_entry *entry, uint64_t step)
{
    struct sp_plan_entry next = {
        .request = entry->request,
        .windows_ended = entry->windows_ended + 1,
        .followed_loop = entry->followed_loop,
        .follows_miss = entry->window == 0,
        .range.phases = entry->range.phases,
    };
    if (step != SP_OPEN_END && aim_at(plan->settings, &next, step))
        *entry = next;
    else
        entry->state = SP_RANGE_DONE;
    while (!sp_plan_done(plan) && plan->entries.items[plan->undone].state == SP_RANGE_DONE)
        plan->undone++;
}

static void end_demands_window(struct sp_plan *plan, enum sp_plan_end why, uint64_t ns)
{
    struct sp_plan_demand *demand = &plan->demand;
    if (plan->keeping == &demand->entry)
        plan->keeping = NULL;
    demand->missed += demand->entry.missed;
    demand->windows += demand->entry.window != 0;
    if (demand->entry.window != 0)
        plan->on_end(&demand->entry, why, ns);
}

void sp_plan_end_demand(struct sp_plan *plan, enum sp_plan_end why, uint64_t ns)
{
    if (!sp_plan_has_demand(plan))
        return;
    end_demands_window(plan, why, ns);
    close_demand(plan, why);
}

static void end_range(struct sp_plan *plan, struct sp_plan_entry *entry, enum sp_plan_end why,
                      uint64_t ns)
{
    if (entry == &plan->demand.entry) {
        const struct sp_demand *asked = &plan->demand.asked;
        struct sp_range rest = {entry->range.phases, entry->range.end, asked->first + asked->steps};
        if (why != SP_END_REACHED || rest.first >= rest.end) {
            sp_plan_end_demand(plan, why, ns);
            return;
        }
        end_demands_window(plan, why, ns);
        sp_narrow_window(plan->settings, rest.first, &rest);
        *entry = (struct sp_plan_entry){.range = rest, .windows_ended = entry->windows_ended + 1};
        return;
    }
    if (plan->keeping == entry)
        plan->keeping = NULL;
    plan->on_end(entry, why, ns);
    move_on(plan, entry, why == SP_END_EXIT ? SP_OPEN_END : entry->range.end);
}

void sp_plan_check_time(struct sp_plan *plan, uint64_t now)
{
    struct sp_plan_entry *entry = plan->keeping;
    if (!entry)
        return;
    uint64_t limit = plan->step_start + (plan->settings->max_ns - entry->kept_ns);
    if (now > limit)
        end_range(plan, entry, SP_END_TIME_CAP, limit);
}

static void end_step(struct sp_plan *plan, uint64_t ns)
{
    sp_plan_check_time(plan, ns);
    if (plan->keeping)
        plan->keeping->kept_ns += ns - plan->step_start;
    plan->keeping = NULL;
    plan->step_start = ns;
}

static bool is_in_last_step(const struct sp_plan_entry *entry)
{
    return entry->last + 1 == entry->range.end;
}

static void take_step(struct sp_plan *plan, struct sp_plan_entry *entry, bool collecting)
{
    if (entry->state == SP_RANGE_WAITING)
        entry->skipped = plan->congested && entry->windows_ended > 0;
    entry->state = SP_RANGE_OPEN;
    entry->followed_loop = entry->followed_loop || entry->phase == SP_PHASE_LOOP;
    if (!collecting || entry->skipped) {
        entry->missed++;
        return;
    }
    if (entry->window == 0)
        entry->window = ++plan->windows;
    plan->keeping = entry;
}

static bool applies(const struct sp_plan_entry *entry, enum sp_phase phase)
{
    if (entry->state == SP_RANGE_WAITING)
        return entry->range.phases & 1U << phase;
    return entry->state == SP_RANGE_OPEN && entry->phase == phase;
}

static void offer_step_to_demand(struct sp_plan *plan, enum sp_phase phase, uint64_t step,
                                 uint64_t ns, bool collecting)
{
    struct sp_plan_demand *demand = &plan->demand;
    struct sp_plan_entry *entry = &demand->entry;
    if (demand->asked.timed) {
        if (plan->keeping)
            sp_plan_end_demand(plan, SP_END_DISPLACED, ns);
        return;
    }
    if (entry->state == SP_RANGE_OPEN && is_in_last_step(entry))
        end_range(plan, entry, SP_END_REACHED, ns);
    if (!applies(entry, phase) || step < entry->range.first)
        return;
    if (demand->deadline == 0 && demand->asked.limit_ns > 0)
        demand->deadline = ns + demand->asked.limit_ns;
    entry->phase = phase;
    entry->last = step;
    take_step(plan, entry, collecting);
}

uint32_t sp_plan_step(struct sp_plan *plan, enum sp_phase phase, uint64_t step, uint64_t ns,
                      bool collecting)
{
    if (plan->demand.deadline && ns > plan->demand.deadline && !plan->demand.asked.timed)
        sp_plan_end_demand(plan, SP_END_LIMIT, plan->demand.deadline);
    end_step(plan, ns);
    for (size_t i = plan->undone; i < plan->entries.count; i++) {
        struct sp_plan_entry *entry = &plan->entries.items[i];
        if (entry->state == SP_RANGE_OPEN && is_in_last_step(entry))
            end_range(plan, entry, SP_END_REACHED, ns);
        if (applies(entry, phase) && step >= entry->range.end) {
            plan->on_end(entry, SP_END_REACHED, ns); /* it lay before the run's first step */
            move_on(plan, entry, step);
        }
        if (applies(entry, phase) && step >= entry->range.first) {
            entry->phase = phase;
            entry->last = step;
            take_step(plan, entry, collecting);
        }
    }
    offer_step_to_demand(plan, phase, step, ns, collecting);
    return plan->keeping ? plan->keeping->window : 0;
}

void sp_plan_exit(struct sp_plan *plan, enum sp_phase phase, uint64_t ns)
{
    end_step(plan, ns);
    for (size_t i = plan->undone; i < plan->entries.count; i++) {
        struct sp_plan_entry *entry = &plan->entries.items[i];
        if (entry->state == SP_RANGE_OPEN && entry->phase == phase)
            end_range(plan, entry, SP_END_REACHED, ns);
    }
    struct sp_plan_entry *demanded = &plan->demand.entry;
    if (demanded->state == SP_RANGE_OPEN && demanded->phase == phase && !plan->demand.asked.timed)
        end_range(plan, demanded, SP_END_REACHED, ns);
}

void sp_plan_cut(struct sp_plan *plan, uint32_t window, uint64_t now)
{
    SP_VEC_EACH (entry, &plan->entries) {
        if (entry->state == SP_RANGE_OPEN && entry->window == window)
            end_range(plan, entry, SP_END_SIZE_CAP, now);
    }
    if (plan->demand.entry.window == window)
        sp_plan_end_demand(plan, SP_END_SIZE_CAP, now);
}

void sp_plan_relieve(struct sp_plan *plan, uint64_t now)
{
    if (plan->keeping)
        end_range(plan, plan->keeping, SP_END_BACKLOG, now);
}

void sp_plan_finish(struct sp_plan *plan, uint64_t now)
{
    end_step(plan, now);
    SP_VEC_EACH (entry, &plan->entries) {
        bool whole = is_in_last_step(entry) || entry->range.end == SP_OPEN_END;
        if (entry->state == SP_RANGE_OPEN)
            end_range(plan, entry, whole ? SP_END_REACHED : SP_END_EXIT, now);
    }
    struct sp_plan_entry *demanded = &plan->demand.entry;
    if (demanded->state == SP_RANGE_OPEN && is_in_last_step(demanded))
        end_range(plan, demanded, SP_END_REACHED, now);
    sp_plan_end_demand(plan, SP_END_EXIT, now);
}

static uint64_t turns_until_warmup(const struct sp_plan *plan, const struct sp_range *range,
                                   unsigned phases, const struct sp_counter *counter)
{
    uint64_t fewest = UINT64_MAX;
    for (enum sp_phase phase = 0; phase < SP_PHASE_COUNT; phase++) {
        if ((phases & plan->settings->markers.phases & 1U << phase) &&
            range->end > sp_counter_first_step(counter, phase)) {
            uint64_t turns = sp_counter_turns_until_warmup(counter, phase, range->first);
            fewest = SP_MIN(fewest, turns);
        }
    }
    return fewest;
}

/* A forward-only loop turns out to be evaluation if training follows, which then gets the range. */
static bool may_arm_again(const struct sp_plan_entry *entry, const struct sp_counter *counter)
{
    return counter->automatic && entry->followed_loop &&
           (entry->range.phases & 1U << SP_PHASE_TRAIN);
}

static void add_need(struct sp_plan_need *need, uint64_t turns)
{
    if (turns == 0)
        need->collect = true;
    else
        need->turns = SP_MIN(need->turns, turns);
}

static void add_entrys_need(struct sp_plan_need *need, const struct sp_plan *plan,
                            const struct sp_plan_entry *entry, const struct sp_counter *counter)
{
    const struct sp_range *range = &entry->range;
    if (entry->state == SP_RANGE_OPEN) {
        need->collect = true;
        add_need(need, range->end - entry->last);
    } else if (entry->state == SP_RANGE_WAITING) {
        add_need(need, turns_until_warmup(plan, range, range->phases, counter));
    }
}

struct sp_plan_need sp_plan_configured_need(const struct sp_plan *plan,
                                            const struct sp_counter *counter)
{
    struct sp_plan_need need = {.turns = UINT64_MAX};
    for (size_t i = counter->automatic ? 0 : plan->undone; i < plan->entries.count; i++) {
        const struct sp_plan_entry *entry = &plan->entries.items[i];
        const struct sp_range *range = &entry->range;
        add_entrys_need(&need, plan, entry, counter);
        if (may_arm_again(entry, counter)) {
            struct sp_range first =
                fresh_entry(plan->settings, entry->request, range->phases).range;
            need.provisional = true;
            add_need(&need, turns_until_warmup(plan, &first, 1U << SP_PHASE_TRAIN, counter));
        }
    }
    return need;
}

struct sp_plan_need sp_plan_need(const struct sp_plan *plan, const struct sp_counter *counter)
{
    struct sp_plan_need need = sp_plan_configured_need(plan, counter);
    if (sp_plan_is_timing(plan))
        need.collect = true;
    else
        add_entrys_need(&need, plan, &plan->demand.entry, counter);
    return need;
}
