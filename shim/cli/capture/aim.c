#include "cli/capture/aim.h"

#include "base/clock.h"
#include "cli/report/phrases.h"
#include "settings/values.h"

/* For a step's line to reach us, and the request to reach the process, a few times over. */
#define FIRST_MARGIN SP_SECOND
/* After the last that has ended: the one that is running, a warm-up, and then the first. */
#define LEAST_LEAD 3
/* --seconds is turned into steps only if the pace is known, and the steps fit. */
#define FEWEST_KNOWN_STEPS 3
#define FEWEST_FITTING_STEPS 2
#define LONGEST_FORECAST (UINT64_C(1000000) * SP_SECOND)

static bool is_asked_in(const struct sp_party_member *member, const char *role)
{
    return !member->excuse && strcmp(member->role, role) == 0;
}

/* Evaluation comes and goes, so the next steps of training are the ones to expect. */
static enum sp_phase phase_for(const struct sp_party *party, const char *role,
                               const struct sp_wish *wish)
{
    static const enum sp_phase preferred[] = {SP_PHASE_TRAIN, SP_PHASE_LOOP, SP_PHASE_EVAL};
    for (size_t i = 0; i < SP_COUNT(preferred) && wish->phase == SP_PHASE_COUNT; i++) {
        SP_VEC_EACH (member, &party->members) {
            if (is_asked_in(member, role) && member->ledger->process.phases[preferred[i]].last_step)
                return preferred[i];
        }
    }
    return wish->phase == SP_PHASE_COUNT ? SP_PHASE_LOOP : wish->phase;
}

bool sp_aim_knows_steps(const struct sp_party *party, const struct sp_party_member *member,
                        const struct sp_wish *wish)
{
    return member->ledger->process.phases[phase_for(party, member->role, wish)].last_step > 0;
}

struct pace {
    uint64_t step_ns, longest_ns;
};

/* A mean, as a host that runs ahead has many short steps. The longest may hold set-up. */
static struct pace pace_of(const struct sp_live_phase *phase)
{
    uint64_t total = 0;
    uint64_t longest = 0;
    for (size_t age = 0; age < phase->count; age++) {
        total += sp_live_step(phase, age)->dur_ns;
        longest = SP_MAX(longest, sp_live_step(phase, age)->dur_ns);
    }
    uint64_t mean = phase->count > 1 ? (total - longest) / (phase->count - 1) : total;
    return (struct pace){phase->count ? SP_MAX(mean, SP_US) : SP_SECOND, longest};
}

static uint64_t last_step_of(const struct sp_party_member *member, enum sp_phase phase)
{
    return SP_MIN(member->ledger->process.phases[phase].last_step, SP_LARGEST_STEP);
}

/* How many steps take `ns`, or 0 if some process is not stepping steadily. */
static uint64_t steps_in(const struct sp_party *party, const char *role, enum sp_phase phase,
                         uint64_t ns)
{
    uint64_t slowest = 1;
    SP_VEC_EACH (member, &party->members) {
        if (!is_asked_in(member, role))
            continue;
        const struct sp_live_process *process = &member->ledger->process;
        struct pace pace = pace_of(&process->phases[phase]);
        if (process->phase != phase || process->phases[phase].count < FEWEST_KNOWN_STEPS ||
            pace.step_ns > ns / FEWEST_FITTING_STEPS ||
            sp_live_stepless_ns(member->ledger) > pace.longest_ns + 2 * SP_SECOND)
            return 0;
        slowest = SP_MAX(slowest, pace.step_ns);
    }
    return ns / slowest;
}

