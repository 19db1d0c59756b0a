/* Events: a moment on the timeline or, when recorded under capture, a set of graph nodes. */
#include "driver/driver.h"

struct CUevent_st {
    enum tag tag;
    uint32_t id;
    CUcontext context;
    unsigned flags;
    uint64_t time; /* 0 until recorded */
    uint64_t capture_id;
    struct node_list frontier;
};

CUresult event_create(CUevent *event, unsigned flags)
{
    static uint32_t event_count;
    TRY(context_require());
    TRY(STORE(event, handle_new(TAG_EVENT, sizeof **event)));
    (*event)->id = ++event_count;
    (*event)->context = context_current();
    (*event)->flags = flags;
    return CUDA_SUCCESS;
}

CUresult event_destroy(CUevent event)
{
    TRY(handle_check(event, TAG_EVENT));
    node_list_clear(&event->frontier);
    handle_retire(event);
    return CUDA_SUCCESS;
}

CUresult event_record(CUevent event, CUstream stream)
{
    TRY(handle_check(event, TAG_EVENT));
    TRY(stream_resolve(&stream));
    if (stream->context != event->context)
        return CUDA_ERROR_INVALID_HANDLE;
    TRY(capture_check_use(stream));
    node_list_clear(&event->frontier);
    event->capture_id = capture_id_of(stream);
    if (stream->capture)
        node_list_merge(&event->frontier, &stream->frontier);
    else
        event->time = sim_max(sim_now(), stream_idle_at(stream));
    return CUDA_SUCCESS;
}

CUresult event_query(CUevent event)
{
    TRY(handle_check(event, TAG_EVENT));
    TRY(capture_check_event_wait(event->capture_id));
    return timeline_reached(event->context, event->time) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult event_synchronize(CUevent event)
{
    TRY(handle_check(event, TAG_EVENT));
    TRY(capture_check_event_wait(event->capture_id));
    note_sync(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE, event->context, NULL,
              event->id);
    timeline_wait(event->context, event->time);
    return CUDA_SUCCESS;
}

CUresult event_elapsed(float *milliseconds, CUevent start, CUevent end)
{
    TRY(event_query(start));
    TRY(event_query(end));
    if (!start->time || !end->time || ((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING))
        return CUDA_ERROR_INVALID_HANDLE;
    return STORE(milliseconds, (float)(int64_t)(end->time - start->time) / (float)SIM_NS_PER_MS);
}

CUresult stream_wait_event(CUstream stream, CUevent event)
{
    TRY(handle_check(event, TAG_EVENT));
    TRY(stream_resolve(&stream));
    TRY(capture_check_use(stream));
    if (event->capture_id)
        return capture_join(stream, event->capture_id, &event->frontier);
    if (stream->capture)
        return event->time ? capture_join(stream, 0, &event->frontier) : CUDA_SUCCESS;
    note_sync(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT, stream->context, stream,
              event->id);
    stream_advance(stream, event->time);
    return CUDA_SUCCESS;
}
