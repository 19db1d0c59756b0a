/*
 * wall_clock STEP:MS...: 30 steps, 20 ms apart. In the middle of each STEP that is named, the wall
 * clock of this process alone is stepped by MS. A long kernel in step 8 makes CUPTI withhold
 * records.
 */
#include "steps.h"

#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#define SECOND 1000000000

static _Atomic int64_t shift_ns;

int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_REALTIME) {
        int64_t ns = now->tv_sec * SECOND + now->tv_nsec + shift_ns;
        *now = (struct timespec){ns / SECOND, ns % SECOND};
    }
    return result;
}

int main(int count, char **arguments)
{
    CUmodule module = NULL;
    CUfunction long_kernel = NULL;
    start_cuda();
    CUDA(cuModuleLoadData(&module, "image"));
    CUDA(cuModuleGetFunction(&long_kernel, module, "long_600000us"));
    for (unsigned step = 1; step <= 30; step++) {
        step_through(step);
        if (step == 8)
            CUDA(launch(long_kernel, step, new_stream()));
        for (int i = 1; i < count; i++) {
            char *rest = NULL;
            if (strtoul(arguments[i], &rest, 10) == step)
                shift_ns += strtoll(rest + 1, NULL, 10) * 1000000;
        }
        usleep(20000);
    }
    return 0;
}
