/* What a window must hold. */
#ifndef TRUTH_H
#define TRUTH_H

#include "checks.h"

#include <limits.h>

#define UNBOUNDED INT_MAX

struct bounds {
    int least, most;
};

struct truth {
    struct steps steps;
    int last_recorded_step; /* later ones have no GPU records */
    const char *excuse; /* words of the reason why it is incomplete, or NULL if it is complete */
    const char *reference_trace; /* NULL, or torch.profiler's trace of the same steps */
    const char *launch_call;     /* NULL if libraries launch too, by calls of their own choice */
    bool launch_per_kernel, has_counters, has_allocations;
    int own_kernels[KERNEL_COUNT];
    struct bounds other_kernels, launches, launch_records, copies, memsets, nvtx_iterations;
};

/* Only PyTorch's workload has a `reference_trace`. */
struct truth truth_of(const struct check *check, struct steps steps, const char *reference_trace);

/* NULL if `found` is within the bounds, else the complaint. */
const char *bounds_complaint(struct bounds bounds, double found, const char *what);

#endif
