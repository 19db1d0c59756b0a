#include "collect/cupti_records.h"

#include "base/clock.h"
#include "base/glob.h"
#include "base/intern.h"
#include "collect/cupti_api.h"
#include "collect/cupti_clock.h"
#include "collect/gpus.h"
#include "trace/inbox.h"

#include <stdio.h>
#include <string.h>

/*
 * Records are read through the struct versions of CUDA 12.0. Later versions only append fields, so
 * one binary reads them all, and CUPTI itself steps from record to record.
 */
typedef CUpti_ActivityKernel9 kernel_record;
typedef CUpti_ActivityMemcpy5 copy_record;
typedef CUpti_ActivityMemcpyPtoP4 peer_copy_record;
typedef CUpti_ActivityMemset4 memset_record;
typedef CUpti_ActivityMemory3 allocation_record;

#define MOST_CALLBACK_IDS 2048
#define BATCH_EVENTS 32 /* small: a host thread's flush runs this on the host's stack */

struct api_call {
    const char *name;
    enum sp_op op;
    bool noise;
};

static struct api_call runtime_calls[MOST_CALLBACK_IDS], driver_calls[MOST_CALLBACK_IDS];

/* The first match counts. */
static const struct {
    const char *glob;
    enum sp_op op;
} call_classes[] = {
    {"cu*GraphLaunch", SP_OP_GRAPH}, {"cu*LaunchHostFunc", SP_OP_OTHER},
    {"cuLaunch*", SP_OP_KERNEL},     {"*cudaLaunch*", SP_OP_KERNEL},
    {"cuMemcpy*", SP_OP_COPY},       {"cudaMemcpy*", SP_OP_COPY},
    {"cuMemset*", SP_OP_MEMSET},     {"cudaMemset*", SP_OP_MEMSET},
    {"cu*FabricCpy*", SP_OP_COPY},
};

/* What libraries, and our own hooks, ask around every launch. */
static const char *const noise[] = {
    "cudaGetDevice",      "cuda*LastError",
    "*CallConfiguration", "cu*StreamIsCapturing",
    "cuCtxGetCurrent",    "cuFuncGetName",
    "cuKernelGetName",    "cuCtxGetDevice",
    "cuDeviceGetUuid",    "cuDevicePrimaryCtxGetState",
};

static struct api_call classify(const char *full_name)
{
    /* "cudaLaunchKernel_ptsz_v7000" is cudaLaunchKernel: no CUDA call has an inner underscore. */
    char name[128];
    size_t leading = strspn(full_name, "_");
    int length = (int)(leading + strcspn(full_name + leading, "_"));
    (void)snprintf(name, sizeof name, "%.*s", length, full_name);
    struct api_call call = {sp_intern(name), SP_OP_OTHER, false};
    for (size_t i = 0; i < SP_COUNT(noise); i++)
        call.noise |= sp_glob_match(noise[i], name);
    for (size_t i = 0; i < SP_COUNT(call_classes); i++) {
        if (sp_glob_match(call_classes[i].glob, name))
            return (struct api_call){call.name, call_classes[i].op, false};
    }
    return call;
}

static void learn_calls(CUpti_CallbackDomain domain, struct api_call *calls)
{
    for (uint32_t id = 0; id < MOST_CALLBACK_IDS; id++) {
        const char *name = NULL;
        bool named = id > 0 && sp_cupti.GetCallbackName(domain, id, &name) == CUPTI_SUCCESS && name;
        calls[id] = named ? classify(name) : (struct api_call){"unknown call", SP_OP_OTHER, false};
    }
}

void sp_cupti_records_prepare(void)
{
    if (runtime_calls[0].name)
        return;
    learn_calls(CUPTI_CB_DOMAIN_RUNTIME_API, runtime_calls);
    learn_calls(CUPTI_CB_DOMAIN_DRIVER_API, driver_calls);
}

static bool read_api(const CUpti_ActivityAPI *record, struct sp_event *event)
{
    bool is_runtime = record->kind == CUPTI_ACTIVITY_KIND_RUNTIME;
    uint32_t id = record->cbid < MOST_CALLBACK_IDS ? record->cbid : 0;
    const struct api_call *call = is_runtime ? &runtime_calls[id] : &driver_calls[id];
    *event = (struct sp_event){
        .kind = is_runtime ? SP_EVENT_RUNTIME_API : SP_EVENT_DRIVER_API,
        .op = call->op,
        .name = call->name,
        .start = record->start,
        .end = record->end,
        .thread = record->threadId,
        .correlation = record->correlationId,
    };
    return !call->noise;
}

/* The GPU records name their common fields alike, at different offsets. */
#define GPU_EVENT(record, operation)                           \
    ((struct sp_event){.kind = SP_EVENT_GPU,                   \
                       .op = (operation),                      \
                       .start = (record)->start,               \
                       .end = (record)->end,                   \
                       .correlation = (record)->correlationId, \
                       .gpu = {.device = (record)->deviceId,   \
                               .context = (record)->contextId, \
                               .stream = (record)->streamId,   \
                               .graph = (record)->graphId,     \
                               .graph_node = (record)->graphNodeId}})

