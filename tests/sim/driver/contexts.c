/* Contexts and each thread's stack of them. A destroyed context is marked dead but never freed,
 * because other threads' stacks and its streams still point to it. */
#include "driver/driver.h"

#define FIRST_LEGACY_STREAM_ID 7

static struct primary {
    CUcontext context;
    int references;
} * primaries;

/* CUPTI's own calls run here, apart from the application's streams and captures. */
static struct CUstream_st tool_stream;
static struct CUctx_st tool_context = {.tag = TAG_CONTEXT, .legacy_stream = &tool_stream};
static struct CUstream_st tool_stream = {.tag = TAG_STREAM, .context = &tool_context};

static CUcontext context_new(CUdevice device)
{
    static uint32_t context_count;
    CUcontext context = handle_new(TAG_CONTEXT, sizeof *context);
    context->id = ++context_count;
    context->device = device;
    context->limits[CU_LIMIT_STACK_SIZE] = 1024;
    context->limits[CU_LIMIT_PRINTF_FIFO_SIZE] = 1 << 20;
    context->limits[CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20;
    context->legacy_stream = stream_new(context, CU_STREAM_DEFAULT);
    if (context->id == 1)
        context->legacy_stream->id = FIRST_LEGACY_STREAM_ID;
    return context;
}

CUcontext context_current(void)
{
    if (this_thread.own_calls)
        return &tool_context;
    return this_thread.context_count ? this_thread.contexts[this_thread.context_count - 1] : NULL;
}

CUresult context_resolve(CUcontext *context)
{
    if (!*context)
        *context = context_current();
    if (handle_is(*context, TAG_DEAD) && *context)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    return handle_is(*context, TAG_CONTEXT) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult context_require(void)
{
    CUcontext context = NULL;
    return context_resolve(&context);
}

CUresult context_create(CUcontext *context, CUdevice device)
{
    TRY(device_check(device));
    TRY(STORE(context, context_new(device)));
    return context_push(*context);
}

CUresult context_destroy(CUcontext context)
{
    if (!handle_is(context, TAG_CONTEXT))
        return CUDA_ERROR_INVALID_CONTEXT;
    for (CUstream stream = context->streams; stream; stream = stream->next)
        capture_forget_stream(stream);
    timeline_wait(context, context->idle_at);
    if (context == context_current())
        context_pop(NULL);
    context->tag = TAG_DEAD;
    return CUDA_SUCCESS;
}

CUresult context_push(CUcontext context)
{
    if (!handle_is(context, TAG_CONTEXT))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (this_thread.context_count == MAX_CONTEXT_DEPTH)
        return CUDA_ERROR_OUT_OF_MEMORY;
    this_thread.contexts[this_thread.context_count++] = context;
    return CUDA_SUCCESS;
}

CUresult context_pop(CUcontext *context)
{
    if (this_thread.context_count == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = context_current();
    this_thread.context_count--;
    return CUDA_SUCCESS;
}

CUresult context_set_current(CUcontext context)
{
    if (context && !handle_is(context, TAG_CONTEXT))
        return CUDA_ERROR_INVALID_CONTEXT;
    context_pop(NULL);
    return context ? context_push(context) : CUDA_SUCCESS;
}

CUresult context_device(CUdevice *device, CUcontext context)
{
    TRY(context_resolve(&context));
    return STORE(device, context->device);
}

CUresult context_id(CUcontext context, unsigned long long *id)
{
    TRY(context_resolve(&context));
    return STORE(id, context->id);
}

CUresult context_api_version(CUcontext context, unsigned *version)
{
    TRY(context_resolve(&context));
    return STORE(version, 3020);
}

CUresult context_limit(size_t *value, CUlimit limit)
{
    TRY(context_require());
    if ((unsigned)limit >= CU_LIMIT_MAX)
        return CUDA_ERROR_UNSUPPORTED_LIMIT;
    return STORE(value, context_current()->limits[limit]);
}

CUresult context_set_limit(CUlimit limit, size_t value)
{
    TRY(context_require());
    if ((unsigned)limit >= CU_LIMIT_MAX)
        return CUDA_ERROR_UNSUPPORTED_LIMIT;
    context_current()->limits[limit] = value;
    return CUDA_SUCCESS;
}

CUresult context_priority_range(int *least, int *greatest)
{
    if (least)
        *least = 0;
    if (greatest)
        *greatest = -5;
    return CUDA_SUCCESS;
}

CUresult context_synchronize(CUcontext context)
{
    TRY(context_resolve(&context));
    TRY(capture_check_context_wait(context));
    note_sync(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE, context, NULL,
              CUPTI_SYNCHRONIZATION_INVALID_VALUE);
    timeline_wait(context, context->idle_at);
    return CUDA_SUCCESS;
}

static struct primary *primary_of(CUdevice device)
{
    if (!primaries)
        primaries = sim_alloc((size_t)sim_controls()->devices * sizeof *primaries);
    return &primaries[device];
}

CUresult primary_retain(CUcontext *context, CUdevice device)
{
    TRY(device_check(device));
    struct primary *primary = primary_of(device);
    if (!primary->context)
        primary->context = context_new(device);
    TRY(STORE(context, primary->context));
    primary->references++;
    return CUDA_SUCCESS;
}

CUresult primary_release(CUdevice device)
{
    TRY(device_check(device));
    struct primary *primary = primary_of(device);
    if (primary->references == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    primary->references--;
    return CUDA_SUCCESS;
}

CUresult primary_state(CUdevice device, unsigned *flags, int *active)
{
    TRY(device_check(device));
    TRY(STORE(flags, 0));
    return STORE(active, primary_of(device)->references > 0);
}
