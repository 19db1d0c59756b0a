/* Copies and memsets, each sent to the driver entry point that fits its direction. */
#include "runtime/runtime.h"

cudaError_t rt_copy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return DRIVER(cuMemcpyHtoD, ADDRESS(to), from, size);
    case cudaMemcpyDeviceToHost:
        return DRIVER(cuMemcpyDtoH, to, ADDRESS(from), size);
    case cudaMemcpyDeviceToDevice:
        return DRIVER(cuMemcpyDtoD, ADDRESS(to), ADDRESS(from), size);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return DRIVER(cuMemcpy, ADDRESS(to), ADDRESS(from), size);
    default:
        return cudaErrorInvalidMemcpyDirection;
    }
}

cudaError_t rt_copy_async(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                          cudaStream_t stream)
{
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return DRIVER(cuMemcpyHtoDAsync, ADDRESS(to), from, size, stream);
    case cudaMemcpyDeviceToHost:
        return DRIVER(cuMemcpyDtoHAsync, to, ADDRESS(from), size, stream);
    case cudaMemcpyDeviceToDevice:
        return DRIVER(cuMemcpyDtoDAsync, ADDRESS(to), ADDRESS(from), size, stream);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return DRIVER(cuMemcpyAsync, ADDRESS(to), ADDRESS(from), size, stream);
    default:
        return cudaErrorInvalidMemcpyDirection;
    }
}

cudaError_t rt_copy_peer(void *to, int to_device, const void *from, int from_device, size_t size,
                         const cudaStream_t *stream)
{
    CUcontext to_context, from_context;
    TRY(rt_primary_context(&to_context, to_device));
    TRY(rt_primary_context(&from_context, from_device));
    if (!stream)
        return DRIVER(cuMemcpyPeer, ADDRESS(to), to_context, ADDRESS(from), from_context, size);
    return DRIVER(cuMemcpyPeerAsync, ADDRESS(to), to_context, ADDRESS(from), from_context, size,
                  *stream);
}

cudaError_t rt_copy_2d(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                       size_t height, const cudaStream_t *stream)
{
    if (width > to_pitch || width > from_pitch)
        return cudaErrorInvalidPitchValue;
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = ADDRESS(from),
                          .srcPitch = from_pitch,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = ADDRESS(to),
                          .dstPitch = to_pitch,
                          .WidthInBytes = width,
                          .Height = height};
    return stream ? DRIVER(cuMemcpy2DAsync, &copy, *stream) : DRIVER(cuMemcpy2DUnaligned, &copy);
}

cudaError_t rt_pointer_attributes(struct cudaPointerAttributes *attributes, const void *pointer)
{
    if (!attributes)
        return cudaErrorInvalidValue;
    /* Member by member, because CUDA 12's structure ends after these. */
    attributes->type = cudaMemoryTypeUnregistered;
    attributes->device = cudaInvalidDeviceId;
    attributes->devicePointer = NULL;
    attributes->hostPointer = (void *)pointer;
#define READ(value, attribute) \
    DRIVER(cuPointerGetAttribute, value, CU_POINTER_ATTRIBUTE_##attribute, ADDRESS(pointer))
    unsigned type, managed;
    if (READ(&type, MEMORY_TYPE) != cudaSuccess)
        return cudaSuccess;
    TRY(READ(&managed, IS_MANAGED));
    attributes->type = managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    attributes->devicePointer = (void *)pointer;
    if (attributes->type == cudaMemoryTypeDevice)
        attributes->hostPointer = NULL;
    return READ(&attributes->device, DEVICE_ORDINAL);
}

cudaError_t rt_add_copy_node(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after,
                             size_t count, void *to, const void *from, size_t size)
{
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = ADDRESS(from),
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = ADDRESS(to),
                          .WidthInBytes = size,
                          .Height = 1,
                          .Depth = 1};
    return DRIVER(cuGraphAddMemcpyNode, node, graph, after, count, &copy, rt_current_context());
}

cudaError_t rt_add_memset_node(cudaGraphNode_t *node, cudaGraph_t graph,
                               const cudaGraphNode_t *after, size_t count,
                               const struct cudaMemsetParams *shape)
{
    if (!shape)
        return cudaErrorInvalidValue;
    CUDA_MEMSET_NODE_PARAMS fill = {ADDRESS(shape->dst), shape->pitch, shape->value,
                                    shape->elementSize,  shape->width, shape->height};
    return DRIVER(cuGraphAddMemsetNode, node, graph, after, count, &fill, rt_current_context());
}
