/* The plan of the jobs that the cost rows time, in steps. time_torch.py is given it as arguments.
 */
#ifndef COSTS_H
#define COSTS_H

enum {
    COST_FIRST_BEFORE = 21,
    COST_LAST_BEFORE = 120, /* the steps up to the window are left for a profiler's warm-up */
    COST_FIRST_DURING = 131,
    COST_LAST_DURING = 380,
    COST_LEAST_CLOSING = 20,
    COST_STEPS_AFTER = 100,
    /* time-job's. With its call and its kernel for each, the window has 100,000 events. */
    COST_LAUNCHES_PER_STEP = 200,
};

#endif
