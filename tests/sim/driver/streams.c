/* Streams: created, legacy and per-thread. */
#include "driver/driver.h"

#include <stdlib.h>

CUstream stream_new(CUcontext context, unsigned flags)
{
    static uint32_t last_id = 11; /* NVIDIA's driver keeps the low numbers too */
    CUstream stream = handle_new(TAG_STREAM, sizeof *stream);
    stream->id = ++last_id;
    stream->context = context;
    stream->flags = flags;
    stream->next = context->streams;
    context->streams = stream;
    return stream;
}

static CUstream per_thread_stream(CUcontext context)
{
    for (CUstream stream = context->streams; stream; stream = stream->next)
        if (stream->owner_thread == thread_serial())
            return stream;
    CUstream stream = stream_new(context, CU_STREAM_DEFAULT);
    stream->owner_thread = thread_serial();
    return stream;
}

CUresult stream_resolve(CUstream *stream)
{
    if (!*stream)
        *stream = this_thread.call->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (*stream != CU_STREAM_PER_THREAD && *stream != CU_STREAM_LEGACY) {
        TRY(handle_check(*stream, TAG_STREAM));
        return context_resolve(&(*stream)->context);
    }
    CUcontext context = NULL;
    TRY(context_resolve(&context));
    *stream = *stream == CU_STREAM_LEGACY ? context->legacy_stream : per_thread_stream(context);
    return CUDA_SUCCESS;
}

CUresult stream_create(CUstream *stream, unsigned flags, int priority)
{
    TRY(context_require());
    if (flags & ~(unsigned)CU_STREAM_NON_BLOCKING)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(STORE(stream, stream_new(context_current(), flags)));
    (*stream)->priority = priority;
    return CUDA_SUCCESS;
}

CUresult stream_destroy(CUstream stream)
{
    TRY(handle_check(stream, TAG_STREAM));
    capture_forget_stream(stream);
    CUstream *link = &stream->context->streams;
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    free(stream->queue);
    handle_retire(stream);
    return CUDA_SUCCESS;
}

CUresult stream_describe(CUstream stream, CUcontext *context, unsigned *flags, int *priority,
                         unsigned long long *id)
{
    TRY(stream_resolve(&stream));
    if (context)
        return STORE(context, stream->context);
    if (flags)
        return STORE(flags, stream->flags);
    if (priority)
        return STORE(priority, stream->priority);
    return STORE(id, stream->id);
}

CUresult stream_device(CUstream stream, CUdevice *device)
{
    TRY(stream_resolve(&stream));
    return STORE(device, stream->context->device);
}

CUresult stream_query(CUstream stream)
{
    TRY(stream_resolve(&stream));
    TRY(capture_check_stream_wait(stream));
    bool done = timeline_reached(stream->context, stream_idle_at(stream));
    return done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult stream_synchronize(CUstream stream)
{
    TRY(stream_resolve(&stream));
    TRY(capture_check_stream_wait(stream));
    note_sync(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE, stream->context, stream,
              CUPTI_SYNCHRONIZATION_INVALID_VALUE);
    timeline_wait(stream->context, stream_idle_at(stream));
    return CUDA_SUCCESS;
}
