/* The runtime's traced exports, expanded from entry_points.def. Compiled once for each
 * edition, libcudart.so.12 and libcudart.so.13. */
#include "runtime/runtime.h"

#include <cupti_runtime_cbid.h>

#ifndef SIM_RUNTIME_MAJOR
#define SIM_RUNTIME_MAJOR 13
#endif
#define RUNTIME_VERSION (SIM_RUNTIME_MAJOR == 12 ? 12080 : CUDART_VERSION)

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define LAUNCH_PARAMETERS \
    dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t stream
#define CONFIG (&(cudaLaunchConfig_t){grid, block, shared, stream, NULL, 0})
#define NODE_PARAMETERS \
    cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count
#define COPY_PARAMETERS void *to, const void *from, size_t size, enum cudaMemcpyKind kind
#define PEER_PARAMETERS void *to, int to_device, const void *from, int from_device, size_t size
#define PLANE_PARAMETERS                                                                         \
    void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height, \
        enum cudaMemcpyKind kind
#define UNLESS_EMPTY(allocation) (size ? (allocation) : STORE(pointer, NULL))

#define DEFINE(symbol, id, is_twin, needs, parameters, body)                \
    SIM_EXPORT cudaError_t symbol parameters                                \
    {                                                                       \
        struct sim_call call = {.domain = CUPTI_CB_DOMAIN_RUNTIME_API,      \
                                .cbid = CUPTI_RUNTIME_TRACE_CBID_##id,      \
                                .name = #symbol,                            \
                                .per_thread = (is_twin)};                   \
        cudaError_t result = rt_call_begin(&call, RT_NEEDS_##needs);        \
        return rt_call_end(&call, result == cudaSuccess ? (body) : result); \
    }
#define PLAIN(name, version, needs, parameters, body) \
    DEFINE(name, name##_v##version, false, needs, parameters, body)
#define TWINS(name, version, twin, twin_version, parameters, body)    \
    DEFINE(name, name##_v##version, false, CONTEXT, parameters, body) \
    DEFINE(name##twin, name##twin##_v##twin_version, true, CONTEXT, parameters, body)
#include "runtime/entry_points.def"
