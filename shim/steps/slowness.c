#include "steps/slowness.h"

#define FEWEST_STEPS 3

static size_t kept(const struct sp_step_history *history)
{
    return SP_MIN(history->count, SP_REMEMBERED_STEPS);
}

static uint64_t usual_ns(const struct sp_step_history *history)
{
    uint64_t sorted[SP_REMEMBERED_STEPS] = {0};
    for (size_t i = 0; i < kept(history); i++) {
        size_t place = i;
        for (; place > 0 && sorted[place - 1] > history->steps[i].dur_ns; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = history->steps[i].dur_ns;
    }
    return sorted[(kept(history) - 1) / 2];
}

/* There is one, since the median is among them. */
static struct sp_ended_step latest_near(const struct sp_step_history *history, uint64_t ns)
{
    for (uint64_t number = history->count - 1;; number--) {
        const struct sp_ended_step *step = &history->steps[number % SP_REMEMBERED_STEPS];
        if (step->dur_ns >= ns - ns / 4 && step->dur_ns <= ns + ns / 4)
            return *step;
    }
}

bool sp_is_slow_by_factor(const struct sp_slow_rule *rule, uint64_t ns, uint64_t usual)
{
    return ns >= usual + SP_LEAST_LOSS && ns > usual / 100 * rule->percent;
}

static bool is_slow(const struct sp_slow_rule *rule, const struct sp_step_history *history,
                    uint64_t ns, struct sp_slow_step *slow)
{
    /* Most steps stop here, which spares them the median. */
    if (history->count == 0 || ns < (rule->limit_ns ? rule->limit_ns : SP_LEAST_LOSS))
        return false;
    uint64_t usual = usual_ns(history);
    if (!rule->limit_ns && !sp_is_slow_by_factor(rule, ns, usual))
        return false;
    slow->usual_ns = usual;
    slow->normal = latest_near(history, usual);
    return true;
}

bool sp_slowness_judge(struct sp_slowness *slowness, const struct sp_slow_rule *rule,
                       const struct sp_ended_step *step, bool excused, struct sp_slow_step *slow)
{
    struct sp_phase_history *phase = &slowness->phases[step->phase];
    bool catches_up = phase->ran_ahead && step->sync_ns > 0 && !rule->limit_ns;
    bool is_new = step->start_ns + step->dur_ns > slowness->judged_until_ns;
    bool opens_phase = phase->seen++ == 0 || slowness->last_phase != step->phase;
    phase->ran_ahead = step->sync_ns == 0;
    slowness->last_phase = step->phase;
    if (is_new)
        slowness->judged_until_ns = step->start_ns + step->dur_ns;
    if (excused || opens_phase)
        return false;

    struct sp_step_history *history = catches_up ? &phase->catching_up : &phase->plain;
    uint64_t own_ns = step->dur_ns - SP_MIN(step->dur_ns, step->sync_ns);
    bool is_judged =
        is_new && phase->seen > SP_START_UP_STEPS && phase->plain.count >= FEWEST_STEPS;
    bool as_a_whole = is_judged && is_slow(rule, history, step->dur_ns, slow);
    bool found =
        as_a_whole || (is_judged && catches_up && is_slow(rule, &phase->plain, own_ns, slow));
    if (found) {
        slow->step = *step;
        slow->has_caught_up = !as_a_whole;
    }
    history->steps[history->count++ % SP_REMEMBERED_STEPS] = *step;
    return found;
}

void sp_slowness_recount(struct sp_slowness *slowness)
{
    *slowness = (struct sp_slowness){.judged_until_ns = slowness->judged_until_ns};
}

bool sp_slowness_normal(const struct sp_slowness *slowness, struct sp_ended_step *normal)
{
    const struct sp_step_history *history = &slowness->phases[slowness->last_phase].plain;
    if (history->count < FEWEST_STEPS)
        return false;
    *normal = latest_near(history, usual_ns(history));
    return true;
}