static void read_kernel(const kernel_record *record, struct sp_event *event)
{
    *event = GPU_EVENT(record, SP_OP_KERNEL);
    event->name = sp_intern(record->name ? record->name : "unknown");
    event->gpu.kernel = (__typeof__(event->gpu.kernel)){
        .grid = {record->gridX, record->gridY, record->gridZ},
        .block = {record->blockX, record->blockY, record->blockZ},
        .shared_bytes = record->staticSharedMemory + record->dynamicSharedMemory,
        .registers = record->registersPerThread,
    };
}

static const char *memory_name(unsigned kind)
{
    static const char *const names[] = {"Unknown", "Pageable", "Pinned",        "Device",
                                        "Array",   "Managed",  "Device Static", "Managed Static"};
    return names[kind < SP_COUNT(names) ? kind : 0];
}

static const char *copy_name(unsigned direction, unsigned from, unsigned to)
{
    static const char *const directions[] = {"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                             "AtoD",    "DtoA", "DtoD", "HtoH", "PtoP"};
    char name[64];
    (void)snprintf(name, sizeof name, "Memcpy %s (%s -> %s)",
                   directions[direction < SP_COUNT(directions) ? direction : 0], memory_name(from),
                   memory_name(to));
    return sp_intern(name);
}

static void read_copy(const copy_record *record, struct sp_event *event)
{
    *event = GPU_EVENT(record, SP_OP_COPY);
    if (event->correlation == 0)
        event->correlation = record->runtimeCorrelationId;
    event->name = copy_name(record->copyKind, record->srcKind, record->dstKind);
    event->gpu.memory = (__typeof__(event->gpu.memory)){.bytes = record->bytes};
}

static void read_peer_copy(const peer_copy_record *record, struct sp_event *event)
{
    *event = GPU_EVENT(record, SP_OP_COPY);
    event->name = copy_name(record->copyKind, record->srcKind, record->dstKind);
    event->gpu.memory =
        (__typeof__(event->gpu.memory)){record->bytes, record->srcDeviceId, record->dstDeviceId};
}

static void read_memset(const memset_record *record, struct sp_event *event)
{
    char name[32];
    (void)snprintf(name, sizeof name, "Memset (%s)", memory_name(record->memoryKind));
    *event = GPU_EVENT(record, SP_OP_MEMSET);
    event->name = sp_intern(name);
    event->gpu.memory = (__typeof__(event->gpu.memory)){.bytes = record->bytes};
}

static bool read_allocation(const allocation_record *record, struct sp_event *event)
{
    bool is_release = record->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
    *event = (struct sp_event){
        .kind = SP_EVENT_ALLOCATION,
        .op = SP_OP_OTHER,
        .name = memory_name(record->memoryKind),
        .start = record->timestamp,
        .end = record->timestamp,
        .correlation = record->correlationId,
        .allocation =
            {
                .address = record->address,
                .bytes = record->bytes,
                /* The host's memory may belong to no device. */
                .device = record->deviceId < SP_MOST_GPUS ? (uint16_t)record->deviceId : 0,
                .is_release = is_release,
                .is_on_host = record->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED ||
                              record->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE,
            },
    };
    return is_release ||
           record->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
}

static bool read_record(const CUpti_Activity *record, struct sp_event *event)
{
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
        return read_api((const CUpti_ActivityAPI *)record, event);
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        read_kernel((const kernel_record *)record, event);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        read_copy((const copy_record *)record, event);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        read_peer_copy((const peer_copy_record *)record, event);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        read_memset((const memset_record *)record, event);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        return read_allocation((const allocation_record *)record, event);
    default:
        return false;
    }
}

/* False for a call that was under way when tracing began or ended; our hook has that one. */
static bool set_times(struct sp_event *event, const struct sp_cupti_clock *clock)
{
    event->correlated = true;
    bool has_times = event->start != 0 && event->end != 0;
    if (has_times)
        sp_cupti_clock_convert(clock, event->kind == SP_EVENT_GPU, &event->start, &event->end);
    event->untimed = !has_times || event->end < event->start;
    if (event->untimed)
        event->start = event->end = sp_now();
    return !event->untimed || event->kind == SP_EVENT_GPU;
}

void sp_cupti_records_read(uint8_t *buffer, size_t size)
{
    struct sp_cupti_clock clock = sp_cupti_clock_now();
    struct sp_event events[BATCH_EVENTS];
    size_t count = 0;
    CUpti_Activity *record = NULL;
    CUptiResult result;
    while ((result = sp_cupti.ActivityGetNextRecord(buffer, size, &record)) == CUPTI_SUCCESS) {
        count += read_record(record, &events[count]) && set_times(&events[count], &clock);
        if (count == BATCH_EVENTS) {
            sp_inbox_add(events, count);
            count = 0;
        }
    }
    sp_inbox_add(events, count);
    /* An unfinished record hides the rest of its buffer. The launch count shows what that cost. */
    if (result != CUPTI_ERROR_MAX_LIMIT_REACHED)
        sp_inbox_lose(&(struct sp_loss){1, sp_now(), sp_now()});
}
