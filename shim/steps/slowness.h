/* Says which steps are slow, by the ones before them. */
#ifndef SP_STEPS_SLOWNESS_H
#define SP_STEPS_SLOWNESS_H

#include "base/clock.h"
#include "settings/settings.h"

#define SP_START_UP_STEPS 10
#define SP_REMEMBERED_STEPS 32
/* What a step must lose to be slow by a factor. A busy machine's scheduler can cost less. */
#define SP_LEAST_LOSS (50 * SP_MS)

struct sp_ended_step {
    enum sp_phase phase;
    uint64_t number, start_ns, dur_ns, sync_ns, launches;
};

struct sp_slow_step {
    struct sp_ended_step step;
    struct sp_ended_step normal; /* the latest that took about the usual time */
    uint64_t usual_ns;
    /* It is normal for a step that catches up, so only what is no wait for the GPU counts. */
    bool has_caught_up;
};

struct sp_step_history {
    uint64_t count;
    struct sp_ended_step steps[SP_REMEMBERED_STEPS];
};

/* All zeros is a new one. */
struct sp_slowness {
    struct sp_phase_history {
        uint64_t seen;
        bool ran_ahead; /* its last step had no sync */
        /* A sync after steps that had none waits for their work too. Such steps are kept apart. */
        struct sp_step_history plain, catching_up;
    } phases[SP_PHASE_COUNT];
    enum sp_phase last_phase;
    uint64_t judged_until_ns;
};

/*
 * Takes each step in turn. One that is `excused` was profiled, or ended its phase, and is neither
 * judged nor learnt from. Returns whether it is slow, and only then fills `slow`.
 */
bool sp_slowness_judge(struct sp_slowness *slowness, const struct sp_slow_rule *rule,
                       const struct sp_ended_step *step, bool excused, struct sp_slow_step *slow);

bool sp_is_slow_by_factor(const struct sp_slow_rule *rule, uint64_t ns, uint64_t usual);

/* The steps come again with new numbers. Those that were judged are not judged twice. */
void sp_slowness_recount(struct sp_slowness *slowness);

/* A recent step of the running phase that took about the usual time. False if it is too early. */
bool sp_slowness_normal(const struct sp_slowness *slowness, struct sp_ended_step *normal);

#endif
