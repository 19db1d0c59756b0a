/*
 * Somebody else's preload, which counts the calls of cuLaunchKernel. It finds the driver by
 * RTLD_NEXT, or with SHIM_OPENS_DRIVER through a handle.
 */
#include "host.h"
#include "mock_driver.h"

static unsigned launches;

static void *real(const char *name)
{
    void *handle = getenv("SHIM_OPENS_DRIVER") ? dlopen("libcuda.so.1", RTLD_NOW) : RTLD_NEXT;
    void *function = dlsym(handle, name);
    REQUIRE(function);
    return function;
}

int cuLaunchKernel(MOCK_PARAMETERS)
{
    launches++;
    return ((mock_function *)real("cuLaunchKernel"))(MOCK_ARGUMENTS);
}

int cuGetProcAddress_v2(const char *base, void **function, int version, uint64_t flags, int *status)
{
    int result =
        ((second_resolver *)real("cuGetProcAddress_v2"))(base, function, version, flags, status);
    if (same(base, "cuLaunchKernel") && flags != MOCK_PER_THREAD)
        *function = (void *)cuLaunchKernel;
    return result;
}

__attribute__((destructor)) static void report(void)
{
    (void)fprintf(stderr, "the shim saw %u launches\n", launches);
}
