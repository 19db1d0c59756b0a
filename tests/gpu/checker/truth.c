#include "truth.h"

#include "text.h"

#include <stddef.h>

static struct bounds exactly(int count)
{
    return (struct bounds){count, count};
}

static struct bounds at_least(int count)
{
    return (struct bounds){count, UNBOUNDED};
}

static struct truth training_truth(const struct check *check, struct steps steps, int count)
{
    int recorded = check->yields_at ? check->yields_at - steps.first : count;
    struct truth truth = {
        .excuse = check->yields_at ? "the program's own profiler" : NULL,
        .launch_call = check->cudart ? "cudaLaunchKernel" : "cuLaunchKernel",
        .launch_per_kernel = !check->yields_at,
        .copies = exactly(recorded * COPIES_PER_STEP),
        .memsets = exactly(recorded * MEMSETS_PER_STEP),
        /* A range that opens just before the window does may be missing. */
        .nvtx_iterations = {count - 1, count + 1},
    };
    int launches = 0;

    for (enum kernel kernel = 0; kernel < KERNEL_COUNT; kernel++) {
        truth.own_kernels[kernel] = recorded * launches_per_step(kernel);
        launches += launches_per_step(kernel);
    }
    truth.launches = exactly(count * launches);
    truth.launch_records = exactly(recorded * launches);
    /* CUPTI may miss the call beneath which it attaches, though not that call's kernel. */
    if (steps.first == 1 || check->no_warm_up)
        truth.launch_records.least--;
    /* Recording may start at the first launch, after two uploads, or before the set-up's. */
    if (steps.first == 1) {
        truth.copies = (struct bounds){truth.copies.least - 2, truth.copies.most + 1};
        truth.memsets.most++;
    }
    return truth;
}

struct truth truth_of(const struct check *check, struct steps steps, const char *reference_trace)
{
    int count = steps.last - steps.first + 1;
    struct truth truth = training_truth(check, steps, count);

    switch (check->workload) {
    case WORKLOAD_TRAIN:
        break;
    case WORKLOAD_GRAPH:
        truth.launch_call = check->cudart ? "cudaGraphLaunch" : "cuGraphLaunch";
        truth.launch_per_kernel = false;
        truth.launches = truth.launch_records = exactly(count);
        break;
    case WORKLOAD_BLAS:
        /* cuBLAS chooses how many kernels, copies and memsets a product takes. */
        truth.other_kernels = at_least(truth.own_kernels[KERNEL_linear_forward]);
        truth.own_kernels[KERNEL_linear_forward] = 0;
        truth.launch_call = NULL;
        truth.launches.most = truth.copies.most = truth.memsets.most = UNBOUNDED;
        break;
    case WORKLOAD_TIMER:
        truth = (struct truth){
            .launch_call = truth.launch_call,
            .launch_per_kernel = true,
            .own_kernels[KERNEL_do_nothing] = count * TIMER_LAUNCHES_PER_STEP,
            .launches = exactly(count * TIMER_LAUNCHES_PER_STEP),
            .launch_records = exactly(count * TIMER_LAUNCHES_PER_STEP),
            .memsets = exactly(count),
        };
        break;
    case WORKLOAD_TORCH:
        truth = (struct truth){
            .reference_trace = reference_trace,
            .launch_per_kernel = true,
            .other_kernels = at_least(count),
            .launches = at_least(count),
            .copies = at_least(count),
            .memsets = at_least(0),
        };
        break;
    }
    truth.steps = steps;
    truth.has_counters = check->counters;
    truth.has_allocations = check->allocations;
    truth.last_recorded_step = check->yields_at ? check->yields_at - 1 : steps.last;
    return truth;
}

const char *bounds_complaint(struct bounds bounds, double found, const char *what)
{
    if (found >= bounds.least && found <= bounds.most)
        return NULL;
    if (bounds.least == bounds.most)
        return text_format("%.0f %s, expected %d", found, what, bounds.least);
    if (bounds.most == UNBOUNDED)
        return text_format("%.0f %s, expected at least %d", found, what, bounds.least);
    return text_format("%.0f %s, expected %d to %d", found, what, bounds.least, bounds.most);
}
