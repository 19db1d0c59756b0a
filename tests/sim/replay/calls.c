/* Turns rows into CUDA calls. Only one thread plays at a time, so nothing here needs a lock. */
#include "replay/replay.h"

#include <cudaTypedefs.h>
#include <cuda_profiler_api.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define DEFAULT_STREAM_ID 7
#define UNWAITED_NS 100 /* how long work lasts at --speed 0 */
#define ALLOCATION_BYTES 4096
#define ADDRESS(pointer) ((CUdeviceptr)(uintptr_t)(pointer))

static const struct sim_link *sim;
static PFN_cuLaunchKernelEx_v11060 launch_kernel_ex;
static cudaLibrary_t library;

/* As large as the largest copy, and never touched. */
static struct {
    void *device, *other_device, *peer, *pinned, *pageable;
} memory;

struct allocations {
    void **pointers;
    size_t count;
};
static struct allocations device_allocations, host_allocations;

/* Rows do not say which event they mean, so each use takes the latest that can be meant. */
static struct {
    cudaEvent_t latest;
    cudaEvent_t on_known_stream, on_unknown_stream, never_recorded, captured;
} events;

/* While a capture is open every call goes to its stream, which flattens its branches. */
static cudaStream_t capture_stream, spare_stream;
static _Thread_local cudaStream_t last_stream;

static void check(size_t line, const char *what, int result)
{
    if (result != cudaSuccess)
        fail(line, "%s failed: %s", what, cudaGetErrorName((cudaError_t)result));
}
#define SET_UP(function, ...) check(0, #function, function(__VA_ARGS__))

static cudaStream_t stream_of(const struct call *call)
{
    if (capture_stream)
        return capture_stream;
    if (call->stream)
        last_stream = call->stream->handle;
    return last_stream;
}

static int launch_work(const struct work *work, cudaStream_t stream)
{
    return cudaLaunchKernel(work->kernel->handle, work->grid, work->block, NULL, 0, stream);
}

static int launch(const struct call *call)
{
    return launch_work(&call->work, stream_of(call));
}

static int launch_extended(const struct call *call)
{
    cudaLaunchConfig_t config = {call->work.grid, call->work.block, .stream = stream_of(call)};
    return cudaLaunchKernelExC(&config, call->work.kernel->handle, NULL);
}

static int launch_cooperative(const struct call *call)
{
    const struct work *work = &call->work;
    return cudaLaunchCooperativeKernel(work->kernel->handle, work->grid, work->block, NULL, 0,
                                       stream_of(call));
}

#define DRIVER_SHAPE(call)                                                               \
    (call)->work.grid.x, (call)->work.grid.y, (call)->work.grid.z, (call)->work.block.x, \
        (call)->work.block.y, (call)->work.block.z, 0, stream_of(call)

static int driver_launch(const struct call *call)
{
    return cuLaunchKernel(call->work.kernel->function, DRIVER_SHAPE(call), NULL, NULL);
}

static int driver_launch_extended(const struct call *call)
{
    CUlaunchConfig config = {DRIVER_SHAPE(call), NULL, 0};
    return launch_kernel_ex(&config, call->work.kernel->function, NULL, NULL);
}

static int driver_launch_cooperative(const struct call *call)
{
    return cuLaunchCooperativeKernel(call->work.kernel->function, DRIVER_SHAPE(call), NULL);
}

struct ends {
    void *to, *from;
    enum cudaMemcpyKind kind;
};

static struct ends ends_of(const struct work *work)
{
    void *host = work->pageable ? memory.pageable : memory.pinned;
    switch (work->copy) {
    case COPY_HOST_TO_DEVICE:
        return (struct ends){memory.device, host, cudaMemcpyHostToDevice};
    case COPY_DEVICE_TO_HOST:
        return (struct ends){host, memory.device, cudaMemcpyDeviceToHost};
    case COPY_HOST_TO_HOST:
        return (struct ends){host, host, cudaMemcpyHostToHost};
    case COPY_PEER:
        return (struct ends){memory.peer, memory.device, cudaMemcpyDeviceToDevice};
    default:
        return (struct ends){memory.other_device, memory.device, cudaMemcpyDeviceToDevice};
    }
}

static int queue_copy_work(const struct work *work, cudaStream_t stream)
{
    struct ends ends = ends_of(work);
    if (work->copy == COPY_MEMSET)
        return cudaMemsetAsync(memory.device, 0, work->bytes, stream);
    return cudaMemcpyAsync(ends.to, ends.from, work->bytes, ends.kind, stream);
}

