/* What NVML measures. The controls give the values; memory follows the driver's allocations. */
#include "common/boards.h"
#include "common/link.h"
#include "common/support.h"
#include "nvml/session.h"

#include <dlfcn.h>
#include <stdlib.h>

#define SM_CLOCK_LIMIT_MHZ 1410
#define MEMORY_CLOCK_MHZ 1593
#define WATTS_PER_BOARD 10 /* so that a reading shows which board it came from */
#define CONTEXT_BYTES (UINT64_C(400) << 20)
#define RESERVED_BYTES (UINT64_C(500) << 20)

/* A control's list of numbers: each reading takes the next, and the last stays. */
struct series {
    const char *variable;
    unsigned fallback;
    const char *rest;
};

static unsigned next_value(struct series *series, const char *control)
{
    if (!control)
        return series->fallback;
    const char *at = series->rest ? series->rest : control;
    char *end;
    unsigned long value = strtoul(at, &end, 0);
    if (end == at || (*end && *end != ','))
        sim_reject_control(series->variable, control, "whole numbers, with commas between");
    series->rest = *end ? end + 1 : at;
    return (unsigned)value;
}

/* Only a whole board has sensors. */
#define ON_BOARD(device, expression) \
    ANSWER(device, checked(device)->is_instance ? NVML_ERROR_INVALID_ARGUMENT : (expression))

static nvmlReturn_t read_utilisation(nvmlUtilization_t *rates)
{
    static struct series series = {"SIM_NVML_UTILISATION", 90, NULL};
    if (sim_controls()->mig)
        return NVML_ERROR_NOT_SUPPORTED;
    unsigned percent = next_value(&series, sim_controls()->utilisation);
    return STORE(rates, ((nvmlUtilization_t){.gpu = percent, .memory = percent / 2}));
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    return ON_BOARD(device, read_utilisation(utilization));
}

static uint64_t used_bytes(unsigned board)
{
    static __typeof__(simGetLink) *get_link;
    void *driver = get_link ? NULL : dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (driver)
        get_link = (__typeof__(get_link))dlsym(driver, "simGetLink");
    for (int ordinal = 0; get_link && ordinal < sim_controls()->devices; ordinal++)
        if (sim_board_of(ordinal) == board)
            return CONTEXT_BYTES + get_link()->allocated_bytes(ordinal);
    return 0;
}

static nvmlReturn_t read_memory(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    if (!memory || memory->version != nvmlMemory_v2)
        return memory ? NVML_ERROR_ARGUMENT_VERSION_MISMATCH : NVML_ERROR_INVALID_ARGUMENT;
    if (sim_controls()->mig && !device->is_instance)
        return NVML_ERROR_NO_PERMISSION;
    memory->total = SIM_BOARD_MEMORY_BYTES + CONTEXT_BYTES + RESERVED_BYTES;
    memory->reserved = RESERVED_BYTES;
    memory->used = used_bytes(device->board);
    memory->free = memory->total - memory->reserved - memory->used;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    return ANSWER(device, read_memory(checked(device), memory));
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    nvmlMemory_v2_t parts = {.version = nvmlMemory_v2};
    return ANSWER(device, read_memory(checked(device), &parts)
                              ?: STORE(memory, ((nvmlMemory_t){parts.total, parts.free,
                                                               parts.used + parts.reserved})));
}

static unsigned milliwatts(nvmlDevice_t device)
{
    static struct series series = {"SIM_NVML_WATTS", 200, NULL};
    return (next_value(&series, sim_controls()->watts) + device->board * WATTS_PER_BOARD) * 1000;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power)
{
    return ON_BOARD(device, STORE(power, milliwatts(device)));
}

static nvmlReturn_t read_fields(nvmlDevice_t device, int count, nvmlFieldValue_t *fields)
{
    for (int i = 0; fields && i < count; i++) {
        bool is_known = fields[i].fieldId == NVML_FI_DEV_POWER_INSTANT;
        fields[i].nvmlReturn = is_known ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
        fields[i].valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        fields[i].value.uiVal = is_known ? milliwatts(device) : 0;
    }
    return fields ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int valuesCount,
                                      nvmlFieldValue_t *values)
{
    return ON_BOARD(device, read_fields(device, valuesCount, values));
}

static unsigned limit_mhz(nvmlClockType_t type)
{
    return type == NVML_CLOCK_MEM ? MEMORY_CLOCK_MHZ : SM_CLOCK_LIMIT_MHZ;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock)
{
    static struct series series = {"SIM_NVML_SM_MHZ", SM_CLOCK_LIMIT_MHZ, NULL};
    return ON_BOARD(device,
                    STORE(clock, type == NVML_CLOCK_SM ? next_value(&series, sim_controls()->sm_mhz)
                                                       : limit_mhz(type)));
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock)
{
    return ON_BOARD(device, STORE(clock, limit_mhz(type)));
}

static unsigned reasons(void)
{
    static struct series series = {"SIM_NVML_THROTTLE", 0, NULL};
    return next_value(&series, sim_controls()->throttle);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long *clocksEventReasons)
{
    return ON_BOARD(device, STORE(clocksEventReasons, reasons()));
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long *clocksThrottleReasons)
{
    return ON_BOARD(device, STORE(clocksThrottleReasons, reasons()));
}
