/* A small training job: the subject of `make demo` and of most GPU checks. */
#include "children.h"
#include "gpu.h"
#include "lookups.h"
#include "neighbour.h"
#include "own_profiler.h"
#include "pacing.h"
#include "reference.h"
#include "train_options.h"

#include <err.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LOSS_TOLERANCE 1e-3

/* Runs after the job, so that the CPU's work is not part of any profiled step. */
static void verify(const double *losses, int steps)
{
    static struct weights weights;
    static struct batch batch;

    task_initial_weights(&weights);
    for (int step = 1; step <= steps; step++) {
        task_batch(step, &batch);
        double expected = reference_step(&weights, &batch);
        if (!(fabs(losses[step] - expected) <= LOSS_TOLERANCE * expected))
            errx(EXIT_FAILURE, "step %d: loss %f on the GPU, but %f on the CPU", step, losses[step],
                 expected);
    }
    puts("every loss matches the CPU's");
}

static void before_step(const struct train_options *options, int step)
{
    if (step == options->capture.first)
        neighbour_begin_capture();
    for (int i = 0; i < options->own_trace_count; i++)
        if (step == options->own_traces[i].first)
            own_profiler_start();
}

static void after_step(const struct train_options *options, int step)
{
    if (step == options->capture.last)
        neighbour_end_capture();
    for (int i = 0; i < options->own_trace_count; i++)
        if (step == options->own_traces[i].last)
            own_profiler_stop(step - options->own_traces[i].first + 1);
    if (options->allocate)
        gpu_free(gpu_allocate((size_t)block_bytes(step)));
    if (options->sleep_ms)
        usleep(1000 * (unsigned)options->sleep_ms);
    if (options->stall && step == FAULTY_STEP)
        (void)poll(NULL, 0, STALL_MS);
    if (options->stall && step > FAULTY_STEP)
        dawdle_for_checker();
    if (options->hang && step == FAULTY_STEP)
        hang_for_checker();
    if (step == options->fork_after)
        children_fork_and_reap();
    if (step == options->exit_after)
        exit(options->exit_status);
    if (step == options->bare_exit_after) {
        fflush(stdout);
        _exit(options->exit_status);
    }
    if (options->pause && step % TRAIN_PAUSE_EVERY == 0)
        pause_for_checker();
}

int main(int argc, char **argv)
{
    static double losses[MAX_STEPS + 1];
    struct train_options options = train_options_parse(argc, argv);

    if (options.cupti)
        own_profiler_load(options.cupti);
    gpu_open();
    if (options.lookups)
        lookups_verify();
    model_create(options.model);
    if (options.busy_thread)
        neighbour_keep_synchronising();
    for (int step = 1; step <= options.steps; step++) {
        before_step(&options, step);
        losses[step] = model_step(step);
        printf("step %2d  loss %.6f\n", step, losses[step]);
        after_step(&options, step);
    }
    neighbour_finish();
    if (options.cupti)
        own_profiler_require_one_cupti();
    if (options.verify)
        verify(losses, options.steps);
    return options.exit_status;
}
