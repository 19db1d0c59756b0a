/* What a window must hold. */
#ifndef TRUTH_H
#define TRUTH_H

#include "checks.h"
#include "programs/workload.h"

#include <limits.h>

#define UNBOUNDED INT_MAX

struct bounds {
    int least, most;
};

struct truth {
    struct steps steps;
    int own_kernels[KERNEL_COUNT];
    struct bounds other_kernels, launches, copies, memsets, nvtx_iterations;
};

/* `reference_kernels` is torch.profiler's count, which only PyTorch's workload has. */
struct truth truth_of(enum workload workload, struct steps steps, int reference_kernels);

/* NULL if `found` is within the bounds, else the complaint. */
const char *bounds_complaint(struct bounds bounds, double found, const char *what);

#endif
