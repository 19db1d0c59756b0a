/* When work runs. Everything that it can depend on was submitted earlier, so its start and end
 * are known at submission, and "the GPU" is only the passing of time. Host functions and
 * collectives can hold up a wait beyond that. */
#include "driver/driver.h"

#include <stdio.h>

#define LAUNCH_LATENCY_NS (2 * SIM_NS_PER_US)
#define HOST_FUNCTION_POLL_NS (50 * SIM_NS_PER_US)

static uint64_t idle_at;

uint64_t timeline_idle_at(void)
{
    return idle_at;
}

static bool is_blocking(CUstream stream)
{
    return !(stream->flags & CU_STREAM_NON_BLOCKING);
}

uint64_t stream_idle_at(CUstream stream)
{
    CUcontext context = stream->context;
    return stream == context->legacy_stream ? context->blocking_idle_at : stream->idle_at;
}

static uint64_t dependencies_end(CUstream stream)
{
    uint64_t end = stream_idle_at(stream);
    return is_blocking(stream) ? sim_max(end, stream->context->legacy_stream->idle_at) : end;
}

uint64_t stream_next_start(CUstream stream)
{
    return sim_max(sim_now() + LAUNCH_LATENCY_NS, dependencies_end(stream));
}

void stream_advance(CUstream stream, uint64_t time)
{
    CUcontext context = stream->context;
    if (time > stream->idle_at) {
        stream->idle_at = time;
        stream->last_kernel_ns = 0;
    }
    if (is_blocking(stream))
        context->blocking_idle_at = sim_max(context->blocking_idle_at, time);
    context->idle_at = sim_max(context->idle_at, time);
    if (!this_thread.own_calls)
        idle_at = sim_max(idle_at, time);
}

static size_t queue_depth(void)
{
    return this_thread.own_calls ? 0 : (size_t)sim_controls()->queue_depth;
}

void stream_await_room(CUstream stream)
{
    size_t depth = queue_depth();
    if (depth && stream->queue && !stream->capture)
        timeline_wait(stream->context, stream->queue[stream->queued % depth]);
}

void stream_note_queued(CUstream stream)
{
    size_t depth = queue_depth();
    if (!depth)
        return;
    if (!stream->queue)
        stream->queue = sim_alloc(depth * sizeof *stream->queue);
    stream->queue[stream->queued++ % depth] = stream->idle_at;
}

uint64_t planned_duration(uint64_t otherwise)
{
    struct sim_plan *plan = this_thread.plan;
    if (this_thread.own_calls)
        return 0;
    if (!plan || plan->count == 0)
        return otherwise;
    plan->count--;
    uint64_t duration = *plan->durations++;
    return duration ? duration : otherwise;
}

static void log_kernel(const struct sim_work *work)
{
    if (!sim_controls()->log)
        return;
    char grid[40];
    (void)snprintf(grid, sizeof grid, "%u,%u,%u", work->grid[0], work->grid[1], work->grid[2]);
    log_event("kernel", work->name->text, grid);
}

/* Returns the end. The caller advances the stream, since a graph's branches run side by side. */
uint64_t operation_run(struct operation *operation, CUstream stream, uint64_t start)
{
    struct sim_work *work = &operation->work;
    const struct sim_tool *tool = attached_tool();
    if (work->kind == SIM_WORK_EMPTY)
        return start;
    if (work->kind == SIM_WORK_HOST) {
        host_function_schedule(operation, stream->context, start);
        return start + 1;
    }
    if (work->kind == SIM_WORK_KERNEL) {
        log_kernel(work);
        if (tool && tool->serialises_kernels())
            start = sim_max(start, stream->context->idle_at);
    } else if (!this_thread.plan) {
        move_data(operation);
    }
    work->device = (uint32_t)stream->context->device;
    work->context = stream->context->id;
    work->stream = stream->id;
    work->start = start;
    /* Even a kernel that starts early ends after the work before it. */
    work->end = sim_max(start + planned_duration(operation->duration), stream->idle_at + 1);
    this_thread.call->submitted_work = true;
    if (work->kind == SIM_WORK_KERNEL)
        collective_join(work, stream->context);
    if (tool)
        tool->submitted(this_thread.call, work);
    return work->end;
}

/* As with programmatic dependent launch, a queued kernel starts before the last one ends. */
static uint64_t overlapped_start(CUstream stream, uint64_t start)
{
    if (start != stream->idle_at)
        return start;
    return sim_max(start - stream->last_kernel_ns / 4, sim_now() + LAUNCH_LATENCY_NS);
}

CUresult operation_submit(struct operation *operation, CUstream stream)
{
    const struct sim_work *work = &operation->work;
    bool is_kernel = work->kind == SIM_WORK_KERNEL;
    stream_await_room(stream);
    TRY(capture_check_use(stream));
    if (stream->capture)
        return capture_add(stream, operation);
    if (is_kernel)
        log_event("launch", this_thread.call->name, work->name->text);

    uint64_t start = stream_next_start(stream);
    if (is_kernel && sim_controls()->overlap)
        start = overlapped_start(stream, start);
    stream_advance(stream, operation_run(operation, stream, start));
    stream->last_kernel_ns = is_kernel ? work->end - work->start : 0;
    stream_note_queued(stream);

    if (this_thread.plan && this_thread.plan->more_work && !this_thread.own_calls)
        graph_run(this_thread.plan->more_work, stream, false);
    return CUDA_SUCCESS;
}

bool timeline_reached(CUcontext context, uint64_t time)
{
    return sim_now() >= time && !host_functions_pending(context, time) &&
           !collectives_pending(context, time);
}

void timeline_wait(CUcontext context, uint64_t time)
{
    while (!timeline_reached(context, time)) {
        uint64_t now = sim_now();
        if (now >= time && collectives_pending(context, time)) {
            collectives_await_progress();
            continue;
        }
        pthread_mutex_unlock(&driver_lock);
        sim_sleep_until(now < time ? time : now + HOST_FUNCTION_POLL_NS);
        pthread_mutex_lock(&driver_lock);
    }
}

void note_sync(CUpti_ActivitySynchronizationType type, CUcontext context, CUstream stream,
               uint32_t event)
{
    struct sim_call *call = this_thread.call;
    call->sync.type = type;
    call->sync.context = context->id;
    call->sync.stream = stream ? stream->id : CUPTI_SYNCHRONIZATION_INVALID_VALUE;
    call->sync.event = event;
    if (type != CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT)
        log_event("sync", call->name, "-");
}
