/*
 * Feeds the journal to the step counter and acts on the steps: ledger lines, windows, and turning
 * collection on. Any thread may call in; its lock is never held across I/O or a CUDA call.
 */
#ifndef SP_WINDOW_STEPPER_H
#define SP_WINDOW_STEPPER_H

#include "steps/edges.h"
#include "window/cost.h"
#include "window/journal.h"

/* False if memory has run out. */
bool sp_stepper_start(void);

/* A hook's slow path: appends a signal, and counts at once if a window may be near. */
void sp_stepper_note(struct sp_ring *ring, struct sp_label label, uint64_t ns, uint64_t sync_ns);

/* Counts what has been journalled. */
void sp_stepper_update(void);

/* SP_NEVER while a range needs collection; else the end of the last kept step, or 0 for none. */
uint64_t sp_stepper_needed_until(void);
/* Stops recording, if `needed_until` still holds. Returns the time of that, or 0. */
uint64_t sp_stepper_end_collection(uint64_t needed_until);

/* For the gate: counts, and says what the tool should do for a call after `*launches` launches. */
struct sp_aim sp_stepper_aim(bool is_launch, uint64_t *launches);
/* From that launch on, the tool is `covering` or not. While `busy`, it has yet to be stopped. */
void sp_stepper_gate_moved(uint64_t launch, bool covering, bool busy);

/* As sp_plan_demand(), with the answer in the ledger too. Only under WATCH. */
enum sp_reply sp_stepper_demand(const struct sp_demand *demand);
/* Ends the demand of that request, if it is still under way. */
void sp_stepper_withdraw(uint64_t request);

/* The window has reached MAX_MB. */
void sp_stepper_cut(uint32_t window);

struct sp_usual_steps sp_stepper_usual_steps(enum sp_phase phase);

struct sp_whereabouts {
    enum sp_phase phase;
    uint64_t step, step_start_ns; /* `step` is 0 if none is running */
    uint64_t launches;            /* so far */
};

struct sp_whereabouts sp_stepper_whereabouts(void);

bool sp_stepper_ranges_done(void);
/* Whether there is nothing left to count for. */
bool sp_stepper_is_spent(void);

/* Stops counting. The program is exiting at `exit_ns`, or goes on if that is 0. */
void sp_stepper_finish(uint64_t exit_ns);
/* Stops counting, and drops any open window without a word. */
void sp_stepper_abandon(void);
/* The ledger's last lines, once every window is written. */
void sp_stepper_sign_off(const char *why);

#endif
