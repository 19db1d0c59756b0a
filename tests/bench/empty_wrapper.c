/* The least that any preloaded tool costs: it takes each launch and passes it on. */
#include <cuda.h>
#include <dlfcn.h>

static __typeof__(cuLaunchKernel) *real_launch;
static __typeof__(cuGetProcAddress) *real_lookup;

__attribute__((constructor)) static void find_driver(void)
{
    real_launch = dlsym(RTLD_NEXT, "cuLaunchKernel");
    real_lookup = dlsym(RTLD_NEXT, "cuGetProcAddress_v2");
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra)
{
    return real_launch(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                       stream, arguments, extra);
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status)
{
    CUresult result = real_lookup(name, function, version, flags, status);
    if (*function == (void *)real_launch)
        *function = (void *)cuLaunchKernel;
    return result;
}