static int queue_copy(const struct call *call)
{
    return queue_copy_work(&call->work, stream_of(call));
}

static int copy(const struct call *call)
{
    struct ends ends = ends_of(&call->work);
    return cudaMemcpy(ends.to, ends.from, call->work.bytes, ends.kind);
}

static int driver_queue_copy(const struct call *call)
{
    struct ends ends = ends_of(&call->work);
    size_t bytes = call->work.bytes;
    if (ends.kind == cudaMemcpyHostToDevice)
        return cuMemcpyHtoDAsync(ADDRESS(ends.to), ends.from, bytes, stream_of(call));
    if (ends.kind == cudaMemcpyDeviceToHost)
        return cuMemcpyDtoHAsync(ends.to, ADDRESS(ends.from), bytes, stream_of(call));
    return cuMemcpyAsync(ADDRESS(ends.to), ADDRESS(ends.from), bytes, stream_of(call));
}

static int driver_copy(const struct call *call)
{
    struct ends ends = ends_of(&call->work);
    if (ends.kind == cudaMemcpyHostToDevice)
        return cuMemcpyHtoD(ADDRESS(ends.to), ends.from, call->work.bytes);
    if (ends.kind == cudaMemcpyDeviceToHost)
        return cuMemcpyDtoH(ends.to, ADDRESS(ends.from), call->work.bytes);
    return cuMemcpy(ADDRESS(ends.to), ADDRESS(ends.from), call->work.bytes);
}

static cudaEvent_t event_to_record(const struct call *call)
{
    if (capture_stream)
        return events.captured;
    events.latest = call->stream ? events.on_known_stream : events.on_unknown_stream;
    return events.latest;
}

/* A guessed wait could hold work back that the real one did not, so unknown ones do nothing. */
static cudaEvent_t event_to_wait_for(const struct call *call)
{
    bool known = !capture_stream && call->stream && events.latest == events.on_known_stream;
    return known ? events.latest : events.never_recorded;
}

static void **new_allocation(struct allocations *list)
{
    list->pointers = sim_grow(list->pointers, list->count, sizeof(void *));
    return &list->pointers[list->count++];
}

static void *last_allocation(struct allocations *list)
{
    return list->count ? list->pointers[--list->count] : NULL;
}

static int ready_or_not(int result)
{
    return result == cudaErrorNotReady ? cudaSuccess : result;
}

static int begin_capture_on(cudaStream_t stream)
{
    if (!stream && !spare_stream)
        SET_UP(cudaStreamCreateWithFlags, &spare_stream, cudaStreamNonBlocking);
    capture_stream = stream ? stream : spare_stream;
    return cudaStreamBeginCapture(capture_stream, cudaStreamCaptureModeRelaxed);
}

static int end_capture_into(struct graph *graph)
{
    cudaGraph_t captured;
    int result = cudaStreamEndCapture(capture_stream, &captured);
    capture_stream = NULL;
    if (result == cudaSuccess && graph)
        result = cudaGraphInstantiateWithFlags(&graph->executable, captured, 0);
    return result == cudaSuccess ? (int)cudaGraphDestroy(captured) : result;
}

