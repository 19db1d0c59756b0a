/*
 * Where a window's edges fall, for a tool that is switched on and off as the program runs and so
 * cannot be trimmed afterwards. A marker that back-dates reports a boundary only after it, so the
 * edge is foreseen from the lengths of recent steps. In doubt, the tool is on.
 */
#ifndef SP_STEPS_EDGES_H
#define SP_STEPS_EDGES_H

#include "steps/plan.h"

#define SP_PACE_STEPS 8

/* One phase's recent steps. */
struct sp_pace {
    uint64_t last_step;              /* the latest to be reported, or 0 */
    uint64_t lengths[SP_PACE_STEPS]; /* in launches */
    uint64_t measured;
};

struct sp_step_name {
    enum sp_phase phase;
    uint64_t number; /* 0 for no step */
};

/* All zeros before the first step. */
struct sp_edges {
    struct sp_pace pace[SP_PHASE_COUNT];
    struct sp_step_name reported;
    bool reported_is_first;
    uint64_t reported_start; /* its first launch */

    /* Guesses stand until the next step is reported, so that the tool is not switched to and fro.
     */
    bool reported_is_over, next_is_wanted;
    struct sp_step_name foreseen;
    bool is_early; /* the tool is on, and has had no wanted step yet */
};

struct sp_aim {
    /* 0 if the tool should be off. If it changes, a new window starts exactly here. */
    uint32_t stretch;
    struct sp_step_name step; /* the wanted step that is thought to be running */
};

void sp_edges_step(struct sp_edges *edges, enum sp_phase phase, uint64_t step,
                   uint64_t first_launch);

void sp_edges_recount(struct sp_edges *edges);

/* For a call that comes after `launches` launches, and that the counter has been fed. */
struct sp_aim sp_edges_aim(struct sp_edges *edges, const struct sp_plan *plan,
                           const struct sp_counter *counter, uint64_t launches);

#endif
