/* The current device, its primary context and its properties. */
#include "runtime/runtime.h"

#include <stdatomic.h>
#include <string.h>

#define MAX_DEVICES 64

/* Retained for the life of the process, so a race that retains twice is harmless. */
cudaError_t rt_primary_context(CUcontext *context, int device)
{
    static _Atomic(CUcontext) primaries[MAX_DEVICES];
    if (device < 0 || device >= MAX_DEVICES)
        return cudaErrorInvalidDevice;
    *context = atomic_load(&primaries[device]);
    if (!*context) {
        TRY(DRIVER(cuDevicePrimaryCtxRetain, context, device));
        atomic_store(&primaries[device], *context);
    }
    return cudaSuccess;
}

cudaError_t rt_set_device(int device)
{
    CUcontext context;
    TRY(rt_primary_context(&context, device));
    return DRIVER(cuCtxSetCurrent, context);
}

cudaError_t rt_get_device(int *device)
{
    return rt_current_context() ? DRIVER(cuCtxGetDevice, device) : STORE(device, 0);
}

cudaError_t rt_device_synchronize(void)
{
    if (rt_driver()->cuCtxSynchronize_v2)
        return DRIVER(cuCtxSynchronize_v2, rt_current_context());
    return (cudaError_t)rt_driver()->cuCtxSynchronize();
}

cudaError_t rt_enable_peer(int device)
{
    CUcontext peer;
    TRY(rt_primary_context(&peer, device));
    return DRIVER(cuCtxEnablePeerAccess, peer, 0);
}

/* CUDA 13 dropped members of cudaDeviceProp, all of them after totalGlobalMem. */
#define PROPERTIES_SIZE_12 1032
#define PROPERTY(member, offset_12, attribute)                              \
    {                                                                       \
        offsetof(struct cudaDeviceProp, member), offset_12,                 \
            sizeof(((struct cudaDeviceProp *)0)->member) == sizeof(size_t), \
            CU_DEVICE_ATTRIBUTE_##attribute                                 \
    }
static const struct property {
    size_t offset, offset_12;
    bool is_size;
    CUdevice_attribute attribute;
} properties_from_attributes[] = {
    PROPERTY(major, 360, COMPUTE_CAPABILITY_MAJOR),
    PROPERTY(minor, 364, COMPUTE_CAPABILITY_MINOR),
    PROPERTY(multiProcessorCount, 388, MULTIPROCESSOR_COUNT),
    PROPERTY(warpSize, 308, WARP_SIZE),
    PROPERTY(maxThreadsPerBlock, 320, MAX_THREADS_PER_BLOCK),
    PROPERTY(maxThreadsDim[0], 324, MAX_BLOCK_DIM_X),
    PROPERTY(maxThreadsDim[1], 328, MAX_BLOCK_DIM_Y),
    PROPERTY(maxThreadsDim[2], 332, MAX_BLOCK_DIM_Z),
    PROPERTY(maxGridSize[0], 336, MAX_GRID_DIM_X),
    PROPERTY(maxGridSize[1], 340, MAX_GRID_DIM_Y),
    PROPERTY(maxGridSize[2], 344, MAX_GRID_DIM_Z),
    PROPERTY(maxThreadsPerMultiProcessor, 624, MAX_THREADS_PER_MULTIPROCESSOR),
    PROPERTY(maxBlocksPerMultiProcessor, 712, MAX_BLOCKS_PER_MULTIPROCESSOR),
    PROPERTY(regsPerBlock, 304, MAX_REGISTERS_PER_BLOCK),
    PROPERTY(regsPerMultiprocessor, 648, MAX_REGISTERS_PER_MULTIPROCESSOR),
    PROPERTY(sharedMemPerBlock, 296, MAX_SHARED_MEMORY_PER_BLOCK),
    PROPERTY(sharedMemPerBlockOptin, 696, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    PROPERTY(sharedMemPerMultiprocessor, 640, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    PROPERTY(totalConstMem, 352, TOTAL_CONSTANT_MEMORY),
    PROPERTY(memPitch, 312, MAX_PITCH),
    PROPERTY(textureAlignment, 368, TEXTURE_ALIGNMENT),
    PROPERTY(memoryBusWidth, 612, GLOBAL_MEMORY_BUS_WIDTH),
    PROPERTY(l2CacheSize, 616, L2_CACHE_SIZE),
    PROPERTY(asyncEngineCount, 600, ASYNC_ENGINE_COUNT),
    PROPERTY(canMapHostMemory, 400, CAN_MAP_HOST_MEMORY),
    PROPERTY(concurrentKernels, 576, CONCURRENT_KERNELS),
    PROPERTY(unifiedAddressing, 604, UNIFIED_ADDRESSING),
    PROPERTY(managedMemory, 652, MANAGED_MEMORY),
    PROPERTY(streamPrioritiesSupported, 628, STREAM_PRIORITIES_SUPPORTED),
    PROPERTY(cooperativeLaunch, 688, COOPERATIVE_LAUNCH),
    PROPERTY(pciBusID, 584, PCI_BUS_ID),
};

cudaError_t rt_device_properties(struct cudaDeviceProp *properties, int device, int major)
{
    if (!properties)
        return cudaErrorInvalidValue;
    memset(properties, 0, major == 12 ? PROPERTIES_SIZE_12 : sizeof *properties);
    TRY(DRIVER(cuDeviceGetName, properties->name, sizeof properties->name, device));
    TRY(DRIVER(cuDeviceGetUuid, &properties->uuid, device));
    TRY(DRIVER(cuDeviceTotalMem, &properties->totalGlobalMem, device));
    for (size_t i = 0; i < SIM_COUNT(properties_from_attributes); i++) {
        const struct property *property = &properties_from_attributes[i];
        void *member = (char *)properties + (major == 12 ? property->offset_12 : property->offset);
        int value;
        TRY(DRIVER(cuDeviceGetAttribute, &value, property->attribute, device));
        if (property->is_size)
            *(size_t *)member = (size_t)value;
        else
            *(int *)member = value;
    }
    return cudaSuccess;
}
