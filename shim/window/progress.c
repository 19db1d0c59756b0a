#include "window/progress.h"

#include "base/clock.h"
#include "base/vec.h"

/* Bounds for a host that makes an event per launch, and for waits that form a long chain. */
#define MOST_EVENTS 65536
#define DEEPEST_WAIT 64

/* A point in a stream's queue. */
struct position {
    uint64_t stream, ns;
};

struct queued {
    uint64_t ns;
    struct position awaited; /* an event wait; all zeros for work */
};

struct stream {
    uint64_t context;
    SP_VEC(struct queued) queue;
    size_t front;
};

void sp_progress_init(struct sp_progress *progress)
{
    *progress = (struct sp_progress){SP_MAP_OF(struct stream), SP_MAP_OF(struct position)};
}

void sp_progress_clear(struct sp_progress *progress)
{
    size_t cursor = 0;
    for (struct stream *stream; (stream = sp_map_next(&progress->streams, &cursor));)
        SP_VEC_FREE(&stream->queue);
    sp_map_clear(&progress->streams);
    sp_map_clear(&progress->events);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST_WAIT
static void finish(struct sp_progress *progress, struct stream *stream, uint64_t until, int depth)
{
    while (stream && stream->front < stream->queue.count &&
           stream->queue.items[stream->front].ns <= until) {
        struct position awaited = stream->queue.items[stream->front++].awaited;
        if (awaited.ns != 0 && depth < DEEPEST_WAIT)
            finish(progress, sp_map_get(&progress->streams, awaited.stream), awaited.ns, depth + 1);
    }
}

void sp_progress_finished(struct sp_progress *progress, uint64_t stream, uint64_t until)
{
    finish(progress, sp_map_get(&progress->streams, stream), until, 0);
}

static void finish_streams(struct sp_progress *progress, const uint64_t *context, uint64_t until)
{
    size_t cursor = 0;
    for (struct stream *stream; (stream = sp_map_next(&progress->streams, &cursor));) {
        if (!context || stream->context == *context)
            finish(progress, stream, until, 0);
    }
}

static bool is_busy(uint64_t id, void *value, void *context)
{
    (void)id, (void)context;
    struct stream *stream = value;
    if (stream->front < stream->queue.count)
        return true;
    SP_VEC_FREE(&stream->queue);
    return false;
}

void sp_progress_all_finished(struct sp_progress *progress, uint64_t until)
{
    finish_streams(progress, NULL, until);
    /* A program may make streams without end. */
    sp_map_filter(&progress->streams, is_busy, NULL);
}

static void enqueue(struct sp_progress *progress, const struct sp_event *call,
                    struct position awaited)
{
    struct stream *stream = sp_map_put(&progress->streams, call->call.stream);
    if (!stream)
        return;
    stream->context = call->call.context;
    if (stream->front * 2 >= stream->queue.count) {
        SP_VEC_REMOVE(&stream->queue, 0, stream->front);
        stream->front = 0;
    }
    (void)SP_VEC_PUSH(&stream->queue, ((struct queued){call->start, awaited}));
}

static void record_event(struct sp_progress *progress, const struct sp_event *call)
{
    /* Forgetting events only weakens the evidence. */
    if (progress->events.count >= MOST_EVENTS)
        sp_map_clear(&progress->events);
    struct position *position = sp_map_put(&progress->events, call->call.event);
    if (position)
        *position = (struct position){call->call.stream, call->start};
}

void sp_progress_call(struct sp_progress *progress, const struct sp_event *call)
{
    const struct position *event = sp_map_get(&progress->events, call->call.event);
    if (sp_op_is_work(call->op))
        enqueue(progress, call, (struct position){0});
    if (call->op == SP_OP_SYNC_STREAM || call->blocking)
        sp_progress_finished(progress, call->call.stream, call->start);
    else if (call->op == SP_OP_SYNC_DEVICE)
        finish_streams(progress, &call->call.context, call->start);
    else if (call->op == SP_OP_RECORD_EVENT)
        record_event(progress, call);
    else if (call->op == SP_OP_WAIT_EVENT && event)
        enqueue(progress, call, *event);
    else if (call->op == SP_OP_SYNC_EVENT && event)
        sp_progress_finished(progress, event->stream, event->ns);
}

uint64_t sp_progress_oldest(const struct sp_progress *progress)
{
    uint64_t oldest = SP_NEVER;
    size_t cursor = 0;
    for (const struct stream *stream; (stream = sp_map_next(&progress->streams, &cursor));) {
        size_t at = stream->front;
        while (at < stream->queue.count && stream->queue.items[at].awaited.ns != 0)
            at++;
        if (at < stream->queue.count)
            oldest = SP_MIN(oldest, stream->queue.items[at].ns);
    }
    return oldest;
}
