/* Activity records. Those of GPU work hold the simulator's times until they are delivered. */
#include "cupti/tracer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHUFFLE_REACH 16
#define POISON '#'

/* Each version's record is a prefix of this, so shorter ones are written by truncation. */
union record {
    CUpti_Activity any;
    CUpti_ActivityKernel10 kernel;
    CUpti_ActivityMemcpy6 copy;
    CUpti_ActivityMemcpyPtoP4 peer;
    CUpti_ActivityMemset4 fill;
    CUpti_ActivityAPI call;
    CUpti_ActivitySynchronization2 sync;
    uint8_t longest[224];
};

/* All four kinds of GPU record keep their times here. */
struct gpu_record {
    CUpti_ActivityKind kind;
    uint64_t other;
    uint64_t start, end;
};
_Static_assert(offsetof(struct gpu_record, start) == offsetof(CUpti_ActivityKernel10, start), "");
_Static_assert(offsetof(struct gpu_record, start) == offsetof(CUpti_ActivityMemcpy6, start), "");
_Static_assert(offsetof(struct gpu_record, start) == offsetof(CUpti_ActivityMemset4, start), "");
_Static_assert(offsetof(struct gpu_record, start) == offsetof(CUpti_ActivityMemcpyPtoP4, start),
               "");

/* A name that the client may read for a while. */
struct loan {
    struct loan *next;
    char text[];
};

static struct loan *shared_names;
static uint64_t gpu_record_count;
static atomic_bool fatal_error_due;

size_t record_size(CUpti_ActivityKind kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        if (version() >= CUPTI_13_1)
            return sizeof(union record);
        return version() >= CUPTI_13_0 ? sizeof(CUpti_ActivityKernel10)
                                       : sizeof(CUpti_ActivityKernel9);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return version() >= CUPTI_12_8 ? sizeof(CUpti_ActivityMemcpy6)
                                       : sizeof(CUpti_ActivityMemcpy5);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return sizeof(CUpti_ActivityMemcpyPtoP4);
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return sizeof(CUpti_ActivityMemset4);
    case CUPTI_ACTIVITY_KIND_DRIVER:
    case CUPTI_ACTIVITY_KIND_RUNTIME:
        return sizeof(CUpti_ActivityAPI);
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
        return version() >= CUPTI_12_8 ? sizeof(CUpti_ActivitySynchronization2)
                                       : sizeof(CUpti_ActivitySynchronization);
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        return version() >= CUPTI_12_6 ? sizeof(CUpti_ActivityMemory4)
                                       : sizeof(CUpti_ActivityMemory3);
    case CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION:
        return sizeof(CUpti_ActivityExternalCorrelation);
    default:
        return 0;
    }
}

static const char *lend(struct loan **list, const char *text)
{
    size_t size = strlen(text) + 1;
    struct loan *loan = sim_alloc(sizeof *loan + size);
    memcpy(loan->text, text, size);
    loan->next = *list;
    *list = loan;
    return loan->text;
}

/* The memory is kept for a while, so that a late reader finds the poison and not luck. */
void records_expire(struct loan *loan)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct loan *expired[1 << 14];
    static size_t oldest;
    pthread_mutex_lock(&lock);
    for (struct loan *next; loan; loan = next) {
        next = loan->next;
        memset(loan->text, POISON, strlen(loan->text));
        free(expired[oldest]);
        expired[oldest] = loan;
        oldest = (oldest + 1) % SIM_COUNT(expired);
    }
    pthread_mutex_unlock(&lock);
}

void records_poison_names(void)
{
    records_expire(shared_names);
    shared_names = NULL;
}

static const char *shared_name(struct sim_name *name)
{
    unsigned session = atomic_load(&tracer.session);
    if (name->tool_session != session) {
        name->tool_copy = lend(&shared_names, name->text);
        name->tool_session = session;
    }
    return name->tool_copy;
}

