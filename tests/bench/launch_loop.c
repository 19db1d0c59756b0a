/* Launches training-like steps on the null driver, and prints their cost as a JSON object. */
#include "null_driver.h"

#include <cuda.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#if __has_include(<valgrind/callgrind.h>)
#include <valgrind/callgrind.h>
#else
#define CALLGRIND_START_INSTRUMENTATION
#define CALLGRIND_STOP_INSTRUMENTATION
#endif

enum {
    LAUNCHES_PER_STEP = 1000,
    MAX_KERNELS_PER_STAGE = 16,
    /* Stands for the wait for the GPU, and holds the rate under 500,000 launches a second. */
    STEP_REST_MICROSECONDS = 2000,
};

static const struct {
    const char *name;
    int kernels, launches;
} stages[] = {
    {"embedding", 1, 1},
    {"forward", 16, 320},
    {"backward", 16, 640},
    {"adam_update", 3, 39},
};
#define STAGE_COUNT (sizeof stages / sizeof *stages)

static CUfunction sequence[LAUNCHES_PER_STEP];
static __typeof__(cuLaunchKernel) *looked_up_launch;
static __typeof__(cuStreamSynchronize) *looked_up_sync;

static void prepare_sequence(void)
{
    static char names[STAGE_COUNT][MAX_KERNELS_PER_STAGE][32];
    CUfunction *next = sequence;

    for (size_t stage = 0; stage < STAGE_COUNT; stage++) {
        for (int i = 0; i < stages[stage].launches; i++) {
            int kernel = i % stages[stage].kernels;
            char *name = names[stage][kernel];
            snprintf(name, sizeof **names, "%s_%d", stages[stage].name, kernel);
            cuModuleGetFunction(next++, NULL, name);
        }
    }
}

static void *look_up(const char *name)
{
    void *function;
    if (cuGetProcAddress(name, &function, CUDA_VERSION, 0, NULL) != CUDA_SUCCESS || !function)
        errx(EXIT_FAILURE, "cannot look up %s", name);
    return function;
}

static void step_by_symbol(void)
{
    for (int i = 0; i < LAUNCHES_PER_STEP; i++)
        cuLaunchKernel(sequence[i], 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    cuStreamSynchronize(NULL);
}

static void step_by_lookup(void)
{
    for (int i = 0; i < LAUNCHES_PER_STEP; i++)
        looked_up_launch(sequence[i], 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    looked_up_sync(NULL);
}

/* These and measure() are for python_loop.py. */
void launch_stage(int stage)
{
    int first = 0;
    for (int i = 0; i < stage; i++)
        first += stages[i].launches;
    for (int i = first; i < first + stages[stage].launches; i++)
        looked_up_launch(sequence[i], 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
}

void end_step(void)
{
    looked_up_sync(NULL);
}

static double read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double other_threads_cpu_ns(void)
{
    double own = read_ns(CLOCK_THREAD_CPUTIME_ID);
    return read_ns(CLOCK_PROCESS_CPUTIME_ID) - own;
}

static double time_step(void (*step)(void))
{
    double start = read_ns(CLOCK_MONOTONIC);
    step();
    double elapsed = read_ns(CLOCK_MONOTONIC) - start;
    usleep(STEP_REST_MICROSECONDS);
    return elapsed;
}

void measure(void (*step)(void), int warm_steps, int timed_steps)
{
    cuInit(0);
    prepare_sequence();
    looked_up_launch = look_up("cuLaunchKernel");
    looked_up_sync = look_up("cuStreamSynchronize");
    for (int i = 0; i < warm_steps; i++)
        time_step(step);

    double others_before = other_threads_cpu_ns();
    printf("{\"launches_per_step\": %d, \"step_ns\": [", LAUNCHES_PER_STEP);
    CALLGRIND_START_INSTRUMENTATION;
    for (int i = 0; i < timed_steps; i++)
        printf("%s%ld", i ? ", " : "", (long)time_step(step));
    CALLGRIND_STOP_INSTRUMENTATION;
    printf("], \"other_threads_ns\": %.0f}\n", other_threads_cpu_ns() - others_before);

    if (null_driver_launches() != (uint64_t)(warm_steps + timed_steps) * LAUNCHES_PER_STEP)
        errx(EXIT_FAILURE, "some launches never reached the driver");
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(EXIT_FAILURE, "usage: launch-loop symbol|lookup WARM_STEPS TIMED_STEPS");
    measure(strcmp(argv[1], "symbol") == 0 ? step_by_symbol : step_by_lookup,
            (int)strtol(argv[2], NULL, 10), (int)strtol(argv[3], NULL, 10));
    return EXIT_SUCCESS;
}
