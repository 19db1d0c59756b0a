/* The simulated runtime's internals. Names start with rt_ because they are also linked statically
 * into other people's programs. */
#ifndef SIM_RUNTIME_H
#define SIM_RUNTIME_H

#include "common/link.h"

#include <cudaProfilerTypedefs.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

/* The two APIs number their errors alike, so a driver's result passes through unchanged. */
#define TRY(expression)                                  \
    do {                                                 \
        cudaError_t result_ = (cudaError_t)(expression); \
        if (result_ != cudaSuccess)                      \
            return result_;                              \
    } while (0)

#define STORE(out, value) ((out) ? (*(out) = (value), cudaSuccess) : cudaErrorInvalidValue)

/* The driver functions that the runtime calls: X(name, version, per-thread twin's version).
 * Names may be macros in cuda.h; they are looked up as written here. */
#define RT_DRIVER_FUNCTIONS(X)                              \
    X(cuInit, 2000, 0)                                      \
    X(cuDriverGetVersion, 2020, 0)                          \
    X(cuDeviceGetCount, 2000, 0)                            \
    X(cuDeviceGetName, 2000, 0)                             \
    X(cuDeviceGetUuid, 11040, 0)                            \
    X(cuDeviceTotalMem, 3020, 0)                            \
    X(cuDeviceGetAttribute, 2000, 0)                        \
    X(cuDeviceGetPCIBusId, 4010, 0)                         \
    X(cuDeviceCanAccessPeer, 4000, 0)                       \
    X(cuDevicePrimaryCtxRetain, 7000, 0)                    \
    X(cuCtxSetCurrent, 4000, 0)                             \
    X(cuCtxGetDevice, 2000, 0)                              \
    X(cuCtxGetStreamPriorityRange, 5050, 0)                 \
    X(cuCtxEnablePeerAccess, 4000, 0)                       \
    X(cuCtxSynchronize, 2000, 0)                            \
    X(cuProfilerStart, 4000, 0)                             \
    X(cuProfilerStop, 4000, 0)                              \
    X(cuLibraryLoadData, 12000, 0)                          \
    X(cuLibraryUnload, 12000, 0)                            \
    X(cuLibraryGetKernel, 12000, 0)                         \
    X(cuKernelGetFunction, 12000, 0)                        \
    X(cuFuncGetAttribute, 2020, 0)                          \
    X(cuFuncSetAttribute, 9000, 0)                          \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, 0) \
    X(cuLaunchKernel, 4000, 7000)                           \
    X(cuLaunchKernelEx, 11060, 11060)                       \
    X(cuLaunchCooperativeKernel, 9000, 9000)                \
    X(cuLaunchHostFunc, 10000, 10000)                       \
    X(cuStreamCreateWithPriority, 5050, 0)                  \
    X(cuStreamDestroy, 4000, 0)                             \
    X(cuStreamGetFlags, 5050, 7000)                         \
    X(cuStreamGetPriority, 5050, 7000)                      \
    X(cuStreamGetId, 12000, 12000)                          \
    X(cuStreamQuery, 2000, 7000)                            \
    X(cuStreamSynchronize, 2000, 7000)                      \
    X(cuStreamWaitEvent, 3020, 7000)                        \
    X(cuEventCreate, 2000, 0)                               \
    X(cuEventDestroy, 4000, 0)                              \
    X(cuEventRecord, 2000, 7000)                            \
    X(cuEventRecordWithFlags, 11010, 11010)                 \
    X(cuEventQuery, 2000, 0)                                \
    X(cuEventSynchronize, 2000, 0)                          \
    X(cuEventElapsedTime, 2000, 0)                          \
    X(cuStreamBeginCapture, 10010, 10010)                   \
    X(cuStreamBeginCaptureToGraph, 12030, 12030)            \
    X(cuStreamEndCapture, 10000, 10000)                     \
    X(cuStreamIsCapturing, 10000, 10000)                    \
    X(cuStreamGetCaptureInfo, 12030, 12030)                 \
    X(cuThreadExchangeStreamCaptureMode, 10010, 0)          \
    X(cuGraphCreate, 10000, 0)                              \
    X(cuGraphDestroy, 10000, 0)                             \
    X(cuGraphAddEmptyNode, 10000, 0)                        \
    X(cuGraphAddKernelNode, 12000, 0)                       \
    X(cuGraphAddMemcpyNode, 10000, 0)                       \
    X(cuGraphAddMemsetNode, 10000, 0)                       \
    X(cuGraphGetNodes, 10000, 0)                            \
    X(cuGraphInstantiateWithFlags, 11040, 0)                \
    X(cuGraphExecDestroy, 10000, 0)                         \
    X(cuGraphUpload, 11010, 11010)                          \
    X(cuGraphLaunch, 10000, 10000)                          \
    X(cuMemAlloc, 3020, 0)                                  \
    X(cuMemAllocManaged, 6000, 0)                           \
    X(cuMemAllocAsync, 11020, 11020)                        \
    X(cuMemHostAlloc, 2020, 0)                              \
    X(cuMemFree, 3020, 0)                                   \
    X(cuMemFreeAsync, 11020, 11020)                         \
    X(cuMemFreeHost, 2000, 0)                               \
    X(cuMemHostRegister, 6050, 0)                           \
    X(cuMemHostUnregister, 4000, 0)                         \
    X(cuMemGetInfo, 3020, 0)                                \
    X(cuPointerGetAttribute, 4000, 0)                       \
    X(cuMemcpy, 4000, 7000)                                 \
    X(cuMemcpyHtoD, 3020, 7000)                             \
    X(cuMemcpyDtoH, 3020, 7000)                             \
    X(cuMemcpyDtoD, 3020, 7000)                             \
    X(cuMemcpyPeer, 4000, 7000)                             \
    X(cuMemcpy2DUnaligned, 3020, 7000)                      \
    X(cuMemcpyAsync, 4000, 7000)                            \
    X(cuMemcpyHtoDAsync, 3020, 7000)                        \
    X(cuMemcpyDtoHAsync, 3020, 7000)                        \
    X(cuMemcpyDtoDAsync, 3020, 7000)                        \
    X(cuMemcpyPeerAsync, 4000, 7000)                        \
    X(cuMemcpy2DAsync, 3020, 7000)                          \
    X(cuMemsetD8, 3020, 7000)                               \
    X(cuMemsetD8Async, 3020, 7000)