#define COMMON_FIELDS(work, correlation)                                                  \
    .deviceId = (work)->device, .contextId = (work)->context, .streamId = (work)->stream, \
    .correlationId = (correlation), .graphNodeId = (work)->graph_node, .graphId = (work)->graph

static CUpti_ActivityKernel10 kernel_record(const struct sim_work *work, uint32_t correlation)
{
    bool serial = atomic_load(&tracer.kinds) & KIND_BIT(KERNEL);
    return (CUpti_ActivityKernel10){
        .kind = serial ? CUPTI_ACTIVITY_KIND_KERNEL : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
        COMMON_FIELDS(work, correlation),
        .name = sim_controls()->names == SIM_NAMES_NULL ? NULL : shared_name(work->name),
        .gridX = (int32_t)work->grid[0],
        .gridY = (int32_t)work->grid[1],
        .gridZ = (int32_t)work->grid[2],
        .blockX = (int32_t)work->block[0],
        .blockY = (int32_t)work->block[1],
        .blockZ = (int32_t)work->block[2],
        .dynamicSharedMemory = (int32_t)work->shared_bytes,
        .registersPerThread = SIM_REGISTERS_PER_THREAD,
        .gridId = (int64_t)gpu_record_count + 1,
        .launchType = work->cooperative ? CUPTI_ACTIVITY_LAUNCH_TYPE_COOPERATIVE_SINGLE_DEVICE
                                        : CUPTI_ACTIVITY_LAUNCH_TYPE_REGULAR,
    };
}

static uint8_t copy_kind(const struct sim_work *work)
{
    enum {
        HOST,
        ARRAY,
        DEVICE
    };
    static const uint8_t sides[] = {[CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE] = HOST,
                                    [CUPTI_ACTIVITY_MEMORY_KIND_PINNED] = HOST,
                                    [CUPTI_ACTIVITY_MEMORY_KIND_ARRAY] = ARRAY,
                                    [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE] = DEVICE,
                                    [CUPTI_ACTIVITY_MEMORY_KIND_MANAGED] = DEVICE};
#define TO_EACH(from)                                                                   \
    {                                                                                   \
        CUPTI_ACTIVITY_MEMCPY_KIND_##from##TOH, CUPTI_ACTIVITY_MEMCPY_KIND_##from##TOA, \
            CUPTI_ACTIVITY_MEMCPY_KIND_##from##TOD                                      \
    }
    static const uint8_t kinds[3][3] = {TO_EACH(H), TO_EACH(A), TO_EACH(D)};
    uint8_t from = sides[work->from.kind], to = sides[work->to.kind];
    if (from != HOST && to != HOST && work->from.device != work->to.device)
        return CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
    return kinds[from][to];
}

static void describe_copy(union record *record, const struct sim_work *work, uint32_t correlation,
                          uint32_t runtime_correlation)
{
#define COPY_FIELDS                                                                             \
    COMMON_FIELDS(work, correlation),                                                           \
        .copyKind = copy_kind(work), .bytes = work->bytes, .srcKind = (uint8_t)work->from.kind, \
        .dstKind = (uint8_t)work->to.kind,                                                      \
        .flags = work->asynchronous ? CUPTI_ACTIVITY_FLAG_MEMCPY_ASYNC : 0
    if (copy_kind(work) == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP)
        record->peer = (CUpti_ActivityMemcpyPtoP4){.kind = CUPTI_ACTIVITY_KIND_MEMCPY2,
                                                   COPY_FIELDS,
                                                   .srcDeviceId = work->from.device,
                                                   .srcContextId = work->from.context,
                                                   .dstDeviceId = work->to.device,
                                                   .dstContextId = work->to.context};
    else
        record->copy = (CUpti_ActivityMemcpy6){.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                               COPY_FIELDS,
                                               .runtimeCorrelationId = runtime_correlation,
                                               .copyCount = 1};
}

