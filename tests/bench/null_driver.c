#include "null_driver.h"

#include <cuda.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

static _Thread_local __attribute__((tls_model("initial-exec"))) uint64_t launches;

uint64_t null_driver_launches(void)
{
    return launches;
}

CUresult cuInit(unsigned flags)
{
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

/* A function's handle is its name, which the caller keeps alive. */
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    *function = (CUfunction)name;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function)
{
    *name = (const char *)function;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra)
{
    launches++;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra)
{
    launches++;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status)
{
#define ROW(entry)              \
    {                           \
#entry, (void *)(entry) \
    }
    static const struct {
        const char *name;
        void *function;
    } table[] = {
        ROW(cuInit),         ROW(cuDriverGetVersion),  ROW(cuModuleGetFunction), ROW(cuFuncGetName),
        ROW(cuLaunchKernel), ROW(cuStreamSynchronize), ROW(cuLaunchKernelEx),
    };

    *function = NULL;
    for (size_t i = 0; i < sizeof table / sizeof *table; i++)
        if (strcmp(table[i].name, name) == 0)
            *function = table[i].function;
    if (status)
        *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}
