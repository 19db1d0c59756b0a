/* Steps for hosts on the simulated GPU. As in script.c, a kernel's grid.x says which step it is. */
#ifndef HOSTS_STEPS_H
#define HOSTS_STEPS_H

#include "host.h"

#include <cuda.h>
#include <glob.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define CUDA(call) REQUIRE((call) == CUDA_SUCCESS)
#define NO_STEP 999

static CUcontext context;
static CUfunction step_kernel, other_kernel;
static CUstream step_stream;
static unsigned steps_made;

static inline CUstream new_stream(void)
{
    CUstream stream = NULL;
    CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static inline void start_cuda(void)
{
    CUmodule module = NULL;
    CUDA(cuInit(0));
    CUDA(cuDevicePrimaryCtxRetain(&context, 0));
    CUDA(cuCtxSetCurrent(context));
    CUDA(cuModuleLoadData(&module, "image"));
    CUDA(cuModuleGetFunction(&step_kernel, module, "step"));
    CUDA(cuModuleGetFunction(&other_kernel, module, "other"));
    step_stream = new_stream();
}

static inline CUresult launch(CUfunction kernel, unsigned step, CUstream stream)
{
    return cuLaunchKernel(kernel, step, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
}

/* Each has three launches, the first of them called "step", and ends in a sync. */
static inline void step_through(unsigned last)
{
    while (steps_made < last) {
        CUDA(launch(step_kernel, ++steps_made, step_stream));
        CUDA(launch(other_kernel, steps_made, step_stream));
        CUDA(launch(other_kernel, steps_made, step_stream));
        CUDA(cuStreamSynchronize(step_stream));
    }
}

/* It takes ten minutes. */
static inline void launch_endless(CUstream stream)
{
    CUmodule module = NULL;
    CUfunction endless = NULL;
    CUDA(cuModuleLoadData(&module, "image"));
    CUDA(cuModuleGetFunction(&endless, module, "endless_600000000us"));
    CUDA(launch(endless, steps_made, stream));
}

static inline void await_file(const char *pattern)
{
    glob_t found;
    for (int tries = 0; glob(pattern, 0, NULL, &found) != 0; tries++) {
        REQUIRE(tries < 3000);
        usleep(10000);
    }
    globfree(&found);
}

static inline void await_trace(void)
{
    await_file("stepprof-out/*/*/*.json.gz");
}

static inline pthread_t start_thread(void *(*run)(void *))
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run, NULL) == 0);
    return thread;
}

static inline int status_of(pid_t child)
{
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child);
    return status;
}

#endif
