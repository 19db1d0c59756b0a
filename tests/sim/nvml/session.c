/* NVML's lock, count of users and handles. */
#include "nvml/session.h"

#include "common/boards.h"
#include "common/faults.h"
#include "common/support.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MOST_BOARDS 256

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sim_faults faults;
static unsigned users;
static struct nvmlDevice_st handles[2 * MOST_BOARDS];

static _Noreturn void forbid(const char *what)
{
    dprintf(STDERR_FILENO, "sim-nvml: %s\n", what);
    abort();
}

__attribute__((constructor)) static void load(void)
{
    sim_log("nvml", "load", "-");
    faults = sim_faults_parse("nvml", sim_controls()->nvml_fail, sim_controls()->nvml_delay);
    for (unsigned i = 0; i < 2 * MOST_BOARDS; i++)
        handles[i] = (struct nvmlDevice_st){i / 2, i % 2};
}

static unsigned board_count(void)
{
    return sim_controls()->devices < MOST_BOARDS ? (unsigned)sim_controls()->devices : MOST_BOARDS;
}

static nvmlDevice_t handle_of(unsigned board, bool is_instance)
{
    return &handles[2 * board + is_instance];
}

nvmlDevice_t checked(nvmlDevice_t device)
{
    if (device < handles || device >= handle_of(board_count(), false))
        forbid("a handle that NVML did not give");
    return device;
}

static nvmlReturn_t begin(const char *function, nvmlDevice_t device)
{
    char board[16] = "-";
    if (device)
        (void)snprintf(board, sizeof board, "%u", checked(device)->board);
    pthread_mutex_lock(&lock);
    sim_log("nvml", function, board);
    return (nvmlReturn_t)sim_faults_inject(&faults, function);
}

nvmlReturn_t enter(const char *function, nvmlDevice_t device)
{
    nvmlReturn_t result = begin(function, device);
    return users == 0 ? NVML_ERROR_UNINITIALIZED : result;
}

nvmlReturn_t leave(nvmlReturn_t result)
{
    pthread_mutex_unlock(&lock);
    return result;
}

static nvmlReturn_t initialise(const char *function)
{
    nvmlReturn_t result = begin(function, NULL);
    if (result == NVML_SUCCESS && board_count() == 0)
        result = NVML_ERROR_DRIVER_NOT_LOADED;
    users += result == NVML_SUCCESS;
    return leave(result);
}

nvmlReturn_t nvmlInit(void)
{
    return initialise(__func__);
}

nvmlReturn_t nvmlInit_v2(void)
{
    return initialise(__func__);
}

nvmlReturn_t nvmlInitWithFlags(unsigned flags)
{
    (void)flags;
    return initialise(__func__);
}

nvmlReturn_t nvmlShutdown(void)
{
    return ANSWER(NULL, (users--, NVML_SUCCESS));
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    switch (result) {
    case NVML_SUCCESS:
        return "Success";
    case NVML_ERROR_NOT_FOUND:
        return "Not Found";
    case NVML_ERROR_DRIVER_NOT_LOADED:
        return "Driver Not Loaded";
    default:
        return "Unknown Error";
    }
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *deviceCount)
{
    return ANSWER(NULL, STORE(deviceCount, board_count()));
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    return ANSWER(NULL, index < board_count() ? STORE(device, handle_of(index, false))
                                              : NVML_ERROR_INVALID_ARGUMENT);
}

static nvmlReturn_t write_text(char *out, unsigned size, const char *text)
{
    if (!out)
        return NVML_ERROR_INVALID_ARGUMENT;
    bool fits = (unsigned)snprintf(out, size, "%s", text) < size;
    return fits ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

static nvmlReturn_t write_uuid(const struct nvmlDevice_st *device, char *out, unsigned size)
{
    unsigned char b[SIM_UUID_BYTES];
    char text[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    sim_uuid(b, device->board, device->is_instance);
    (void)snprintf(text, sizeof text,
                   "%s-%02x%02x%02x%02x-%02x%02x-%02x%02x-%02x%02x-%02x%02x%02x%02x%02x%02x",
                   device->is_instance ? "MIG" : "GPU", b[0], b[1], b[2], b[3], b[4], b[5], b[6],
                   b[7], b[8], b[9], b[10], b[11], b[12], b[13], b[14], b[15]);
    return write_text(out, size, text);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length)
{
    return ANSWER(device, write_uuid(checked(device), uuid, length));
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length)
{
    return ANSWER(checked(device), write_text(name, length, "Simulated GPU"));
}

static nvmlReturn_t find(const char *uuid, nvmlDevice_t *device)
{
    for (nvmlDevice_t at = handles; uuid && at < handle_of(board_count(), false); at++) {
        char text[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
        write_uuid(at, text, sizeof text);
        if (strcmp(text, uuid) == 0 && (!at->is_instance || sim_controls()->mig))
            return STORE(device, at);
    }
    return uuid ? NVML_ERROR_NOT_FOUND : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    return ANSWER(NULL, find(uuid, device));
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t migDevice,
                                                          nvmlDevice_t *device)
{
    return ANSWER(migDevice, checked(migDevice)->is_instance
                                 ? STORE(device, handle_of(migDevice->board, false))
                                 : NVML_ERROR_INVALID_ARGUMENT);
}
