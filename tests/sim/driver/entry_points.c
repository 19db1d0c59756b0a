/* The driver's exports and cuGetProcAddress, both expanded from entry_points.def. */

/* Makes cuda.h declare every version and twin under its own name, so each row is type-checked. */
#define __CUDA_API_VERSION_INTERNAL // NOLINT(bugprone-reserved-identifier,cert-dcl*)
#pragma GCC visibility push(default)
#include <cuda.h>
#include <cudaProfiler.h>
#pragma GCC visibility pop

#include "driver/driver.h"

#include <cupti_driver_cbid.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define SHAPE_PARAMETERS                                                                   \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
        unsigned block_z, unsigned shared, CUstream stream
#define SHAPE \
    (&(CUlaunchConfig){grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, NULL, 0})
#define NODE_PARAMETERS CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count
#define WIDENED(kernel) kernel_parameters_widen(&(CUDA_KERNEL_NODE_PARAMS){0}, kernel)
#define BATCH_PARAMETERS                                                                        \
    CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count, CUmemcpyAttributes *hints, \
        size_t *hint_starts, size_t hint_count

#define HOST(pointer) ((struct copy_side){.type = CU_MEMORYTYPE_HOST, .host = (pointer)})
#define DEVICE(address) ((struct copy_side){.type = CU_MEMORYTYPE_DEVICE, .device = (address)})
#define ANYWHERE(address) ((struct copy_side){.type = CU_MEMORYTYPE_UNIFIED, .device = (address)})
#define ARRAY(handle, offset) \
    ((struct copy_side){.type = CU_MEMORYTYPE_ARRAY, .array = (handle), .x = (offset)})
#define BLOCKING ((struct queueing){NULL, false})
#define QUEUED ((struct queueing){stream, true})

#define ROWS(pitch, height) \
    ((CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height})
#define MEMSETS(bits, type)                                                                       \
    TWINS(cuMemsetD##bits, _v2, 3020, _ptds, 7000, (CUdeviceptr to, type value, size_t width),    \
          fill(ROWS(0, 1), BLOCKING))                                                             \
    TWINS(cuMemsetD##bits##Async, , 3020, _ptsz, 7000,                                            \
          (CUdeviceptr to, type value, size_t width, CUstream stream), fill(ROWS(0, 1), QUEUED))  \
    TWINS(cuMemsetD2D##bits, _v2, 3020, _ptds, 7000,                                              \
          (CUdeviceptr to, size_t pitch, type value, size_t width, size_t height),                \
          fill(ROWS(pitch, height), BLOCKING))                                                    \
    TWINS(                                                                                        \
        cuMemsetD2D##bits##Async, , 3020, _ptsz, 7000,                                            \
        (CUdeviceptr to, size_t pitch, type value, size_t width, size_t height, CUstream stream), \
        fill(ROWS(pitch, height), QUEUED))

static CUresult profiler_switch(void)
{
    TRY(context_require());
    sim_sleep_until(sim_now() + (uint64_t)sim_controls()->profiler_ms * 1000000);
    log_event("profiler", this_thread.call->name, "-");
    return CUDA_SUCCESS;
}

#define DEFINE(symbol, is_twin, needs_init, parameters, body)             \
    SIM_EXPORT CUresult symbol parameters                                 \
    {                                                                     \
        struct sim_call call = {.domain = CUPTI_CB_DOMAIN_DRIVER_API,     \
                                .cbid = CUPTI_DRIVER_TRACE_CBID_##symbol, \
                                .name = #symbol,                          \
                                .per_thread = (is_twin)};                 \
        CUresult result = call_begin(&call, needs_init);                  \
        return call_end(&call, result == CUDA_SUCCESS ? (body) : result); \
    }
#define EARLY(base, suffix, version, parameters, body) \
    DEFINE(base##suffix, false, false, parameters, body)
#define PLAIN(base, suffix, version, parameters, body) \
    DEFINE(base##suffix, false, true, parameters, body)
#define TWINS(base, suffix, version, twin, twin_version, parameters, body) \
    DEFINE(base##suffix, false, true, parameters, body)                    \
    DEFINE(base##suffix##twin, true, true, parameters, body)
#include "driver/entry_points.def"
#undef EARLY
#undef PLAIN
#undef TWINS

struct entry_point {
    const char *base;
    int version;
    bool per_thread;
    void *address;
};

/* -Bsymbolic keeps these our own addresses even when a preloaded library has the same names. */
static const struct entry_point entry_points[] = {
#define PLAIN(base, suffix, version, ...) {#base, version, false, (void *)base##suffix},
#define EARLY PLAIN
#define TWINS(base, suffix, version, twin, twin_version, ...) \
    {#base, version, false, (void *)base##suffix},            \
        {#base, twin_version, true, (void *)base##suffix##twin},
#include "driver/entry_points.def"
    {"cuGetProcAddress", 11030, false, (void *)cuGetProcAddress},
    {"cuGetProcAddress", 12000, false, (void *)cuGetProcAddress_v2},
    {"simGetLink", 0, false, (void *)simGetLink},
};

static bool is_better(const struct entry_point *entry, const struct entry_point *best)
{
    if (!best || entry->per_thread != best->per_thread)
        return !best || entry->per_thread;
    return entry->version > best->version;
}

static CUresult resolve(const char *name, void **address, int version, cuuint64_t flags,
                        CUdriverProcAddressQueryResult *status)
{
    /* cuda.h says that versions beyond the driver's are refused, but real 12.x drivers answer
     * 13.0's requests with what they have. */
    const struct sim_controls *controls = sim_controls();
    bool too_new =
        version > controls->driver_version && (controls->strict_resolver || version > CUDA_VERSION);
    if (!name || !address || too_new || flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        return CUDA_ERROR_INVALID_VALUE;

    bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    const struct entry_point *best = NULL;
    *status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    for (size_t i = 0; i < SIM_COUNT(entry_points); i++) {
        const struct entry_point *entry = &entry_points[i];
        if (entry->version > controls->driver_version || strcmp(entry->base, name) != 0)
            continue;
        *status = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        if (entry->version <= version && (per_thread || !entry->per_thread) &&
            is_better(entry, best))
            best = entry;
    }
    if (best)
        *status = CU_GET_PROC_ADDRESS_SUCCESS;
    *address = best ? best->address : NULL;
    return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion,
                                        cuuint64_t flags,
                                        CUdriverProcAddressQueryResult *symbolStatus)
{
    CUdriverProcAddressQueryResult ignored;
    return resolve(symbol, pfn, cudaVersion, flags, symbolStatus ? symbolStatus : &ignored);
}

SIM_EXPORT CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion,
                                     cuuint64_t flags)
{
    CUdriverProcAddressQueryResult status;
    TRY(resolve(symbol, pfn, cudaVersion, flags, &status));
    return *pfn ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