static struct sim_name *disguise_of(const struct sim_work *work)
{
    static struct sim_name copy = {.text = "memcpy32_post"}, fill = {.text = "memset32"};
    static struct sim_name device_copy = {.text = "memcpy_post"};
    if (sim_controls()->known_bugs)
        return work->kind == SIM_WORK_COPY ? &copy : &fill;
    bool is_device_copy =
        work->kind == SIM_WORK_COPY && copy_kind(work) == CUPTI_ACTIVITY_MEMCPY_KIND_DTOD;
    return sim_controls()->copy_kernels && is_device_copy ? &device_copy : NULL;
}

/* In a graph instantiated before the attach, a copy or memset can be reported as a kernel. */
static void disguise_as_kernel(struct sim_work *work)
{
    if (!work->graph || work->kind == SIM_WORK_KERNEL ||
        work->graph_session == atomic_load(&tracer.session))
        return;
    struct sim_name *name = disguise_of(work);
    if (!name)
        return;
    work->name = name;
    work->kind = SIM_WORK_KERNEL;
    for (size_t i = 0; i < SIM_COUNT(work->grid); i++)
        work->grid[i] = work->block[i] = 1;
}

static bool is_nth(int64_t n)
{
    return n && gpu_record_count % (uint64_t)n == 0;
}

static bool loses_times(const struct sim_work *work)
{
    bool clock_bug = sim_controls()->known_bugs && work->kind == SIM_WORK_KERNEL &&
                     clock_is_custom() && version() >= CUPTI_12_6 && version() < CUPTI_13_1;
    return clock_bug || is_nth(sim_controls()->untimed);
}

void record_work(const struct sim_work *submitted, uint32_t correlation,
                 uint32_t runtime_correlation)
{
    struct sim_work shown = *submitted;
    const struct sim_work *work = &shown;
    union record record;
    memset(&record, 0, sizeof record);
    disguise_as_kernel(&shown);
    if (work->kind == SIM_WORK_KERNEL)
        record.kernel = kernel_record(work, correlation);
    else if (work->kind == SIM_WORK_COPY)
        describe_copy(&record, work, correlation, runtime_correlation);
    else
        record.fill = (CUpti_ActivityMemset4){
            .kind = CUPTI_ACTIVITY_KIND_MEMSET,
            COMMON_FIELDS(work, correlation),
            .value = work->value,
            .bytes = work->bytes,
            .memoryKind = (uint16_t)work->to.kind,
            .flags = work->asynchronous ? CUPTI_ACTIVITY_FLAG_MEMSET_ASYNC : 0};
    if (!(atomic_load(&tracer.kinds) >> record.any.kind & 1))
        return;

    gpu_record_count++;
    if (gpu_record_count == (uint64_t)sim_controls()->fatal)
        atomic_store(&fatal_error_due, true);
    if (is_nth(sim_controls()->drop)) {
        tracer.settings.dropped++;
        return;
    }
    if (!loses_times(work)) {
        bool reversed = is_nth(sim_controls()->reversed);
        record.kernel.start = reversed ? work->end : work->start;
        record.kernel.end = reversed ? work->start : work->end;
    }
    buffers_append(&record, work->end);
}

bool records_fatal_error_due(void)
{
    return atomic_load(&fatal_error_due) && atomic_exchange(&fatal_error_due, false);
}

void record_call(const struct sim_call *call, uint64_t end)
{
    static _Thread_local uint32_t process, system_thread;
    if (!process) {
        process = (uint32_t)getpid();
        system_thread = (uint32_t)gettid();
    }
    bool system_ids = tracer.settings.thread_id_type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    CUpti_ActivityAPI record = {
        .kind = call->domain == CUPTI_CB_DOMAIN_DRIVER_API ? CUPTI_ACTIVITY_KIND_DRIVER
                                                           : CUPTI_ACTIVITY_KIND_RUNTIME,
        .cbid = call->cbid,
        .start = call->tool.start,
        .end = end,
        .processId = process,
        .threadId = system_ids ? system_thread : (uint32_t)pthread_self(),
        .correlationId = call->tool.correlation,
        .returnValue = (uint32_t)call->result,
    };
    buffers_append(&record, 0);
}

