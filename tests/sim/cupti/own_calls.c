/* CUPTI is itself a client of the driver. These calls go by the same routes as an application's,
 * so a preloaded library sees them, but they make no records and no log lines. */
#include "cupti/tracer.h"

#include <cudaTypedefs.h>
#include <dlfcn.h>

#define SCRATCH_BYTES 4096

static PFN_cuLaunchKernel_v4000 launch_by_symbol, launch_by_resolver;
static PFN_cuCtxSynchronize_v2000 synchronize_context;
static PFN_cuStreamSynchronize_v2000 synchronize_stream;
static PFN_cuMemsetD8Async_v3020 clear;
static PFN_cuMemcpyDtoH_v3020 read_back;
static CUfunction function;
static CUdeviceptr scratch;

void *open_driver(void)
{
    static void *library;
    if (!library)
        library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    return library;
}

static void require(CUresult result)
{
    if (result != CUDA_SUCCESS)
        forbid("CUPTI's own driver call failed with %d", (int)result);
}

static void *by_symbol(const char *name)
{
    void *address = dlsym(open_driver(), name);
    if (!address)
        forbid("dlsym does not find %s for CUPTI", name);
    return address;
}

static void *by_resolver(const char *name, int api_version)
{
    PFN_cuGetProcAddress_v12000 resolve =
        (PFN_cuGetProcAddress_v12000)by_symbol("cuGetProcAddress_v2");
    void *address = NULL;
    require(resolve(name, &address, api_version, CU_GET_PROC_ADDRESS_DEFAULT, NULL));
    if (!address)
        forbid("cuGetProcAddress does not find %s for CUPTI", name);
    return address;
}

static void set_up(void)
{
    launch_by_symbol = (PFN_cuLaunchKernel_v4000)by_symbol("cuLaunchKernel");
    synchronize_context = (PFN_cuCtxSynchronize_v2000)by_symbol("cuCtxSynchronize");
    read_back = (PFN_cuMemcpyDtoH_v3020)by_symbol("cuMemcpyDtoH_v2");
    launch_by_resolver = (PFN_cuLaunchKernel_v4000)by_resolver("cuLaunchKernel", 4000);
    synchronize_stream = (PFN_cuStreamSynchronize_v2000)by_resolver("cuStreamSynchronize", 2000);
    clear = (PFN_cuMemsetD8Async_v3020)by_resolver("cuMemsetD8Async", 3020);

    CUmodule module;
    require(((PFN_cuModuleLoadData_v2000)by_symbol("cuModuleLoadData"))(&module, "cupti"));
    require(((PFN_cuModuleGetFunction_v2000)by_symbol("cuModuleGetFunction"))(
        &function, module, "cupti_internal_kernel"));
    require(((PFN_cuMemAlloc_v3020)by_resolver("cuMemAlloc", 3020))(&scratch, SCRATCH_BYTES));
}

static void exercise(void)
{
    uint64_t word;
    require(clear(scratch, 0, SCRATCH_BYTES, NULL));
    require(launch_by_symbol(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    require(synchronize_stream(NULL));
    require(launch_by_resolver(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    require(synchronize_context());
    require(read_back(&word, scratch, sizeof word));
}

void own_calls_at_attach(void)
{
    tracer.driver->mark_own_calls(true);
    if (!scratch)
        set_up();
    exercise();
    tracer.driver->mark_own_calls(false);
}

void own_calls_maintain(void)
{
    tracer.driver->mark_own_calls(true);
    exercise();
    tracer.driver->mark_own_calls(false);
}
