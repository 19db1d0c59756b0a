/* A preload that lies between our hooks and the driver, and does there what quirks.c asks. */
#include <cuda.h>
#include <dlfcn.h>
#include <stddef.h>

extern void (*interruption)(void);
extern CUresult sticky_error;

static void *next(const char *name)
{
    void (*handler)(void) = interruption;
    interruption = NULL;
    if (handler)
        handler();
    return sticky_error ? NULL : dlsym(RTLD_NEXT, name);
}

CUresult cuStreamSynchronize(CUstream stream)
{
    __typeof__(cuStreamSynchronize) *call = next(__func__);
    return call ? call(stream) : sticky_error;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned x, unsigned y, unsigned z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream,
                        void **arguments, void **extra)
{
    __typeof__(cuLaunchKernel) *call = next(__func__);
    return call ? call(kernel, x, y, z, block_x, block_y, block_z, shared, stream, arguments, extra)
                : sticky_error;
}
