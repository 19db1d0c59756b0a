#include "trace/inbox.h"

#include "base/compiler.h"

#include <pthread.h>

#define MOST_CHUNKS (((size_t)48 << 20) / sizeof(struct sp_chunk))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sp_batch current;
static struct sp_batch *closed; /* oldest first */
static size_t chunks;

void sp_loss_merge(struct sp_loss *into, const struct sp_loss *loss)
{
    if (loss->count == 0)
        return;
    into->from = into->count ? SP_MIN(into->from, loss->from) : loss->from;
    into->to = SP_MAX(into->to, loss->to);
    into->count += loss->count;
}

static struct sp_event *next_slot(void)
{
    if (!current.last || current.last->count == SP_CHUNK_EVENTS) {
        struct sp_chunk *chunk = chunks < MOST_CHUNKS ? malloc(sizeof *chunk) : NULL;
        if (!chunk)
            return NULL;
        chunk->next = NULL;
        chunk->count = 0;
        *(current.last ? &current.last->next : &current.first) = chunk;
        current.last = chunk;
        chunks++;
    }
    return &current.last->events[current.last->count++];
}

void sp_inbox_add(const struct sp_event *events, size_t count)
{
    pthread_mutex_lock(&lock);
    for (const struct sp_event *event = events; event < events + count; event++) {
        struct sp_event *slot = next_slot();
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
    if (!SP_VEC_PUSH(&current.notices, *notice))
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

static struct sp_batch take_current(void)
{
    struct sp_batch batch = current;
    current = (struct sp_batch){.known_ns = batch.known_ns, .settled_ns = batch.settled_ns};
    return batch;
}

void sp_inbox_close(uint64_t ns)
{
    pthread_mutex_lock(&lock);
    current.closed_ns = ns;
    struct sp_batch **end = &closed;
    while (*end)
        end = &(*end)->next;
    /* With no memory the batch stays current, and the writer still finds it closed. */
    *end = malloc(sizeof **end);
    if (*end)
        **end = take_current();
    pthread_mutex_unlock(&lock);
}

struct sp_batch sp_inbox_take(void)
{
    pthread_mutex_lock(&lock);
    struct sp_batch *oldest = closed;
    struct sp_batch batch = oldest ? *oldest : take_current();
    closed = batch.next;
    for (const struct sp_chunk *chunk = batch.first; chunk; chunk = chunk->next)
        chunks--;
    pthread_mutex_unlock(&lock);
    free(oldest);
    return batch;
}