void record_sync(const struct sim_call *call, uint64_t end)
{
    CUpti_ActivitySynchronization2 record = {
        .kind = CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
        .type = call->sync.type,
        .start = call->tool.start,
        .end = end,
        .correlationId = call->tool.correlation,
        .contextId = call->sync.context,
        .streamId = call->sync.stream,
        .cudaEventId = call->sync.event,
        .returnValue = (uint32_t)call->result,
    };
    buffers_append(&record, 0);
}

void record_allocation(const struct sim_allocation *allocation, uint32_t correlation, uint64_t time)
{
    CUpti_ActivityMemory4 record = {
        .kind = CUPTI_ACTIVITY_KIND_MEMORY2,
        .memoryOperationType = allocation->is_release
                                   ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE
                                   : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION,
        .memoryKind = allocation->place.kind,
        .correlationId = correlation,
        .address = allocation->address,
        .bytes = allocation->bytes,
        .timestamp = time,
        .processId = (uint32_t)getpid(),
        .deviceId = allocation->place.device,
        .contextId = allocation->place.context,
        .streamId = CUPTI_INVALID_STREAM_ID,
    };
    buffers_append(&record, 0);
}

uint64_t random_below(uint64_t limit)
{
    /* Knuth's MMIX generator; its high bits are the good ones. */
    static uint64_t state;
    if (!state)
        state = (uint64_t)sim_controls()->seed + 1;
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (state >> 32) * limit >> 32;
}

static bool is_kernel(CUpti_ActivityKind kind)
{
    return kind == CUPTI_ACTIVITY_KIND_KERNEL || kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
}

static void finish_times(uint8_t *data, const struct clock_line *line, uint64_t now)
{
    struct gpu_record record;
    memcpy(&record, data, sizeof record);
    bool on_gpu = is_kernel(record.kind) || record.kind == CUPTI_ACTIVITY_KIND_MEMCPY ||
                  record.kind == CUPTI_ACTIVITY_KIND_MEMCPY2 ||
                  record.kind == CUPTI_ACTIVITY_KIND_MEMSET;
    if (!on_gpu)
        return;
    uint64_t skew = (uint64_t)sim_controls()->gpu_skew_ns;
    bool timed = record.end && sim_max(record.start, record.end) <= now;
    uint64_t times[] = {timed ? clock_convert(line, record.start + skew) : 0,
                        timed ? clock_convert(line, record.end + skew) : 0};
    memcpy(data + offsetof(struct gpu_record, start), times, sizeof times);
}

static size_t size_at(const uint8_t *data)
{
    return record_size(((const CUpti_Activity *)data)->kind);
}

/* Writes the records back with each drawn at random from the next few. */
static void shuffle(uint8_t *data, size_t size)
{
    uint8_t *original = memcpy(sim_alloc(size), data, size);
    size_t candidates[SHUFFLE_REACH] = {0}; /* offsets */
    size_t candidate_count = 0, read = 0;
    for (size_t written = 0; read < size || candidate_count > 0;) {
        for (; candidate_count < SHUFFLE_REACH && read < size; read += size_at(original + read))
            candidates[candidate_count++] = read;
        size_t pick = random_below(candidate_count);
        size_t length = size_at(original + candidates[pick]);
        memcpy(data + written, original + candidates[pick], length);
        written += length;
        candidates[pick] = candidates[--candidate_count];
    }
    free(original);
}

struct loan *records_prepare(uint8_t *data, size_t size, uint64_t now)
{
    struct clock_line line = clock_calibrate();
    struct loan *loans = NULL;
    for (uint8_t *at = data; at < data + size; at += size_at(at)) {
        CUpti_ActivityKernel9 *kernel = (CUpti_ActivityKernel9 *)at;
        finish_times(at, &line, now);
        if (sim_controls()->names == SIM_NAMES_TRANSIENT && is_kernel(kernel->kind))
            kernel->name = lend(&loans, kernel->name);
    }
    shuffle(data, size);
    return loans;
}
