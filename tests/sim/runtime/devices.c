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

#define PROPERTY(member, attribute)                                         \
    {                                                                       \
        offsetof(struct cudaDeviceProp, member),                            \
            sizeof(((struct cudaDeviceProp *)0)->member) == sizeof(size_t), \
            CU_DEVICE_ATTRIBUTE_##attribute                                 \
    }
static const struct property {
    size_t offset;
    bool is_size;
    CUdevice_attribute attribute;
} properties_from_attributes[] = {
    PROPERTY(major, COMPUTE_CAPABILITY_MAJOR),
    PROPERTY(minor, COMPUTE_CAPABILITY_MINOR),
    PROPERTY(multiProcessorCount, MULTIPROCESSOR_COUNT),
    PROPERTY(warpSize, WARP_SIZE),
    PROPERTY(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK),
    PROPERTY(maxThreadsDim[0], MAX_BLOCK_DIM_X),
    PROPERTY(maxThreadsDim[1], MAX_BLOCK_DIM_Y),
    PROPERTY(maxThreadsDim[2], MAX_BLOCK_DIM_Z),
    PROPERTY(maxGridSize[0], MAX_GRID_DIM_X),
    PROPERTY(maxGridSize[1], MAX_GRID_DIM_Y),
    PROPERTY(maxGridSize[2], MAX_GRID_DIM_Z),
    PROPERTY(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR),
    PROPERTY(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR),
    PROPERTY(regsPerBlock, MAX_REGISTERS_PER_BLOCK),
    PROPERTY(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR),
    PROPERTY(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK),
    PROPERTY(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    PROPERTY(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    PROPERTY(totalConstMem, TOTAL_CONSTANT_MEMORY),
    PROPERTY(memPitch, MAX_PITCH),
    PROPERTY(textureAlignment, TEXTURE_ALIGNMENT),
    PROPERTY(memoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH),
    PROPERTY(l2CacheSize, L2_CACHE_SIZE),
    PROPERTY(asyncEngineCount, ASYNC_ENGINE_COUNT),
    PROPERTY(canMapHostMemory, CAN_MAP_HOST_MEMORY),
    PROPERTY(concurrentKernels, CONCURRENT_KERNELS),
    PROPERTY(unifiedAddressing, UNIFIED_ADDRESSING),
    PROPERTY(managedMemory, MANAGED_MEMORY),
    PROPERTY(streamPrioritiesSupported, STREAM_PRIORITIES_SUPPORTED),
    PROPERTY(cooperativeLaunch, COOPERATIVE_LAUNCH),
    PROPERTY(pciBusID, PCI_BUS_ID),
};

cudaError_t rt_device_properties(struct cudaDeviceProp *properties, int device)
{
    if (!properties)
        return cudaErrorInvalidValue;
    memset(properties, 0, sizeof *properties);
    TRY(DRIVER(cuDeviceGetName, properties->name, sizeof properties->name, device));
    TRY(DRIVER(cuDeviceGetUuid, &properties->uuid, device));
    TRY(DRIVER(cuDeviceTotalMem, &properties->totalGlobalMem, device));
    for (size_t i = 0; i < SIM_COUNT(properties_from_attributes); i++) {
        const struct property *property = &properties_from_attributes[i];
        void *member = (char *)properties + property->offset;
        int value;
        TRY(DRIVER(cuDeviceGetAttribute, &value, property->attribute, device));
        if (property->is_size)
            *(size_t *)member = (size_t)value;
        else
            *(int *)member = value;
    }
    return cudaSuccess;
}