static uint64_t first_step_for(const struct sp_party *party, const char *role, enum sp_phase phase,
                               unsigned tries)
{
    uint64_t first = 0;
    uint64_t soonest = 0; /* with little margin */
    uint64_t gap = 0;     /* between configured windows */
    SP_VEC_EACH (member, &party->members) {
        if (!is_asked_in(member, role))
            continue;
        const struct sp_party_answer *answer = &member->answer;
        uint64_t step_ns = pace_of(&member->ledger->process.phases[phase]).step_ns;
        uint64_t earliest = last_step_of(member, phase) + LEAST_LEAD;
        soonest = SP_MAX(soonest, earliest + FIRST_MARGIN / 2 / step_ns);
        if (answer->reply == SP_REPLY_LATE)
            earliest = SP_MAX(earliest, answer->free_from);
        else if (answer->reply == SP_REPLY_OVERLAPS)
            gap = SP_MAX(gap, answer->free_from);
        first = SP_MAX(first, earliest + (FIRST_MARGIN << tries) / step_ns);
    }
    return SP_MIN(gap >= soonest ? gap : first, SP_LARGEST_STEP);
}

static struct sp_demand demand_for(const struct sp_party *party, const char *role,
                                   const struct sp_wish *wish, const struct sp_aim_try *try)
{
    struct sp_demand demand = {.phase = phase_for(party, role, wish), .steps = wish->steps};
    if (wish->ns > 0 && !try->by_clock) {
        demand.steps = steps_in(party, role, demand.phase, wish->ns);
        /* Profiling slows the steps a little, and all ranks should still end with the same one. */
        demand.limit_ns = SP_MIN(wish->ns + wish->ns / 2, SP_LONGEST_LIMIT_MS * SP_MS);
    }
    if (demand.steps == 0)
        return (struct sp_demand){
            .timed = true, .first = try->timed_number, .steps = 1, .limit_ns = wish->ns};
    demand.first = first_step_for(party, role, demand.phase, try->number);
    return demand;
}

static uint64_t time_until(const struct sp_party_member *member, uint64_t step)
{
    enum sp_phase phase = member->asked.phase;
    uint64_t step_ns = pace_of(&member->ledger->process.phases[phase]).step_ns;
    uint64_t steps = step - SP_MIN(step, last_step_of(member, phase) + 1);
    return SP_MIN(steps, LONGEST_FORECAST / step_ns) * step_ns;
}

static void assign(struct sp_party *party, const char *role, const struct sp_demand *demand,
                   struct sp_forecast *forecast)
{
    uint64_t begin_ns = demand->timed ? 0 : SP_NEVER;
    SP_VEC_EACH (member, &party->members) {
        if (!is_asked_in(member, role))
            continue;
        member->asked = *demand;
        uint64_t end_ns = demand->limit_ns;
        if (!demand->timed) {
            begin_ns = SP_MIN(begin_ns, time_until(member, demand->first));
            end_ns = time_until(member, demand->first + demand->steps);
        }
        forecast->end_ns = SP_MAX(forecast->end_ns, end_ns);
    }
    forecast->begin_ns = SP_MAX(forecast->begin_ns, begin_ns);
}

static const char *describe(const char *role, const struct sp_demand *demand)
{
    const char *what = sp_format("%s by the clock", sp_duration(demand->limit_ns));
    if (!demand->timed)
        what = sp_format("%s %s", sp_phase_name(demand->phase),
                         sp_steps_phrase(demand->first, demand->first + demand->steps - 1));
    return *role ? sp_format("%s of %s", what, sp_shown(role)) : what;
}

struct sp_forecast sp_aim(struct sp_party *party, const struct sp_wish *wish,
                          const struct sp_aim_try *try, struct sp_text *request)
{
    struct sp_forecast forecast = {0};
    sp_words phrases = {0};
    SP_VEC_EACH (member, &party->members)
        member->asked.steps = 0;
    SP_VEC_EACH (member, &party->members) {
        if (member->excuse || member->asked.steps > 0)
            continue;
        struct sp_demand demand = demand_for(party, member->role, wish, try);
        assign(party, member->role, &demand, &forecast);
        sp_demands_add(request, member->role, &demand);
        sp_words_add(&phrases, describe(member->role, &demand));
    }
    forecast.words = sp_join(&phrases, ", ");
    SP_VEC_FREE(&phrases);
    return forecast;
}
