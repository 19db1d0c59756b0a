#include "window/slow/follow_up.h"

#include "window/control.h"
#include "window/slow/evidence.h"
#include "window/state.h"
#include "window/stepper.h"

#define CAPTURED_STEPS 3
/* The step that is running, and one that may not have been counted yet. */
#define LEAD_STEPS 2
/* Profiled steps are slower. */
#define SLACK 4

static struct sp_demand standing; /* its id is 0 if there is none */
static uint64_t deadline;

uint64_t sp_follow_up_begin(const struct sp_slow_step *slow)
{
    struct sp_demand demand = {
        .id = sp_clock_to_unix(sp_now()), .phase = slow->step.phase, .steps = CAPTURED_STEPS};
    if (sp_is_gating(&sp_config) || sp_evidence_is_over_quota() ||
        sp_stepper_whereabouts().phase != demand.phase ||
        sp_stepper_demand(&demand) != SP_REPLY_ACCEPTED)
        return 0;
    sp_evidence_claim(demand.id);
    standing = demand;
    uint64_t steps = LEAD_STEPS + SP_MIN(sp_config.warmup, 1000) + CAPTURED_STEPS;
    /* They may all be as slow as this one. But that may have been a server's idle hour. */
    uint64_t if_slow_ns = SP_MIN(steps * slow->step.dur_ns, sp_config.max_ns);
    deadline = sp_now() + SP_PATIENCE + SLACK * steps * slow->usual_ns + if_slow_ns;
    return demand.id;
}

void sp_follow_up_attend(uint64_t now)
{
    if (standing.id && (now > deadline || sp_stepper_whereabouts().phase != standing.phase))
        sp_follow_up_withdraw();
}

void sp_follow_up_withdraw(void)
{
    if (standing.id)
        sp_stepper_withdraw(standing.id);
    standing.id = 0;
}