/* The calls that are one expression: X(name, role, expression). */
#define SIMPLE_APIS(X)                                                                             \
    X(cudaGraphLaunch, GRAPH, cudaGraphLaunch(call->graph->executable, stream_of(call)))           \
    X(cuGraphLaunch, GRAPH, cuGraphLaunch(call->graph->executable, stream_of(call)))               \
    X(cudaStreamBeginCapture, BEGIN_CAPTURE, begin_capture_on(stream_of(call)))                    \
    X(cudaStreamEndCapture, END_CAPTURE, end_capture_into(call->graph))                            \
    X(cudaMemset, COPY, cudaMemset(memory.device, 0, call->work.bytes))                            \
    X(cudaMemsetAsync, COPY, cudaMemsetAsync(memory.device, 0, call->work.bytes, stream_of(call))) \
    X(cuMemsetD8, COPY, cuMemsetD8(ADDRESS(memory.device), 0, call->work.bytes))                   \
    X(cuMemsetD8Async, COPY,                                                                       \
      cuMemsetD8Async(ADDRESS(memory.device), 0, call->work.bytes, stream_of(call)))               \
    X(cudaDeviceSynchronize, OTHER, cudaDeviceSynchronize())                                       \
    X(cuCtxSynchronize, OTHER, cuCtxSynchronize())                                                 \
    X(cudaStreamSynchronize, OTHER, cudaStreamSynchronize(stream_of(call)))                        \
    X(cuStreamSynchronize, OTHER, cuStreamSynchronize(stream_of(call)))                            \
    X(cudaStreamQuery, OTHER, ready_or_not(cudaStreamQuery(stream_of(call))))                      \
    X(cudaEventSynchronize, OTHER, cudaEventSynchronize(events.latest))                            \
    X(cuEventSynchronize, OTHER, cuEventSynchronize(events.latest))                                \
    X(cudaEventQuery, OTHER, ready_or_not(cudaEventQuery(events.latest)))                          \
    X(cudaEventRecord, OTHER, cudaEventRecord(event_to_record(call), stream_of(call)))             \
    X(cudaEventRecordWithFlags, OTHER,                                                             \
      cudaEventRecordWithFlags(event_to_record(call), stream_of(call), 0))                         \
    X(cuEventRecord, OTHER, cuEventRecord(event_to_record(call), stream_of(call)))                 \
    X(cudaStreamWaitEvent, OTHER,                                                                  \
      cudaStreamWaitEvent(stream_of(call), event_to_wait_for(call), 0))                            \
    X(cuStreamWaitEvent, OTHER, cuStreamWaitEvent(stream_of(call), event_to_wait_for(call), 0))    \
    X(cudaMalloc, OTHER, cudaMalloc(new_allocation(&device_allocations), ALLOCATION_BYTES))        \
    X(cudaFree, OTHER, cudaFree(last_allocation(&device_allocations)))                             \
    X(cudaHostAlloc, OTHER, cudaHostAlloc(new_allocation(&host_allocations), ALLOCATION_BYTES, 0)) \
    X(cudaMallocHost, OTHER, cudaMallocHost(new_allocation(&host_allocations), ALLOCATION_BYTES))  \
    X(cudaFreeHost, OTHER, cudaFreeHost(last_allocation(&host_allocations)))                       \
    X(cudaProfilerStart, OTHER, cudaProfilerStart())                                               \
    X(cudaProfilerStop, OTHER, cudaProfilerStop())

#define DEFINE_PLAYER(name, role, expression)       \
    static int play_##name(const struct call *call) \
    {                                               \
        (void)call;                                 \
        return (int)(expression);                   \
    }
SIMPLE_APIS(DEFINE_PLAYER)

/* The first match wins. In a name, * stands for any text. */
static const struct api apis[] = {
    {"cudaLaunchKernel", ROLE_KERNEL, launch},
    {"cudaLaunchKernelExC", ROLE_KERNEL, launch_extended},
    {"cudaLaunchCooperativeKernel", ROLE_KERNEL, launch_cooperative},
    {"cuLaunchKernel", ROLE_KERNEL, driver_launch},
    {"cuLaunchKernelEx", ROLE_KERNEL, driver_launch_extended},
    {"cuLaunchCooperativeKernel", ROLE_KERNEL, driver_launch_cooperative},
#define API_ROW(name, role, expression) {#name, ROLE_##role, play_##name},
    SIMPLE_APIS(API_ROW)
    /* Other forms are played as the plain one. */
    {"cu*StreamBeginCapture*", ROLE_BEGIN_CAPTURE, play_cudaStreamBeginCapture},
    {"cuStreamEndCapture", ROLE_END_CAPTURE, play_cudaStreamEndCapture},
    {"cudaMemcpy*Async", ROLE_COPY, queue_copy},
    {"cudaMemcpy*", ROLE_COPY, copy},
    {"cuMemcpy*Async", ROLE_COPY, driver_queue_copy},
    {"cuMemcpy*", ROLE_COPY, driver_copy},
    {"cudaMemset*Async", ROLE_COPY, play_cudaMemsetAsync},
    {"cudaMemset*", ROLE_COPY, play_cudaMemset},
    {"cuMemset*Async", ROLE_COPY, play_cuMemsetD8Async},
    {"cuMemset*", ROLE_COPY, play_cuMemsetD8},
};

