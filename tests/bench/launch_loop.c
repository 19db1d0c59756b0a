/* Launches training-like steps on the null driver, and prints their cost as a JSON object. */
#include "null_driver.h"

#include <cuda.h>
#include <err.h>
#include <pthread.h>
#include <stdbool.h>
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
    MOST_LAUNCHES = 10000,
    MOST_THREADS = 8,
    MAX_KERNELS_PER_STAGE = 16,
    /* Stands for the wait for the GPU, and holds a thread under 500,000 launches a second. */
    REST_MICROSECONDS_PER_LAUNCH = 2,
};

/* The first is one launch, and the last takes what is left. */
static const struct {
    const char *name;
    int kernels, percent;
} stages[] = {
    {"embedding", 1, 0},
    {"forward", 16, 32},
    {"backward", 16, 64},
    {"adam_update", 3, 0},
};
#define STAGE_COUNT (sizeof stages / sizeof *stages)

static int launches, threads, stage_starts[STAGE_COUNT + 1];
static CUfunction sequence[MOST_LAUNCHES];
static __typeof__(cuLaunchKernel) *looked_up_launch;
static __typeof__(cuLaunchKernelEx) *looked_up_launch_ex;
static __typeof__(cuStreamSynchronize) *looked_up_sync;

/* With `has_products`, one kernel in four of the passes is named as cuBLAS would. */
static void prepare_sequence(bool has_products)
{
    static char names[STAGE_COUNT][MAX_KERNELS_PER_STAGE][48];
    int next = 0;
    for (size_t stage = 0; stage < STAGE_COUNT; stage++) {
        int count = stage == 0 ? 1 : launches * stages[stage].percent / 100;
        stage_starts[stage + 1] = count ? next + count : launches;
        for (int i = 0; next < stage_starts[stage + 1]; i++) {
            int kernel = i % stages[stage].kernels;
            char *name = names[stage][kernel];
            if (has_products && stages[stage].percent && kernel % 4 == 1)
                snprintf(name, sizeof **names, "ampere_sgemm_%zux%d_tn", 64 * stage, 32 * kernel);
            else
                snprintf(name, sizeof **names, "%s_%d", stages[stage].name, kernel);
            cuModuleGetFunction(&sequence[next++], NULL, name);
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
    for (int i = 0; i < launches; i++)
        cuLaunchKernel(sequence[i], 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    cuStreamSynchronize(NULL);
}

static void step_by_lookup(void)
{
    for (int i = 0; i < launches; i++)
        looked_up_launch(sequence[i], 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    looked_up_sync(NULL);
}

static void step_by_ex(void)
{
    static const CUlaunchConfig config = {.gridDimX = 1, .blockDimX = 1};
    for (int i = 0; i < launches; i++)
        looked_up_launch_ex(&config, sequence[i], NULL, NULL);
    looked_up_sync(NULL);
}

/* These and measure() are for python_loop.py. */
void launch_stage(int stage)
{
    for (int i = stage_starts[stage]; i < stage_starts[stage + 1]; i++)
        looked_up_launch(sequence[i], 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
}

void end_step(void)
{
    looked_up_sync(NULL);
}

static int64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void (*take_step)(void);
static int warm_steps, timed_steps;
static pthread_barrier_t together;
/* The launching threads' CPU time in the timed steps that went to anything but those steps. */
static _Atomic int64_t resting_ns;

static void take_steps(int count)
{
    int64_t resting = -read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < count; i++) {
        pthread_barrier_wait(&together);
        resting += read_ns(CLOCK_THREAD_CPUTIME_ID);
        take_step();
        resting -= read_ns(CLOCK_THREAD_CPUTIME_ID);
        usleep((useconds_t)(REST_MICROSECONDS_PER_LAUNCH * launches));
    }
    resting_ns += resting + read_ns(CLOCK_THREAD_CPUTIME_ID);
    pthread_barrier_wait(&together);
}

static void check_launches(void)
{
    if (null_driver_launches() != (uint64_t)(warm_steps + timed_steps) * (uint64_t)launches)
        errx(EXIT_FAILURE, "some launches never reached the driver");
}

static void *help(void *unused)
{
    take_steps(warm_steps);
    take_steps(timed_steps);
    check_launches();
    return unused;
}

static long peak_kilobytes(void)
{
    long kilobytes = 0;
    char line[128];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0)
            kilobytes = strtol(line + strlen("VmHWM:"), NULL, 10);
    }
    if (!status || fclose(status) != 0 || kilobytes == 0)
        err(EXIT_FAILURE, "/proc/self/status");
    return kilobytes;
}

/* `shape` is WARM_STEPS TIMED_STEPS LAUNCHES THREADS HAS_PRODUCTS. */
void measure(void (*step)(void), const int shape[5])
{
    take_step = step;
    warm_steps = shape[0];
    timed_steps = shape[1];
    launches = shape[2];
    threads = shape[3];
    if (launches < 100 || launches > MOST_LAUNCHES || threads < 1 || threads > MOST_THREADS)
        errx(EXIT_FAILURE, "too many or too few launches or threads");
    cuInit(0);
    prepare_sequence(shape[4]);
    looked_up_launch = look_up("cuLaunchKernel");
    looked_up_launch_ex = look_up("cuLaunchKernelEx");
    looked_up_sync = look_up("cuStreamSynchronize");
    pthread_t helpers[MOST_THREADS];
    int helper_count = threads - 1;
    pthread_barrier_init(&together, NULL, (unsigned)threads);
    for (int i = 0; i < helper_count; i++) {
        if (pthread_create(&helpers[i], NULL, help, NULL) != 0)
            errx(EXIT_FAILURE, "a thread would not start");
    }

    take_steps(warm_steps);
    int64_t cpu_ns = resting_ns - read_ns(CLOCK_PROCESS_CPUTIME_ID);
    CALLGRIND_START_INSTRUMENTATION;
    take_steps(timed_steps);
    CALLGRIND_STOP_INSTRUMENTATION;
    cpu_ns += read_ns(CLOCK_PROCESS_CPUTIME_ID) - resting_ns;
    check_launches();
    for (int i = 0; i < helper_count; i++)
        pthread_join(helpers[i], NULL);
    printf("{\"cpu_ns\": %ld, \"peak_kb\": %ld}\n", (long)cpu_ns, peak_kilobytes());
}

int main(int argc, char **argv)
{
    int shape[5];
    if (argc != 7)
        errx(EXIT_FAILURE, "usage: launch-loop symbol|lookup|ex WARM_STEPS TIMED_STEPS LAUNCHES "
                           "THREADS HAS_PRODUCTS");
    for (int i = 0; i < 5; i++)
        shape[i] = (int)strtol(argv[i + 2], NULL, 10);
    if (strcmp(argv[1], "symbol") == 0)
        measure(step_by_symbol, shape);
    else
        measure(strcmp(argv[1], "ex") == 0 ? step_by_ex : step_by_lookup, shape);
    return EXIT_SUCCESS;
}
