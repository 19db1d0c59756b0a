/*
 * driver_client [LIBRARY...]: loads the libraries, then takes six steps on the driver API. It goes
 * on whatever the driver answers, and prints each answer.
 */
#include "client.h"

#include <cuda.h>
#include <errno.h>

#define STEPS 6
#define HOST_ERRNO 1234
#define EXIT_STATUS 7

#define STRING(symbol) #symbol
/* cuda.h's macros turn the name into the versioned symbol that matches its prototype. */
#define DRIVER(name) ((__typeof__(name) *)required(dlsym(driver, STRING(name))))

static void *driver;

static void take_step(unsigned step, CUfunction kernel, CUdeviceptr memory)
{
    char byte = 0;
    SHOW(DRIVER(cuMemcpyHtoDAsync)(memory, &byte, 1, NULL));
    __typeof__(cuLaunchKernel) *launch = DRIVER(cuLaunchKernel);
    errno = HOST_ERRNO;
    SHOW(launch(kernel, step, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    SHOW(errno == HOST_ERRNO);
    SHOW(DRIVER(cuStreamSynchronize)(NULL));
}

int main(int count, char **libraries)
{
    CUcontext context = NULL;
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    CUdeviceptr memory = 0;

    for (int i = 1; i < count; i++)
        load(libraries[i]);
    driver = load("libcuda.so.1");
    SHOW(DRIVER(cuInit)(0));
    SHOW(DRIVER(cuDevicePrimaryCtxRetain)(&context, 0));
    SHOW(DRIVER(cuCtxSetCurrent)(context));
    SHOW(DRIVER(cuModuleLoadData)(&module, "no image"));
    SHOW(DRIVER(cuModuleGetFunction)(&kernel, module, "work"));
    SHOW(DRIVER(cuMemAlloc)(&memory, 1));
    for (unsigned step = 1; step <= STEPS; step++)
        take_step(step, kernel, memory);
    return EXIT_STATUS;
}
