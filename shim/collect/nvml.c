#include "collect/nvml.h"

#if __has_include(<nvml.h>)

#include "base/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SONAME "libnvidia-ml.so.1"
#define MILLIWATTS_PER_WATT 1000
#define MIB_SHIFT 20

/* X(name, the name whose type it has). Any may be missing from a driver's release. */
#define FUNCTIONS(X)                                                                      \
    X(Init_v2, Init_v2)                                                                   \
    X(ErrorString, ErrorString)                                                           \
    X(DeviceGetHandleByUUID, DeviceGetHandleByUUID)                                       \
    X(DeviceGetDeviceHandleFromMigDeviceHandle, DeviceGetDeviceHandleFromMigDeviceHandle) \
    X(DeviceGetUtilizationRates, DeviceGetUtilizationRates)                               \
    X(DeviceGetMemoryInfo_v2, DeviceGetMemoryInfo_v2)                                     \
    X(DeviceGetMemoryInfo, DeviceGetMemoryInfo)                                           \
    X(DeviceGetFieldValues, DeviceGetFieldValues)                                         \
    X(DeviceGetPowerUsage, DeviceGetPowerUsage)                                           \
    X(DeviceGetClockInfo, DeviceGetClockInfo)                                             \
    X(DeviceGetMaxClockInfo, DeviceGetMaxClockInfo)                                       \
    X(DeviceGetCurrentClocksEventReasons, DeviceGetCurrentClocksEventReasons)             \
    X(DeviceGetCurrentClocksThrottleReasons, DeviceGetCurrentClocksEventReasons)

static struct {
#define DECLARE(name, model) __typeof__(nvml##model) *name;
    FUNCTIONS(DECLARE)
} api;

#define CALL(name, ...) (api.name ? api.name(__VA_ARGS__) : NVML_ERROR_FUNCTION_NOT_FOUND)

/* The toolkit's stub, which images link to this name to build without a GPU, writes to stdout. */
static bool is_stub(void *library)
{
    char path[PATH_MAX];
    const char *mapped = sp_loader_path_of(sp_loader_symbol(library, "nvmlInit_v2"));
    return mapped && realpath(mapped, path) && strstr(path, "/stubs/libnvidia-ml");
}

