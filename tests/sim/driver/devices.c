/* What a simulated device says about itself. Its limits are those of an A100. */
#include "driver/driver.h"

#include <stdio.h>

#define ATTRIBUTE(name) [CU_DEVICE_ATTRIBUTE_##name]
static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    ATTRIBUTE(MAX_THREADS_PER_BLOCK) = 1024,
    ATTRIBUTE(MAX_BLOCK_DIM_X) = 1024,
    ATTRIBUTE(MAX_BLOCK_DIM_Y) = 1024,
    ATTRIBUTE(MAX_BLOCK_DIM_Z) = 64,
    ATTRIBUTE(MAX_GRID_DIM_X) = INT32_MAX,
    ATTRIBUTE(MAX_GRID_DIM_Y) = 65535,
    ATTRIBUTE(MAX_GRID_DIM_Z) = 65535,
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK) = 49152,
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) = 166912,
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) = 167936,
    ATTRIBUTE(TOTAL_CONSTANT_MEMORY) = 65536,
    ATTRIBUTE(WARP_SIZE) = 32,
    ATTRIBUTE(MAX_PITCH) = INT32_MAX,
    ATTRIBUTE(MAX_REGISTERS_PER_BLOCK) = 65536,
    ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR) = 65536,
    ATTRIBUTE(CLOCK_RATE) = 1410000,
    ATTRIBUTE(MEMORY_CLOCK_RATE) = 1593000,
    ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH) = 5120,
    ATTRIBUTE(L2_CACHE_SIZE) = 40 << 20,
    ATTRIBUTE(TEXTURE_ALIGNMENT) = 512,
    ATTRIBUTE(MULTIPROCESSOR_COUNT) = 108,
    ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR) = 2048,
    ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR) = 32,
    ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR) = 8,
    ATTRIBUTE(ASYNC_ENGINE_COUNT) = 3,
    ATTRIBUTE(CAN_MAP_HOST_MEMORY) = 1,
    ATTRIBUTE(CONCURRENT_KERNELS) = 1,
    ATTRIBUTE(UNIFIED_ADDRESSING) = 1,
    ATTRIBUTE(MANAGED_MEMORY) = 1,
    ATTRIBUTE(STREAM_PRIORITIES_SUPPORTED) = 1,
    ATTRIBUTE(COOPERATIVE_LAUNCH) = 1,
};

CUresult device_check(CUdevice device)
{
    bool exists = device >= 0 && device < sim_controls()->devices;
    return exists ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult device_get(CUdevice *device, int ordinal)
{
    TRY(device_check(ordinal));
    return STORE(device, ordinal);
}

CUresult device_name(char *name, int size, CUdevice device)
{
    TRY(device_check(device));
    if (!name || size <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    (void)snprintf(name, (size_t)size, "Simulated GPU");
    return CUDA_SUCCESS;
}

CUresult device_uuid(CUuuid *uuid, CUdevice device, bool knows_mig)
{
    TRY(device_check(device));
    CUuuid made;
    sim_uuid(made.bytes, sim_board_of(device), knows_mig && sim_controls()->mig);
    return STORE(uuid, made);
}

CUresult device_bus_id(char *text, int size, CUdevice device)
{
    TRY(device_check(device));
    if (!text || size <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    (void)snprintf(text, (size_t)size, "0000:%02X:00.0", (unsigned)device + 1);
    return CUDA_SUCCESS;
}

CUresult device_memory(size_t *bytes, CUdevice device)
{
    TRY(device_check(device));
    return STORE(bytes, SIM_BOARD_MEMORY_BYTES);
}

CUresult device_attribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    TRY(device_check(device));
    if (attribute < 1 || attribute >= CU_DEVICE_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    return STORE(value,
                 attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID ? device + 1 : attributes[attribute]);
}

CUresult device_capability(int *major, int *minor, CUdevice device)
{
    TRY(device_attribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    return device_attribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

CUresult device_can_access_peer(int *can, CUdevice device, CUdevice peer)
{
    TRY(device_check(device));
    TRY(device_check(peer));
    return STORE(can, device != peer);
}

CUresult error_name(CUresult error, const char **name)
{
    static const char *const names[] = {
#include "driver_errors.inc"
    };
    const char *found = (size_t)error < SIM_COUNT(names) ? names[error] : NULL;
    TRY(STORE(name, found));
    return found ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
