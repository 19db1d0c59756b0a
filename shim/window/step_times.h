/*
 * What the steps' lengths say: the usual step, what profiling has cost, and which are slow. Only
 * under the stepper's lock.
 */
#ifndef SP_WINDOW_STEP_TIMES_H
#define SP_WINDOW_STEP_TIMES_H

#include "steps/slowness.h"
#include "window/cost.h"

struct sp_step_setting {
    bool is_first; /* of its phase, so it includes set-up */
    bool is_last;  /* of its phase, for now */
    bool ended_by_exit;
    bool was_kept;      /* by a window */
    bool is_collecting; /* as it ends */
    bool ranges_done;
};

/* Collection has begun at that time, or an outside tool has been switched on. */
void sp_step_times_note_profiling(uint64_t ns);
void sp_step_times_note_gate(bool is_busy);

/* Each step comes twice: as a window would have it, which for a discrete one ends at its exit, */
void sp_step_times_add_span(const struct sp_ended_step *step, struct sp_step_setting setting);
/* and until the next begins. */
void sp_step_times_add_whole(const struct sp_ended_step *step, struct sp_step_setting setting);

void sp_step_times_recount(void);

const struct sp_usual_steps *sp_step_times_usual(enum sp_phase phase);
const struct sp_cost *sp_step_times_cost(void);

#endif
