/* Stream capture, and the calls that are illegal while one is open. */
#include "driver/driver.h"

#include <stdlib.h>

struct capture {
    uint64_t id;
    CUgraph graph;
    bool owns_graph;
    size_t first_node; /* earlier ones were in the graph before the capture */
    CUstreamCaptureMode mode;
    unsigned thread;
    bool invalidated;
    CUstream *streams; /* the origin first */
    size_t stream_count;
    struct capture *next;
};

static struct capture *open_captures;

int open_capture_count(void)
{
    int count = 0;
    for (const struct capture *capture = open_captures; capture; capture = capture->next)
        count++;
    return count;
}

uint64_t capture_id_of(CUstream stream)
{
    return stream->capture ? stream->capture->id : 0;
}

static struct capture *find_capture(uint64_t id)
{
    struct capture *capture = open_captures;
    while (capture && capture->id != id)
        capture = capture->next;
    return capture;
}

static CUresult invalidate(struct capture *capture, CUresult error)
{
    if (capture && !capture->invalidated) {
        capture->invalidated = true;
        log_event("capture", this_thread.call->name, "invalidated");
    }
    return error;
}

static void enlist(struct capture *capture, CUstream stream)
{
    capture->streams = sim_grow(capture->streams, capture->stream_count, sizeof(CUstream));
    capture->streams[capture->stream_count++] = stream;
    stream->capture = capture;
}

static void release_stream(CUstream stream)
{
    stream->capture = NULL;
    node_list_clear(&stream->frontier);
}

static void close_capture(struct capture *capture, bool keep_graph)
{
    struct capture **link = &open_captures;
    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    for (size_t i = 0; i < capture->stream_count; i++)
        release_stream(capture->streams[i]);
    if (!keep_graph && capture->owns_graph)
        graph_destroy(capture->graph);
    log_event("capture", this_thread.call->name, keep_graph ? "end" : "abandoned");
    free(capture->streams);
    free(capture);
}

static bool holds_stream_of(const struct capture *capture, CUcontext context, bool blocking_only)
{
    for (size_t i = 0; i < capture->stream_count; i++) {
        CUstream stream = capture->streams[i];
        if (stream->context == context &&
            !(blocking_only && (stream->flags & CU_STREAM_NON_BLOCKING)))
            return true;
    }
    return false;
}

/* The legacy stream waits for every blocking stream, captured or not. */
static bool is_implied(const struct capture *capture, CUstream stream)
{
    return stream == stream->context->legacy_stream &&
           holds_stream_of(capture, stream->context, true);
}

CUresult capture_begin(CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                       const CUgraphNode *dependencies, size_t count)
{
    static uint64_t capture_count;
    TRY(stream_resolve(&stream));
    if (mode > CU_STREAM_CAPTURE_MODE_RELAXED || (graph && !handle_is(graph, TAG_GRAPH)) ||
        (count && !dependencies))
        return CUDA_ERROR_INVALID_VALUE;
    if (stream == stream->context->legacy_stream)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    bool owns_graph = !graph;
    if (owns_graph)
        TRY(graph_create(&graph));
    struct capture *capture = sim_alloc(sizeof *capture);
    *capture = (struct capture){.id = ++capture_count,
                                .graph = graph,
                                .owns_graph = owns_graph,
                                .first_node = graph->nodes.count,
                                .mode = mode,
                                .thread = thread_serial(),
                                .next = open_captures};
    open_captures = capture;
    enlist(capture, stream);
    for (size_t i = 0; i < count; i++)
        node_list_add(&stream->frontier, dependencies[i]);
    log_event("capture", this_thread.call->name, "begin");
    return CUDA_SUCCESS;
}

/* Whether the origin stream depends on everything that was captured. */
static bool is_joined(const struct capture *capture)
{
    const struct node_list *all = &capture->graph->nodes;
    const struct node_list *frontier = &capture->streams[0]->frontier;
    bool *reached = sim_alloc(all->count);
    bool joined = true;
    for (size_t i = 0; i < frontier->count; i++)
        reached[frontier->nodes[i]->index] = true;
    for (size_t index = all->count; joined && index-- > capture->first_node;) {
        const struct node_list *dependencies = &all->nodes[index]->dependencies;
        joined = reached[index];
        for (size_t i = 0; i < dependencies->count; i++)
            reached[dependencies->nodes[i]->index] = true;
    }
    free(reached);
    return joined;
}

