#include "trace/inbox.h"

#include "base/compiler.h"
#include "base/mishap.h"

#include <pthread.h>
#include <string.h>

#define MOST_BYTES ((size_t)40 << 20)
#define MOST_NOTICES 100000
#define ALLOCATION_BYTES 24 /* what malloc adds, at most */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sp_batch current;
static struct sp_batch *queued; /* oldest first */
static size_t bytes;
static _Atomic size_t notices;

void sp_loss_merge(struct sp_loss *into, const struct sp_loss *loss)
{
    if (loss->count == 0)
        return;
    into->from = into->count ? SP_MIN(into->from, loss->from) : loss->from;
    into->to = SP_MAX(into->to, loss->to);
    into->count += loss->count;
}

static struct sp_batch take_current(void)
{
    struct sp_batch batch = current;
    current = (struct sp_batch){.known_ns = batch.known_ns, .settled_ns = batch.settled_ns};
    return batch;
}

/* With no memory the batch stays current, and the writer finds it there. */
static void queue_current(void)
{
    struct sp_batch **end = &queued;
    while (*end)
        end = &(*end)->next;
    *end = sp_allocated(malloc(sizeof **end));
    if (*end)
        **end = take_current();
}

static bool add_chunk(void)
{
    if (current.bytes >= SP_BATCH_BYTES)
        queue_current();
    struct sp_chunk *chunk = sp_allocated(malloc(sizeof *chunk));
    if (!chunk)
        return false;
    chunk->next = NULL;
    chunk->count = 0;
    *(current.last ? &current.last->next : &current.first) = chunk;
    current.last = chunk;
    current.chunks++;
    return true;
}

size_t sp_event_bytes(const struct sp_event *event)
{
    bool owns_name = sp_event_is_nvtx(event) && event->name;
    return sizeof *event + (owns_name ? strlen(event->name) + ALLOCATION_BYTES : 0);
}

static struct sp_event *next_slot(size_t cost)
{
    bool has_room = current.last && current.last->count < SP_CHUNK_EVENTS;
    if (bytes + cost > MOST_BYTES || (!has_room && !add_chunk()))
        return NULL;
    bytes += cost;
    current.bytes += cost;
    return &current.last->events[current.last->count++];
}

void sp_inbox_add(const struct sp_event *events, size_t count)
{
    pthread_mutex_lock(&lock);
    for (const struct sp_event *event = events; event < events + count; event++) {
        struct sp_event *slot = next_slot(sp_event_bytes(event));
        if (slot) {
            *slot = *event;
            continue;
        }
        sp_loss_merge(&current.loss, &(struct sp_loss){1, event->start, event->start});
        if (sp_event_is_nvtx(event))
            free((char *)event->name);
    }
    pthread_mutex_unlock(&lock);
}

void sp_inbox_lose(const struct sp_loss *loss)
{
    pthread_mutex_lock(&lock);
    sp_loss_merge(&current.loss, loss);
    pthread_mutex_unlock(&lock);
}

void sp_inbox_notify(const struct sp_notice *notice)
{
    pthread_mutex_lock(&lock);
    size_t count = current.notices.count;
    struct sp_notice *last = count ? &current.notices.items[count - 1] : NULL;
    /* These keep coming while the writer is stalled, and each says all that the last did. */
    if (last && last->kind == SP_NOTICE_DELIVERED && notice->kind == SP_NOTICE_DELIVERED)
        *last = *notice;
    else if (SP_VEC_PUSH(&current.notices, *notice))
        notices++;
    else
        sp_loss_merge(&current.loss, &(struct sp_loss){1, notice->ns, notice->ns});
    pthread_mutex_unlock(&lock);
}

void sp_inbox_advance(uint64_t known_ns, uint64_t settled_ns)
{
    pthread_mutex_lock(&lock);
    current.known_ns = known_ns;
    current.settled_ns = settled_ns;
    pthread_mutex_unlock(&lock);
}

void sp_inbox_close(uint64_t ns)
{
    pthread_mutex_lock(&lock);
    current.closed_ns = ns;
    queue_current();
    pthread_mutex_unlock(&lock);
}

struct sp_batch sp_inbox_take(void)
{
    pthread_mutex_lock(&lock);
    struct sp_batch *oldest = queued;
    struct sp_batch batch = oldest ? *oldest : take_current();
    queued = batch.next;
    bytes -= batch.bytes;
    notices -= batch.notices.count;
    pthread_mutex_unlock(&lock);
    free(oldest);
    return batch;
}

bool sp_inbox_is_choked(void)
{
    return notices >= MOST_NOTICES;
}
