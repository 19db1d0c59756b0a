/* What the programs do in a step: the truth that the checker holds their traces to. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

enum {
    LAYERS = 3,
    COPIES_PER_STEP = 3,
    MEMSETS_PER_STEP = 2,
    /* Steps are alike, so each signs itself with a transfer of STAMP_BYTES + its number. */
    STAMP_BYTES = 7000,
    MAX_STEPS = 999,
    /* With --pause, a program waits for a byte of input after every so many steps. */
    TRAIN_PAUSE_EVERY = 10,
    /* With --stall or --hang, the fault comes at the end of this step. */
    FAULTY_STEP = 15,
    STALL_MS = 1500,
    EXIT_UNAVAILABLE = 77,
};

/* Both ends are included. */
struct steps {
    int first, last;
};

/* With --allocate, each step allocates and frees a block of this size. */
static inline int block_bytes(int step)
{
    return (step + 2) << 20;
}

/* The launch timer's plan, in steps. It pauses after TIMER_PAUSE_STEP. */
enum {
    TIMER_LAUNCHES_PER_STEP = 200,
    TIMER_SAMPLES = 15,
    TIMER_FIRST_BEFORE = 11,
    TIMER_FIRST_DURING = 31,
    TIMER_LAST_DURING = TIMER_FIRST_DURING + TIMER_SAMPLES - 1,
    TIMER_PAUSE_STEP = 50,
    TIMER_FIRST_AFTER = 61,
};

/* X(kernel, launches in a training step) */
#define KERNELS(X)                       \
    X(scale_input, 1)                    \
    X(linear_forward, LAYERS)            \
    X(relu_forward, LAYERS - 1)          \
    X(residual, 1)                       \
    X(mse_loss, 1)                       \
    X(linear_backward_weights, LAYERS)   \
    X(linear_backward_input, LAYERS - 1) \
    X(relu_backward, LAYERS - 1)         \
    X(sgd_update, 1)                     \
    X(do_nothing, 0)

enum kernel {
#define X(name, launches) KERNEL_##name,
    KERNELS(X)
#undef X
    KERNEL_COUNT
};

static inline int launches_per_step(enum kernel kernel)
{
#define X(name, launches) launches,
    static const int counts[] = {KERNELS(X)};
#undef X
    return counts[kernel];
}

static inline const char *kernel_name(enum kernel kernel)
{
#define X(name, launches) #name,
    static const char *const names[] = {KERNELS(X)};
#undef X
    return names[kernel];
}

#endif