CUresult capture_end(CUstream stream, CUgraph *graph)
{
    TRY(stream_resolve(&stream));
    struct capture *capture = stream->capture;
    if (graph)
        *graph = NULL;
    if (!capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (stream != capture->streams[0])
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != thread_serial())
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    CUresult result = CUDA_SUCCESS;
    if (capture->invalidated)
        result = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    else if (!is_joined(capture))
        result = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    else if (graph)
        *graph = capture->graph;
    close_capture(capture, result == CUDA_SUCCESS);
    return result;
}

CUresult capture_describe(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                          CUgraph *graph, const CUgraphNode **dependencies,
                          const CUgraphEdgeData **edges, size_t *count)
{
    TRY(stream_resolve(&stream));
    for (const struct capture *other = open_captures; other; other = other->next)
        if (is_implied(other, stream))
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    const struct capture *capture = stream->capture;
    if (!capture)
        return STORE(status, CU_STREAM_CAPTURE_STATUS_NONE);
    if (capture->invalidated)
        return STORE(status, CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    if (id)
        *id = capture->id;
    if (graph)
        *graph = capture->graph;
    if (dependencies)
        *dependencies = stream->frontier.nodes;
    if (edges)
        *edges = NULL;
    if (count)
        *count = stream->frontier.count;
    return STORE(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

CUresult capture_exchange_mode(CUstreamCaptureMode *mode)
{
    if (!mode || *mode > CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_ERROR_INVALID_VALUE;
    CUstreamCaptureMode previous = this_thread.capture_mode;
    this_thread.capture_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

CUresult capture_add(CUstream stream, const struct operation *operation)
{
    CUgraphNode node;
    TRY(graph_add(&node, stream->capture->graph, stream->frontier.nodes, stream->frontier.count,
                  operation));
    node_list_clear(&stream->frontier);
    node_list_add(&stream->frontier, node);
    return CUDA_SUCCESS;
}

/* A wait for an event of that capture, or with id 0 for one recorded outside any. */
CUresult capture_join(CUstream stream, uint64_t capture_id, const struct node_list *frontier)
{
    if (capture_id == 0)
        return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    struct capture *capture = find_capture(capture_id);
    if (!capture)
        return CUDA_ERROR_INVALID_VALUE;
    if (stream == stream->context->legacy_stream)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != capture)
        return invalidate(capture, invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE));
    if (!stream->capture)
        enlist(capture, stream);
    node_list_merge(&stream->frontier, frontier);
    return CUDA_SUCCESS;
}

void capture_forget_stream(CUstream stream)
{
    struct capture *capture = stream->capture;
    if (!capture)
        return;
    if (stream == capture->streams[0]) {
        close_capture(capture, false);
        return;
    }
    size_t at = 1;
    while (capture->streams[at] != stream)
        at++;
    capture->streams[at] = capture->streams[--capture->stream_count];
    release_stream(stream);
}

CUresult capture_check_use(CUstream stream)
{
    CUresult result = CUDA_SUCCESS;
    if (stream->capture && stream->capture->invalidated)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    for (struct capture *capture = open_captures; capture; capture = capture->next)
        if (is_implied(capture, stream))
            result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    return result;
}

CUresult capture_check_stream_wait(CUstream stream)
{
    if (stream->capture)
        return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    TRY(capture_check_use(stream));
    return capture_check_unsafe_call();
}

CUresult capture_check_context_wait(CUcontext context)
{
    CUresult result = CUDA_SUCCESS;
    for (struct capture *capture = open_captures; capture; capture = capture->next)
        if (holds_stream_of(capture, context, false))
            result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

CUresult capture_check_event_wait(uint64_t capture_id)
{
    if (capture_id)
        return invalidate(find_capture(capture_id), CUDA_ERROR_CAPTURED_EVENT);
    return capture_check_unsafe_call();
}

/* The rules of cuThreadExchangeStreamCaptureMode. */
CUresult capture_check_unsafe_call(void)
{
    CUresult result = CUDA_SUCCESS;
    if (this_thread.own_calls || this_thread.capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return result;
    for (struct capture *capture = open_captures; capture; capture = capture->next) {
        bool forbids = capture->thread == thread_serial()
                           ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                           : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                 this_thread.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
        if (forbids)
            result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return result;
}
