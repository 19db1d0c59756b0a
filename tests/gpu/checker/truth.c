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

static struct truth training_truth(struct steps steps, int count)
{
#define X(name, launches) launches,
    static const int per_step[] = {KERNELS(X)};
#undef X
    struct truth truth = {
        .copies = exactly(count * COPIES_PER_STEP),
        .memsets = exactly(count * MEMSETS_PER_STEP),
        /* A range that opens just before the window does may be missing. */
        .nvtx_iterations = {count - 1, count + 1},
    };
    int launches = 0;

    for (enum kernel kernel = 0; kernel < KERNEL_COUNT; kernel++) {
        truth.own_kernels[kernel] = count * per_step[kernel];
        launches += count * per_step[kernel];
    }
    truth.launches = exactly(launches);
    /* Recording may start at the first launch, after two uploads, or before the set-up's. */
    if (steps.first == 1) {
        truth.copies = (struct bounds){truth.copies.least - 2, truth.copies.most + 1};
        truth.memsets.most++;
    }
    return truth;
}

struct truth truth_of(enum workload workload, struct steps steps, int reference_kernels)
{
    int count = steps.last - steps.first + 1;
    struct truth truth = training_truth(steps, count);

    switch (workload) {
    case WORKLOAD_TRAIN:
        break;
    case WORKLOAD_GRAPH:
        truth.launches = exactly(count);
        break;
    case WORKLOAD_BLAS:
        /* cuBLAS chooses how many kernels, copies and memsets a product takes. */
        truth.other_kernels = at_least(truth.own_kernels[KERNEL_linear_forward]);
        truth.own_kernels[KERNEL_linear_forward] = 0;
        truth.launches.most = truth.copies.most = truth.memsets.most = UNBOUNDED;
        break;
    case WORKLOAD_TIMER:
        truth = (struct truth){
            .own_kernels[KERNEL_do_nothing] = count * TIMER_LAUNCHES_PER_STEP,
            .launches = exactly(count * TIMER_LAUNCHES_PER_STEP),
            .memsets = exactly(count),
        };
        break;
    case WORKLOAD_TORCH:
        truth = (struct truth){
            .other_kernels = exactly(reference_kernels),
            .launches = exactly(reference_kernels),
            .copies = at_least(count),
            .memsets = at_least(0),
        };
        break;
    }
    truth.steps = steps;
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
