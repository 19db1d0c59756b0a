/* Which demands the plan takes, and those of its changes to them that no step brings about. */
#include "steps/plan.h"

#include "steps/selection.h"

/* The end of a configured window still to come that shares a step with `wanted`, or 0. */
static uint64_t end_of_clash(const struct sp_plan *plan, const struct sp_range *wanted)
{
    SP_VEC_EACH (entry, &plan->entries) {
        struct sp_range window;
        if (entry->state != SP_RANGE_DONE && (entry->range.phases & wanted->phases) &&
            sp_request_window(plan->settings, entry->request, wanted->first, &window) &&
            window.first < wanted->end)
            return window.end;
    }
    return 0;
}

/* The first step from `first` on that leaves room for the demand, or 0. */
static uint64_t first_free_step(const struct sp_plan *plan, const struct sp_demand *demand,
                                uint64_t first)
{
    /* A range clashes only once, and a schedule's gaps are all alike. */
    for (size_t tries = 0; tries <= plan->entries.count && first != SP_OPEN_END; tries++) {
        uint64_t end = end_of_clash(
            plan, &(struct sp_range){1U << demand->phase, first, first + demand->steps});
        if (end == 0)
            return first;
        first = end;
    }
    return 0;
}

static struct sp_verdict judge_steps(const struct sp_plan *plan, const struct sp_counter *counter,
                                     struct sp_demand *demand)
{
    if (!(plan->settings->markers.phases & 1U << demand->phase))
        return (struct sp_verdict){SP_REPLY_REFUSED, "its marker does not count that phase", 0};
    uint64_t earliest = sp_counter_earliest_window(counter, demand->phase);
    uint64_t free_from = first_free_step(plan, demand, SP_MAX(demand->first, earliest));
    if (free_from == 0)
        return (struct sp_verdict){
            SP_REPLY_REFUSED, "PROFILE_STEP_RANGE or SCHEDULE leaves no room for so many steps", 0};
    if (demand->first == 0)
        demand->first = free_from;
    if (demand->first < earliest)
        return (struct sp_verdict){SP_REPLY_LATE, "it was too late to warm up for those steps",
                                   free_from};
    if (demand->first < free_from)
        return (struct sp_verdict){
            SP_REPLY_OVERLAPS, "PROFILE_STEP_RANGE or SCHEDULE has some of those steps", free_from};
    return (struct sp_verdict){.reply = SP_REPLY_ACCEPTED};
}

struct sp_verdict sp_plan_demand(struct sp_plan *plan, const struct sp_counter *counter,
                                 const struct sp_demand *demand)
{
    if (sp_plan_has_demand(plan))
        return (struct sp_verdict){SP_REPLY_BUSY, "another capture is under way", 0};
    if (plan->congested)
        return (struct sp_verdict){SP_REPLY_BUSY, "earlier windows are still being written", 0};
    if (demand->timed && sp_plan_configured_need(plan, counter).collect)
        return (struct sp_verdict){
            SP_REPLY_BUSY, "a window of PROFILE_STEP_RANGE or SCHEDULE is being collected", 0};
    struct sp_demand asked = *demand;
    struct sp_verdict verdict = {.reply = SP_REPLY_ACCEPTED};
    if (!asked.timed)
        verdict = judge_steps(plan, counter, &asked);
    if (verdict.reply != SP_REPLY_ACCEPTED)
        return verdict;
    struct sp_range range = {1U << asked.phase, asked.first, asked.first + asked.steps};
    sp_narrow_window(plan->settings, asked.first, &range);
    plan->demand = (struct sp_plan_demand){.asked = asked, .entry.range = range};
    return verdict;
}

void sp_plan_withdraw(struct sp_plan *plan, uint64_t now)
{
    sp_plan_end_demand(plan, SP_END_WITHDRAWN, now);
}

void sp_plan_check_demand(struct sp_plan *plan, const struct sp_counter *counter, uint64_t now)
{
    const struct sp_plan_demand *demand = &plan->demand;
    if (demand->deadline && now > demand->deadline) {
        bool is_capped = demand->asked.limit_ns > plan->settings->max_ns;
        enum sp_plan_end timed_end = is_capped ? SP_END_TIME_CAP : SP_END_REACHED;
        sp_plan_end_demand(plan, demand->asked.timed ? timed_end : SP_END_LIMIT, demand->deadline);
    }
    if (sp_plan_is_timing(plan) && sp_plan_configured_need(plan, counter).collect)
        sp_plan_end_demand(plan, SP_END_DISPLACED, now);
}

uint32_t sp_plan_begin_timed(struct sp_plan *plan, uint64_t now)
{
    struct sp_plan_demand *demand = &plan->demand;
    demand->deadline = now + SP_MIN(demand->asked.limit_ns, plan->settings->max_ns);
    demand->entry.state = SP_RANGE_OPEN;
    demand->entry.window = ++plan->windows;
    return demand->entry.window;
}