static void *open_library(const char *path)
{
    void *library = sp_loader_open(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        dlerror();
    if (!library || !is_stub(library))
        return library;
    dlclose(library);
    return NULL;
}

static bool name_drivers_neighbour(const char *path, void *neighbour)
{
    const char *name = strrchr(path, '/');
    if (!name || !sp_loader_is_named(path, "libcuda.so"))
        return false;
    (void)snprintf(neighbour, PATH_MAX, "%.*s/" SONAME, (int)(name - path), path);
    return true;
}

const char *sp_nvml_load(void)
{
    void *library = open_library(SONAME);
    char neighbour[PATH_MAX] = "";
    if (!library)
        sp_loader_each(name_drivers_neighbour, neighbour);
    if (*neighbour)
        library = open_library(neighbour);
    if (!library)
        return "there is no " SONAME;
#define LOOK_UP(name, model) \
    api.name = (__typeof__(api.name))sp_loader_symbol(library, "nvml" #name);
    FUNCTIONS(LOOK_UP)
    return NULL;
}

static const char *failure_of(nvmlReturn_t result)
{
    if (result == NVML_SUCCESS)
        return NULL;
    const char *text = api.ErrorString ? api.ErrorString(result) : NULL;
    return text ? text : "unknown error";
}

const char *sp_nvml_initialise(void)
{
    return failure_of(api.Init_v2 ? api.Init_v2() : NVML_ERROR_FUNCTION_NOT_FOUND);
}

static nvmlReturn_t find_as(const char *kind, const struct sp_uuid *uuid, nvmlDevice_t *handle)
{
    char text[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    char *end = stpcpy(text, kind);
    for (size_t i = 0; i < sizeof uuid->bytes; i++) {
        bool begins_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        end += snprintf(end, sizeof "-ff", "%s%02x", begins_group ? "-" : "", uuid->bytes[i]);
    }
    return CALL(DeviceGetHandleByUUID, text, handle);
}

const char *sp_nvml_find(struct sp_nvml_gpu *gpu, const struct sp_uuid *uuid)
{
    nvmlDevice_t handle = NULL;
    nvmlReturn_t result = find_as("GPU", uuid, &handle);
    if (result != NVML_SUCCESS && find_as("MIG", uuid, &handle) != NVML_SUCCESS)
        return failure_of(result);
    /* Power and clocks belong to the board. NVML may find an instance under either prefix. */
    nvmlDevice_t board = NULL;
    if (CALL(DeviceGetDeviceHandleFromMigDeviceHandle, handle, &board) != NVML_SUCCESS)
        board = handle;
    *gpu = (struct sp_nvml_gpu){.handle = handle, .board = board};
    return NULL;
}

static nvmlReturn_t read_utilisation(const struct sp_nvml_gpu *gpu, unsigned *percent)
{
    nvmlUtilization_t rates = {0};
    nvmlReturn_t result = CALL(DeviceGetUtilizationRates, gpu->handle, &rates);
    *percent = rates.gpu;
    return result;
}

/* As nvidia-smi gives it: without what the driver reserves. */
static nvmlReturn_t read_memory(const struct sp_nvml_gpu *gpu, unsigned *mib)
{
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    nvmlReturn_t result = CALL(DeviceGetMemoryInfo_v2, gpu->handle, &memory);
    *mib = (unsigned)(memory.used >> MIB_SHIFT);
    return result;
}

static nvmlReturn_t read_gross_memory(const struct sp_nvml_gpu *gpu, unsigned *mib)
{
    nvmlMemory_t memory = {0};
    nvmlReturn_t result = CALL(DeviceGetMemoryInfo, gpu->handle, &memory);
    *mib = (unsigned)(memory.used >> MIB_SHIFT);
    return result;
}

static unsigned to_watts(unsigned milliwatts)
{
    return (milliwatts + MILLIWATTS_PER_WATT / 2) / MILLIWATTS_PER_WATT;
}

static nvmlReturn_t read_power(const struct sp_nvml_gpu *gpu, unsigned *watts)
{
    nvmlFieldValue_t field = {.fieldId = NVML_FI_DEV_POWER_INSTANT};
    nvmlReturn_t result = CALL(DeviceGetFieldValues, gpu->board, 1, &field);
    *watts = to_watts(field.value.uiVal);
    return result == NVML_SUCCESS ? field.nvmlReturn : result;
}

/* Recent GPUs average this over a second, which is longer than most windows. */
static nvmlReturn_t read_mean_power(const struct sp_nvml_gpu *gpu, unsigned *watts)
{
    unsigned milliwatts = 0;
    nvmlReturn_t result = CALL(DeviceGetPowerUsage, gpu->board, &milliwatts);
    *watts = to_watts(milliwatts);
    return result;
}

static nvmlReturn_t read_sm_clock(const struct sp_nvml_gpu *gpu, unsigned *mhz)
{
    return CALL(DeviceGetClockInfo, gpu->board, NVML_CLOCK_SM, mhz);
}

static nvmlReturn_t read_sm_clock_limit(const struct sp_nvml_gpu *gpu, unsigned *mhz)
{
    return CALL(DeviceGetMaxClockInfo, gpu->board, NVML_CLOCK_SM, mhz);
}

static nvmlReturn_t read_memory_clock(const struct sp_nvml_gpu *gpu, unsigned *mhz)
{
    return CALL(DeviceGetClockInfo, gpu->board, NVML_CLOCK_MEM, mhz);
}

static nvmlReturn_t read_event_reasons(const struct sp_nvml_gpu *gpu, unsigned *bits)
{
    unsigned long long reasons = 0;
    nvmlReturn_t result = CALL(DeviceGetCurrentClocksEventReasons, gpu->board, &reasons);
    *bits = (unsigned)reasons;
    return result;
}

/* The same, under its name before driver 535. */
static nvmlReturn_t read_throttle_reasons(const struct sp_nvml_gpu *gpu, unsigned *bits)
{
    unsigned long long reasons = 0;
    nvmlReturn_t result = CALL(DeviceGetCurrentClocksThrottleReasons, gpu->board, &reasons);
    *bits = (unsigned)reasons;
    return result;
}

/* A counter's ways are in order of preference. */
static const struct {
    enum sp_counter_id counter;
    nvmlReturn_t (*read)(const struct sp_nvml_gpu *gpu, unsigned *value);
} ways[] = {
    {SP_COUNTER_UTILISATION, read_utilisation},
    {SP_COUNTER_MEMORY, read_memory},
    {SP_COUNTER_MEMORY, read_gross_memory},
    {SP_COUNTER_POWER, read_power},
    {SP_COUNTER_POWER, read_mean_power},
    {SP_COUNTER_SM_CLOCK, read_sm_clock},
    {SP_COUNTER_SM_CLOCK_MAX, read_sm_clock_limit},
    {SP_COUNTER_MEMORY_CLOCK, read_memory_clock},
    {SP_COUNTER_THROTTLE, read_event_reasons},
    {SP_COUNTER_THROTTLE, read_throttle_reasons},
};

static bool is_refusal(nvmlReturn_t result)
{
    return result == NVML_ERROR_NOT_SUPPORTED || result == NVML_ERROR_FUNCTION_NOT_FOUND ||
           result == NVML_ERROR_NO_PERMISSION || result == NVML_ERROR_INVALID_ARGUMENT ||
           result == NVML_ERROR_ARGUMENT_VERSION_MISMATCH || result == NVML_ERROR_GPU_IS_LOST;
}

struct sp_gpu_values sp_nvml_read(struct sp_nvml_gpu *gpu)
{
    struct sp_gpu_values values = {0};
    for (size_t i = 0; i < SP_COUNT(ways); i++) {
        uint32_t bit = 1U << ways[i].counter;
        if ((values.known & bit) || (gpu->unsupported & 1U << i))
            continue;
        nvmlReturn_t result = ways[i].read(gpu, &values.of[ways[i].counter]);
        if (result == NVML_SUCCESS)
            values.known |= bit;
        else if (is_refusal(result))
            gpu->unsupported |= 1U << i;
    }
    return values;
}

#else

static const char absent[] = "stepprof was built without nvml.h";

const char *sp_nvml_load(void)
{
    return absent;
}

const char *sp_nvml_initialise(void)
{
    return absent;
}

const char *sp_nvml_find(struct sp_nvml_gpu *gpu, const struct sp_uuid *uuid)
{
    (void)gpu, (void)uuid;
    return absent;
}

struct sp_gpu_values sp_nvml_read(struct sp_nvml_gpu *gpu)
{
    (void)gpu;
    return (struct sp_gpu_values){0};
}

#endif