const struct api *find_api(const char *name)
{
    char base[64]; /* without suffixes such as _v2 and _ptsz */
    name += strspn(name, "_");
    (void)snprintf(base, sizeof base, "%.*s", (int)strcspn(name, "_"), name);
    for (const struct api *api = apis; api < apis + SIM_COUNT(apis); api++)
        if (strchr(api->name, '*') ? fnmatch(api->name, base, 0) == 0 : !strcmp(api->name, base))
            return api;
    return NULL;
}

static void allocate_memory(const struct script *script)
{
    size_t size = sim_max(script->largest_copy, 1);
    SET_UP(cudaMalloc, &memory.device, size);
    SET_UP(cudaMalloc, &memory.other_device, size);
    SET_UP(cudaMallocHost, &memory.pinned, size);
    memory.pageable =
        mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory.pageable == MAP_FAILED)
        fail(0, "no room for a copy of %zu bytes", size);
    if (script->has_peer_copy) {
        SET_UP(cudaSetDevice, 1);
        SET_UP(cudaMalloc, &memory.peer, size);
        SET_UP(cudaSetDevice, 0);
    }
}

static void build_graph(struct graph *graph)
{
    check(0, "beginning a capture", begin_capture_on(NULL));
    for (const struct work *work = graph->work; work < graph->work + graph->work_count; work++)
        if (is_node(work))
            check(0, "capturing a graph's node",
                  work->kernel ? launch_work(work, capture_stream)
                               : queue_copy_work(work, capture_stream));
    check(0, "ending a capture", end_capture_into(graph));
}

void set_up_thread(void)
{
    SET_UP(cudaSetDevice, 0);
}

void set_up_gpu(struct script *script)
{
    set_up_thread();
    sim = simGetLink();
    /* As Triton does: cuLaunchKernel is linked, and its extended form is looked up. */
    launch_kernel_ex =
        (PFN_cuLaunchKernelEx_v11060)dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuLaunchKernelEx");
    if (!launch_kernel_ex)
        fail(0, "the driver lacks cuLaunchKernelEx");
    allocate_memory(script);

    SET_UP(cudaLibraryLoadData, &library, "replay", NULL, NULL, 0, NULL, NULL, 0);
    for (size_t i = 0; i < script->kernel_count; i++) {
        struct kernel *kernel = script->kernels[i];
        SET_UP(cudaLibraryGetKernel, &kernel->handle, library, kernel->name);
        SET_UP(cuKernelGetFunction, &kernel->function, kernel->handle);
    }
    for (struct stream *stream = script->streams; stream; stream = stream->next) {
        if (stream->id == 0 || stream->id == DEFAULT_STREAM_ID)
            continue;
        SET_UP(cudaStreamCreateWithFlags, &stream->handle, cudaStreamNonBlocking);
        if (stream->id < UINT32_MAX)
            sim->set_stream_id(stream->handle, (uint32_t)stream->id);
    }
    SET_UP(cudaEventCreate, &events.on_known_stream);
    SET_UP(cudaEventCreate, &events.on_unknown_stream);
    SET_UP(cudaEventCreate, &events.never_recorded);
    SET_UP(cudaEventCreate, &events.captured);
    events.latest = events.never_recorded;
    for (struct graph *graph = script->graphs; graph; graph = graph->next)
        if (!graph->captured_by_stream)
            build_graph(graph);
}

/* 0 leaves the choice to the driver. */
static uint64_t scaled_duration(const struct work *work, double speed)
{
    if (speed == 0)
        return UNWAITED_NS;
    return work->duration == ABSENT ? 0 : sim_max((uint64_t)((double)work->duration / speed), 1);
}

void play_call(const struct call *call, double speed)
{
    uint64_t single[2];
    uint64_t *durations =
        call->more_count ? sim_alloc((call->more_count + 2) * sizeof *single) : single;
    struct sim_plan plan = {.durations = durations};
    if (call->api->role != ROLE_GRAPH) {
        durations[plan.count++] = scaled_duration(&call->work, speed);
        plan.more_work = call->more_count ? call->graph->executable : NULL;
    }
    uint64_t unrecorded = 0;
    for (size_t i = 0; i < call->more_count; i++) {
        if (is_node(&call->more_work[i]))
            durations[plan.count++] = scaled_duration(&call->more_work[i], speed);
        else
            unrecorded += scaled_duration(&call->more_work[i], speed);
    }
    durations[plan.count++] = unrecorded;

    sim->plan(&plan);
    int result = call->api->play(call);
    sim->plan(NULL);
    check(call->line, call->api->name, result);
    if (durations != single)
        free(durations);
}
