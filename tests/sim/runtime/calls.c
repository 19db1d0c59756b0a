/* Finding the driver as NVIDIA's runtime does, and what surrounds every runtime call. */
#include "runtime/runtime.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

static struct rt_driver drivers[2]; /* legacy and per-thread default stream */
static PFN_cuGetProcAddress_v12000 get_proc_address;
static const struct sim_link *sim;
static int driver_version;
static cudaError_t init_result;

static _Thread_local bool per_thread;
static _Thread_local cudaError_t last_error;

const struct rt_driver *rt_driver(void)
{
    return &drivers[per_thread];
}

static void *look_up(const char *name, int version, cuuint64_t flags)
{
    void *address = NULL;
    return get_proc_address(name, &address, version, flags, NULL) == CUDA_SUCCESS ? address : NULL;
}

static void *look_up_twin(const char *name, int version, void *legacy)
{
    return version ? look_up(name, version, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) : legacy;
}

static void resolve_driver_functions(void)
{
#define RESOLVE(name, version, twin_version)                               \
    drivers[0].name = (PFN_##name##_v##version)look_up(#name, version, 0); \
    drivers[1].name =                                                      \
        (PFN_##name##_v##version)look_up_twin(#name, twin_version, (void *)drivers[0].name);
    RT_DRIVER_FUNCTIONS(RESOLVE)
    drivers[0].cuDriverGetVersion(&driver_version);

    /* An older driver answers this request with the function that takes no context. */
    void *synchronize = look_up("cuCtxSynchronize", 13000, 0);
    for (size_t i = 0; i < SIM_COUNT(drivers) && driver_version >= 13000; i++)
        drivers[i].cuCtxSynchronize_v2 = (PFN_cuCtxSynchronize_v13000)synchronize;
}

static const struct sim_link *find_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return NULL;
    get_proc_address = (PFN_cuGetProcAddress_v12000)dlsym(library, "cuGetProcAddress_v2");
    if (!get_proc_address)
        return NULL;
    /* NVIDIA's runtime also asks the resolver for both versions of itself. */
    (void)look_up("cuGetProcAddress", 11030, 0);
    void *resolver = look_up("cuGetProcAddress", 12000, 0);
    if (!resolver)
        return NULL;
    get_proc_address = (PFN_cuGetProcAddress_v12000)resolver;
    __typeof__(simGetLink) *get_link = (__typeof__(simGetLink) *)look_up("simGetLink", 2000, 0);
    return get_link ? get_link() : NULL;
}

static void initialise(void)
{
    int saved_errno = errno;
    sim = find_driver();
    if (sim) {
        sim->mark_runtime_initialising(true);
        resolve_driver_functions();
        sim->mark_runtime_initialising(false);
    }
    errno = saved_errno;
}

static void initialise_driver(void)
{
    sim->mark_runtime_initialising(true);
    init_result = DRIVER(cuInit, 0);
    sim->mark_runtime_initialising(false);
}

CUcontext rt_current_context(void)
{
    return sim->current_context(NULL);
}

cudaError_t rt_call_begin(struct sim_call *call, enum rt_needs needs)
{
    static pthread_once_t found = PTHREAD_ONCE_INIT, initialised = PTHREAD_ONCE_INIT;
    pthread_once(&found, initialise);
    if (sim)
        sim->enter(call);
    per_thread = call->per_thread;
    if (needs == RT_NEEDS_NOTHING)
        return cudaSuccess;
    if (!sim)
        return cudaErrorInsufficientDriver;
    pthread_once(&initialised, initialise_driver);
    TRY(init_result);
    return needs == RT_NEEDS_CONTEXT && !rt_current_context() ? rt_set_device(0) : cudaSuccess;
}

cudaError_t rt_call_end(struct sim_call *call, cudaError_t result)
{
    if (result != cudaSuccess && result != cudaErrorNotReady)
        last_error = result;
    return sim ? (cudaError_t)sim->leave(call, (int)result) : result;
}

cudaError_t rt_driver_version(int *version)
{
    return STORE(version, driver_version);
}

cudaError_t rt_entry_point(const char *symbol, void **address, unsigned version,
                           unsigned long long flags, enum cudaDriverEntryPointQueryResult *status)
{
    if (flags == cudaEnableDefault && per_thread)
        flags = cudaEnablePerThreadDefaultStream;
    return (cudaError_t)get_proc_address(symbol, address, (int)version, flags,
                                         (CUdriverProcAddressQueryResult *)status);
}

SIM_EXPORT cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

SIM_EXPORT cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

SIM_EXPORT const char *cudaGetErrorName(cudaError_t error)
{
    static const char *const names[] = {
#include "runtime_errors.inc"
    };
    bool known = (size_t)error < SIM_COUNT(names) && names[error];
    return known ? names[error] : "unrecognized error code";
}

SIM_EXPORT const char *cudaGetErrorString(cudaError_t error)
{
    return error == cudaSuccess ? "no error" : cudaGetErrorName(error);
}
