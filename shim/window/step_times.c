#include "window/step_times.h"

#include "window/control.h"
#include "window/slow/referee.h"

static struct sp_cost cost;
static struct sp_usual_steps usual[SP_PHASE_COUNT];
static uint64_t first_profiled_ns; /* 0 until then */
static uint64_t gate_idle_since;   /* SP_NEVER while the outside tool is busy */

void sp_step_times_note_profiling(uint64_t ns)
{
    if (first_profiled_ns == 0)
        first_profiled_ns = ns;
}

void sp_step_times_note_gate(bool is_busy)
{
    gate_idle_since = is_busy ? SP_NEVER : sp_now();
}

static bool precedes_profiling(const struct sp_ended_step *step)
{
    return first_profiled_ns == 0 || step->start_ns + step->dur_ns <= first_profiled_ns;
}

void sp_step_times_add_span(const struct sp_ended_step *step, struct sp_step_setting setting)
{
    bool is_unprofiled = precedes_profiling(step) ||
                         (!setting.is_collecting && step->start_ns >= sp_control_idle_since());
    bool is_usual = is_unprofiled && !setting.was_kept && !setting.ended_by_exit;
    if (is_usual && !setting.is_first)
        sp_usual_steps_add(&usual[step->phase], step->dur_ns, step->launches);
    sp_referee_step(step, !is_usual || setting.is_last || step->start_ns <= gate_idle_since);
}

void sp_step_times_add_whole(const struct sp_ended_step *step, struct sp_step_setting setting)
{
    bool is_before = precedes_profiling(step);
    if (step->phase == SP_PHASE_EVAL && !setting.was_kept)
        return;
    if (setting.was_kept)
        sp_cost_add(&cost, SP_COST_DURING, step->dur_ns);
    else if (is_before && !setting.is_first)
        sp_cost_add(&cost, SP_COST_BEFORE, step->dur_ns);
    else if (!is_before && setting.ranges_done && step->start_ns >= sp_control_idle_since() &&
             cost.count[SP_COST_AFTER] < SP_COST_SAMPLES)
        sp_cost_add(&cost, SP_COST_AFTER, step->dur_ns);
}

void sp_step_times_recount(void)
{
    for (enum sp_phase phase = 0; phase < SP_PHASE_COUNT; phase++)
        usual[phase].count = 0;
    cost = (struct sp_cost){0};
    sp_referee_recount();
}

const struct sp_usual_steps *sp_step_times_usual(enum sp_phase phase)
{
    return &usual[phase];
}

const struct sp_cost *sp_step_times_cost(void)
{
    return &cost;
}
