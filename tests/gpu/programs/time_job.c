/*
 * time-job FILE: under stopwatch, runs steps of empty launches, and writes to FILE what they took.
 * After the window's steps it goes on until its input ends, and only then times the steps "after".
 */
#include "clock.h"
#include "costs.h"
#include "gpu.h"

#include <err.h>
#include <nvtx3/nvToolsExt.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int steps_made;
static double first_launch_ns;

static void run_step(void)
{
    nvtxRangePushA("step");
    for (int i = 0; i < COST_LAUNCHES_PER_STEP; i++) {
        gpu_launch(KERNEL_do_nothing, 1, 1, (struct kernel_arguments){0});
        if (first_launch_ns == 0)
            first_launch_ns = now_ns();
    }
    gpu_wait_for_stream();
    nvtxRangePop();
    steps_made++;
}

/* Returns their mean time. */
static double run_through(int last)
{
    int count = last - steps_made;
    double start = now_ns();

    while (steps_made < last)
        run_step();
    return (now_ns() - start) / count;
}

static bool input_has_ended(void)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) != 0;
}

/* Returns the longest step. The first includes the end of nsys's capture. */
static double close_window(bool awaits_input)
{
    double longest = 0;
    double start = now_ns();

    nvtxRangePop();
    for (int i = 0; i < COST_LEAST_CLOSING || (awaits_input && !input_has_ended()); i++) {
        run_step();
        double end = now_ns();
        longest = end - start > longest ? end - start : longest;
        start = end;
    }
    return longest;
}

int main(int argc, char **argv)
{
    double main_ns = now_ns();
    const char *stopwatch = getenv("STOPWATCH_NS");

    if (argc != 2 || !stopwatch)
        errx(EXIT_FAILURE, "usage: stopwatch time-job FILE");
    gpu_open();
    run_through(COST_FIRST_BEFORE - 1);
    double before = run_through(COST_LAST_BEFORE);
    run_through(COST_FIRST_DURING - 1);
    nvtxRangePushA("captured");
    double during = run_through(COST_LAST_DURING);
    double closing = close_window(getenv("AWAIT_INPUT") != NULL);
    double after = run_through(steps_made + COST_STEPS_AFTER);

    double started = strtod(stopwatch, NULL);
    FILE *file = fopen(argv[1], "w");
    if (!file)
        err(EXIT_FAILURE, "%s", argv[1]);
    fprintf(file,
            "{\"main\": %.0f, \"first_launch\": %.0f, \"before\": %.0f, \"during\": %.0f, "
            "\"closing\": %.0f, \"after\": %.0f}\n",
            main_ns - started, first_launch_ns - started, before, during, closing, after);
    return fclose(file) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
