/* What surrounds every entry point: the lock, CUPTI's view of the call, and the private link. */
#include "driver/driver.h"

#include <errno.h>
#include <stdatomic.h>

_Thread_local struct thread this_thread;
pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;

static _Atomic(const struct sim_tool *) tool;
static unsigned session_count;
static atomic_int threads_in_cuda;
static bool initialised;
static bool forked_after_init;

const struct sim_tool *attached_tool(void)
{
    return this_thread.own_calls ? NULL : atomic_load(&tool);
}

unsigned attached_session(void)
{
    return atomic_load(&tool) ? session_count : 0;
}

unsigned thread_serial(void)
{
    static unsigned thread_count;
    if (!this_thread.serial)
        this_thread.serial = ++thread_count;
    return this_thread.serial;
}

void log_event(const char *event, const char *subject, const char *detail)
{
    if (!this_thread.own_calls)
        sim_log(event, subject, detail);
}

static void enter(struct sim_call *call)
{
    call->saved_errno = errno;
    call->parent = this_thread.call;
    this_thread.call = call;
    if (!call->parent && !this_thread.own_calls)
        atomic_fetch_add(&threads_in_cuda, 1);
    const struct sim_tool *watcher = attached_tool();
    if (watcher)
        watcher->entered(call);
}

static int leave(struct sim_call *call, int result)
{
    call->result = result;
    const struct sim_tool *watcher = attached_tool();
    if (watcher)
        watcher->leaving(call);
    if (!call->parent && !this_thread.own_calls)
        atomic_fetch_sub(&threads_in_cuda, 1);
    this_thread.call = call->parent;
    errno = call->saved_errno;
    return result;
}

CUresult call_begin(struct sim_call *call, bool needs_init)
{
    enter(call);
    pthread_mutex_lock(&driver_lock);
    if (this_thread.in_host_function)
        return CUDA_ERROR_NOT_PERMITTED;
    if (needs_init && !initialised && !this_thread.own_calls)
        return CUDA_ERROR_NOT_INITIALIZED;
    return CUDA_SUCCESS;
}

CUresult call_end(struct sim_call *call, CUresult result)
{
    pthread_mutex_unlock(&driver_lock);
    return (CUresult)leave(call, (int)result);
}

/* As with NVIDIA's driver, a child cannot use CUDA once its parent has. */
static void disown_in_child(void)
{
    forked_after_init = true;
    initialised = false;
    atomic_store(&tool, NULL);
    pthread_mutex_init(&driver_lock, NULL); /* its holder may not have been copied */
}

CUresult driver_init(unsigned flags)
{
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    if (forked_after_init)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (sim_controls()->devices == 0)
        return CUDA_ERROR_NO_DEVICE;
    if (!initialised)
        pthread_atfork(NULL, NULL, disown_in_child);
    initialised = true;
    return CUDA_SUCCESS;
}

static void mark_runtime_initialising(bool initialising)
{
    this_thread.initialises_runtime = initialising;
}

static CUcontext current_context(uint32_t *id)
{
    CUcontext context = context_current();
    if (id)
        *id = context ? context->id : 0;
    return context;
}

static unsigned attach(const struct sim_tool *new_tool)
{
    pthread_mutex_lock(&driver_lock);
    unsigned session = 0;
    if (!atomic_load(&tool)) {
        session = ++session_count;
        atomic_store(&tool, new_tool);
    }
    pthread_mutex_unlock(&driver_lock);
    return session;
}

static void detach(void)
{
    atomic_store(&tool, NULL);
}

static void mark_own_calls(bool own)
{
    this_thread.own_calls = own;
}

static struct sim_status status(void)
{
    pthread_mutex_lock(&driver_lock);
    struct sim_status now = {
        .open_captures = open_capture_count(),
        .threads_in_cuda = atomic_load(&threads_in_cuda),
        .gpu_busy = !timeline_reached(NULL, timeline_idle_at()),
        .graph_launched = graph_was_launched(),
        .caller_in_cuda = this_thread.call != NULL,
        .caller_in_host_function = this_thread.in_host_function,
        .caller_initialises_runtime = this_thread.initialises_runtime,
    };
    pthread_mutex_unlock(&driver_lock);
    return now;
}

static void wait_for_all_contexts(void)
{
    pthread_mutex_lock(&driver_lock);
    timeline_wait(NULL, timeline_idle_at());
    pthread_mutex_unlock(&driver_lock);
}

static void plan(struct sim_plan *new_plan)
{
    this_thread.plan = new_plan;
}

static void set_stream_id(CUstream stream, uint32_t id)
{
    pthread_mutex_lock(&driver_lock);
    stream->id = id;
    pthread_mutex_unlock(&driver_lock);
}

const struct sim_link *simGetLink(void)
{
    static const struct sim_link link = {
        .enter = enter,
        .leave = leave,
        .mark_runtime_initialising = mark_runtime_initialising,
        .current_context = current_context,
        .attach = attach,
        .detach = detach,
        .mark_own_calls = mark_own_calls,
        .status = status,
        .wait_for_all_contexts = wait_for_all_contexts,
        .allocated_bytes = memory_allocated,
        .plan = plan,
        .set_stream_id = set_stream_id,
    };
    return &link;
}
