/*
 * flood KIND STEPS CALLS [PAUSE_US]: each step is two launches, the first called "step", then
 * CALLS - 2 calls of that kind, a sync and a pause. When all is done it prints what it measured, as
 * a JSON object, and waits for a file called "gate", so that its memory can be read while it lives.
 */
#include "steps.h"

#include <nvtx3/nvToolsExt.h>
#include <stdint.h>
#include <time.h>

#define LONG_NAME 1000

static unsigned long calls_made;
static uint64_t longest_launch_ns, longest_step_cpu_ns;

static uint64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void note_longest(uint64_t *longest, clockid_t clock, uint64_t since)
{
    uint64_t ns = read_ns(clock) - since;
    *longest = ns > *longest ? ns : *longest;
}

static void timed_launch(CUfunction kernel, CUstream stream)
{
    uint64_t start = read_ns(CLOCK_MONOTONIC);
    CUDA(launch(kernel, steps_made, stream));
    note_longest(&longest_launch_ns, CLOCK_MONOTONIC, start);
}

static void launches(void)
{
    timed_launch(other_kernel, step_stream);
}

static const char *new_long_name(void)
{
    static char name[LONG_NAME + 1];
    (void)snprintf(name, sizeof name, "%0*lu", LONG_NAME, calls_made);
    return name;
}

static void marks(void)
{
    nvtxMarkA(new_long_name());
}

static void registered_names(void)
{
    nvtxDomainRegisterStringA(NULL, new_long_name());
}

static void streams(void)
{
    CUstream stream = new_stream();
    CUevent event = NULL;
    timed_launch(other_kernel, stream);
    CUDA(cuEventCreate(&event, 0));
    CUDA(cuEventRecord(event, stream));
    CUDA(cuEventSynchronize(event));
    CUDA(cuEventDestroy(event));
    CUDA(cuStreamDestroy(stream));
}

static void *launch_on_own_thread(void *unused)
{
    CUDA(cuCtxSetCurrent(context));
    launches();
    return unused;
}

static void threads(void)
{
    pthread_join(start_thread(launch_on_own_thread), NULL);
}

static unsigned long number(int count, char **arguments, int index)
{
    return index < count ? strtoul(arguments[index], NULL, 10) : 0;
}

int main(int count, char **arguments)
{
    static const struct scenario kinds[] = {{"launches", launches},
                                            {"marks", marks},
                                            {"registered-names", registered_names},
                                            {"streams", streams},
                                            {"threads", threads}};
    unsigned long steps = number(count, arguments, 2);
    unsigned long calls = number(count, arguments, 3);
    unsigned long pause = number(count, arguments, 4);
    start_cuda();
    while (steps_made++ < steps) {
        uint64_t cpu = read_ns(CLOCK_THREAD_CPUTIME_ID);
        timed_launch(step_kernel, step_stream);
        launches();
        for (unsigned long i = 2; i < calls; i++, calls_made++)
            REQUIRE(run_scenario(kinds, COUNT(kinds), arguments[1]) == 0);
        CUDA(cuStreamSynchronize(step_stream));
        note_longest(&longest_step_cpu_ns, CLOCK_THREAD_CPUTIME_ID, cpu);
        /* The wait for CUPTI to attach, in the first steps, is a documented one. */
        if (steps_made <= 2)
            longest_launch_ns = longest_step_cpu_ns = 0;
        if (pause)
            usleep(pause);
    }
    printf("{\"longest_launch_ns\": %lu, \"longest_step_cpu_ns\": %lu}\n",
           (unsigned long)longest_launch_ns, (unsigned long)longest_step_cpu_ns);
    (void)fflush(stdout);
    while (access("gate", F_OK) != 0)
        usleep(10000);
    return 0;
}
