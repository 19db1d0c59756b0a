/* Prints the host's time for one launch before, during and after the steps that get profiled. */
#include "clock.h"
#include "gpu.h"
#include "pacing.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    STEPS = TIMER_FIRST_AFTER + TIMER_SAMPLES,
};

/* A step is short enough to fit the driver's queue, so no launch waits for the GPU. */
static double time_step(int step)
{
    double start = now_ns();
    for (int i = 0; i < TIMER_LAUNCHES_PER_STEP; i++)
        gpu_launch(KERNEL_do_nothing, 1, 1, (struct kernel_arguments){0});
    double elapsed = now_ns() - start;

    stamp_step(step);
    gpu_wait_for_stream();
    return elapsed / TIMER_LAUNCHES_PER_STEP;
}

static int compare_doubles(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static double median(double *samples)
{
    qsort(samples, TIMER_SAMPLES, sizeof *samples, compare_doubles);
    return samples[TIMER_SAMPLES / 2];
}

int main(void)
{
    double launch_ns[STEPS + 1];

    gpu_open();
    stamp_prepare();
    for (int step = 1; step <= STEPS; step++) {
        launch_ns[step] = time_step(step);
        if (step == TIMER_PAUSE_STEP)
            pause_for_checker();
    }
    printf("%.0f/%.0f/%.0f\n", median(&launch_ns[TIMER_FIRST_BEFORE]),
           median(&launch_ns[TIMER_FIRST_DURING]), median(&launch_ns[TIMER_FIRST_AFTER]));
    return EXIT_SUCCESS;
}