#define RT_DRIVER_FIELD(name, version, twin_version) PFN_##name##_v##version name;
struct rt_driver {
    RT_DRIVER_FUNCTIONS(RT_DRIVER_FIELD)
    PFN_cuCtxSynchronize_v13000 cuCtxSynchronize_v2; /* NULL before driver 13.0 */
};

/* Calls a driver function, in the default-stream flavour of the runtime call in progress. */
#define DRIVER(name, ...)                                            \
    (rt_driver()->name ? (cudaError_t)rt_driver()->name(__VA_ARGS__) \
                       : cudaErrorCallRequiresNewerDriver)

enum rt_needs {
    RT_NEEDS_NOTHING,
    RT_NEEDS_DEVICE,
    RT_NEEDS_CONTEXT
};

/* calls.c */
const struct rt_driver *rt_driver(void);
cudaError_t rt_call_begin(struct sim_call *call, enum rt_needs needs);
cudaError_t rt_call_end(struct sim_call *call, cudaError_t result);
cudaError_t rt_driver_version(int *version);
cudaError_t rt_entry_point(const char *symbol, void **address, unsigned version,
                           unsigned long long flags, enum cudaDriverEntryPointQueryResult *status);
CUcontext rt_current_context(void);

/* devices.c */
cudaError_t rt_primary_context(CUcontext *context, int device);
cudaError_t rt_set_device(int device);
cudaError_t rt_get_device(int *device);
cudaError_t rt_device_properties(struct cudaDeviceProp *properties, int device, int major);
cudaError_t rt_device_synchronize(void);
cudaError_t rt_enable_peer(int device);

/* kernels.c */
enum rt_launch_form {
    RT_LAUNCH_PLAIN,
    RT_LAUNCH_COOPERATIVE,
    RT_LAUNCH_EXTENDED
};
cudaError_t rt_launch(const void *function, const cudaLaunchConfig_t *config, void **arguments,
                      enum rt_launch_form form);
cudaError_t rt_get_kernel(cudaKernel_t *kernel, const void *stub);
cudaError_t rt_function_attributes(struct cudaFuncAttributes *attributes, const void *function);
cudaError_t rt_set_function_attribute(const void *function, enum cudaFuncAttribute which,
                                      int value);
cudaError_t rt_occupancy(int *blocks, const void *function, int block_size, size_t shared);
cudaError_t rt_add_kernel_node(cudaGraphNode_t *node, cudaGraph_t graph,
                               const cudaGraphNode_t *after, size_t count,
                               const struct cudaKernelNodeParams *kernel);

/* memory.c */
#define ADDRESS(pointer) ((CUdeviceptr)(uintptr_t)(pointer))
cudaError_t rt_copy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind);
cudaError_t rt_copy_async(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                          cudaStream_t stream);
/* A NULL `stream` asks for the blocking form. */
cudaError_t rt_copy_peer(void *to, int to_device, const void *from, int from_device, size_t size,
                         const cudaStream_t *stream);
cudaError_t rt_copy_2d(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                       size_t height, const cudaStream_t *stream);
cudaError_t rt_pointer_attributes(struct cudaPointerAttributes *attributes, const void *pointer);
cudaError_t rt_add_copy_node(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after,
                             size_t count, void *to, const void *from, size_t size);
cudaError_t rt_add_memset_node(cudaGraphNode_t *node, cudaGraph_t graph,
                               const cudaGraphNode_t *after, size_t count,
                               const struct cudaMemsetParams *shape);

#endif
