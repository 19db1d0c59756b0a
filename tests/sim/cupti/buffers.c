/* The client's buffers, from request to completion. */
#include "cupti/tracer.h"

#include <stdlib.h>
#include <string.h>

#define RECORD_ALIGNMENT 8
#define WORKER_PERIOD_NS (10 * SIM_NS_PER_MS)

struct buffer {
    uint8_t *data;
    size_t size, used;
    size_t records, max_records; /* 0 is no limit */
    uint64_t finished_at;        /* when its last record gets an end time */
    uint64_t owner;              /* a thread, or 0 if all share it */
    struct buffer *next;
};

/* Both lists are guarded by tracer.lock. */
static struct buffer *filling, *full;

/* Held while buffers are handed over, so that a flush also waits for the worker's. */
static pthread_mutex_t delivery_lock = PTHREAD_MUTEX_INITIALIZER;

static pthread_t worker;
static pthread_cond_t worker_wakeup;
static bool worker_should_stop;

static uint64_t buffer_owner(void)
{
    static uint64_t thread_count;
    static _Thread_local uint64_t this_thread;
    if (!this_thread)
        this_thread = ++thread_count;
    bool per_thread = tracer.settings.attributes[CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER];
    return per_thread ? this_thread : 0;
}

static bool is_all_zero(const uint8_t *data, size_t size)
{
    return data[0] == 0 && memcmp(data, data + 1, size - 1) == 0;
}

static struct buffer *request_buffer(uint64_t owner)
{
    struct buffer given = {.owner = owner};
    enum site outer = current_site;
    current_site = SITE_BUFFER_REQUEST;
    tracer.settings.request(&given.data, &given.size, &given.max_records);
    current_site = outer;

    if (!given.data || given.size == 0) {
        if (version() < CUPTI_12_9)
            forbid("a buffer was refused, which can crash CUPTI before 12.9");
        return NULL;
    }
    if ((uintptr_t)given.data % RECORD_ALIGNMENT)
        forbid("a buffer is not aligned to %d bytes", RECORD_ALIGNMENT);
    if (!tracer.settings.attributes[CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER])
        memset(given.data, 0, given.size);
    else if (!is_all_zero(given.data, given.size))
        forbid("a buffer that was promised zeroed is not");
    struct buffer *buffer = sim_alloc(sizeof *buffer);
    *buffer = given;
    return buffer;
}

static bool has_room(const struct buffer *buffer, size_t size)
{
    return size <= buffer->size - buffer->used &&
           (buffer->max_records == 0 || buffer->records < buffer->max_records);
}

static void move_buffer(struct buffer **link, struct buffer **list)
{
    struct buffer *buffer = *link;
    *link = buffer->next;
    buffer->next = *list;
    *list = buffer;
}

static struct buffer *buffer_with_room(size_t size)
{
    uint64_t owner = buffer_owner();
    struct buffer **link = &filling;
    while (*link && (*link)->owner != owner)
        link = &(*link)->next;
    if (*link && has_room(*link, size))
        return *link;
    if (*link)
        move_buffer(link, &full);

    struct buffer *buffer = request_buffer(owner);
    if (!buffer)
        return NULL;
    bool usable = has_room(buffer, size);
    move_buffer(&buffer, usable ? &filling : &full);
    return usable ? filling : NULL;
}

void buffers_append(const void *record, uint64_t finished_at)
{
    size_t size = record_size(((const CUpti_Activity *)record)->kind);
    struct buffer *buffer = buffer_with_room(size);
    if (!buffer) {
        tracer.settings.dropped++;
        return;
    }
    memcpy(buffer->data + buffer->used, record, size);
    buffer->used += size;
    buffer->records++;
    buffer->finished_at = sim_max(buffer->finished_at, finished_at);
}

struct batch {
    struct buffer **buffers;
    size_t count;
};

static void take_finished(struct batch *batch, struct buffer **link, uint64_t finished_by)
{
    while (*link) {
        struct buffer *buffer = *link;
        if (buffer->finished_at > finished_by) {
            link = &buffer->next;
            continue;
        }
        *link = buffer->next;
        batch->buffers = sim_grow(batch->buffers, batch->count, sizeof(struct buffer *));
        batch->buffers[batch->count++] = buffer;
    }
}

static void complete(struct buffer *buffer, uint64_t now)
{
    /* Read each time: a second client's registration takes over the first one's buffers. */
    pthread_mutex_lock(&tracer.lock);
    CUpti_BuffersCallbackCompleteFunc callback = tracer.settings.complete;
    pthread_mutex_unlock(&tracer.lock);

    struct loan *loan = records_prepare(buffer->data, buffer->used, now);
    enum site outer = current_site;
    current_site = SITE_BUFFER_COMPLETE;
    callback(NULL, 0, buffer->data, buffer->size, buffer->used);
    current_site = outer;
    records_expire(loan);
    free(buffer);
}

enum reach {
    FULL_AND_LONG_FINISHED,
    FINISHED,
    EVERYTHING
};

static bool deliver(enum reach reach)
{
    struct batch batch = {0};
    pthread_mutex_lock(&delivery_lock);
    pthread_mutex_lock(&tracer.lock);
    uint64_t now = sim_now();
    if (reach == FULL_AND_LONG_FINISHED) {
        take_finished(&batch, &full, now - WORKER_PERIOD_NS / 2);
    } else {
        take_finished(&batch, &full, reach == EVERYTHING ? UINT64_MAX : now);
        take_finished(&batch, &filling, reach == EVERYTHING ? UINT64_MAX : now);
    }
    pthread_mutex_unlock(&tracer.lock);

    for (size_t left = batch.count; left > 0; left--) {
        size_t pick = random_below(left);
        complete(batch.buffers[pick], now);
        batch.buffers[pick] = batch.buffers[left - 1];
    }
    pthread_mutex_unlock(&delivery_lock);
    free(batch.buffers);
    return batch.count > 0;
}

void buffers_flush(bool forced)
{
    deliver(forced ? EVERYTHING : FINISHED);
}

bool buffers_outstanding(void)
{
    pthread_mutex_lock(&tracer.lock);
    bool any = filling || full;
    pthread_mutex_unlock(&tracer.lock);
    return any;
}

static bool wait_one_period(void)
{
    struct timespec deadline = sim_timespec(sim_now() + WORKER_PERIOD_NS);
    pthread_mutex_lock(&tracer.lock);
    if (!worker_should_stop)
        pthread_cond_timedwait(&worker_wakeup, &tracer.lock, &deadline);
    bool carry_on = !worker_should_stop;
    pthread_mutex_unlock(&tracer.lock);
    return carry_on;
}

static void *run_worker(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "sim-cupti");
    own_calls_maintain();
    while (wait_one_period())
        if (!is_cleaned_up() && (deliver(FULL_AND_LONG_FINISHED) || atomic_load(&tracer.kinds)))
            own_calls_maintain();
    return NULL;
}

CUptiResult buffers_start_worker(void)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&worker_wakeup, &attributes);
    worker_should_stop = false;
    return pthread_create(&worker, NULL, run_worker, NULL) ? CUPTI_ERROR_UNKNOWN : CUPTI_SUCCESS;
}

void buffers_stop(void)
{
    pthread_mutex_lock(&tracer.lock);
    worker_should_stop = true;
    pthread_cond_signal(&worker_wakeup);
    pthread_mutex_unlock(&tracer.lock);
    pthread_join(worker, NULL);
    pthread_cond_destroy(&worker_wakeup);

    struct batch lost = {0};
    pthread_mutex_lock(&delivery_lock);
    pthread_mutex_lock(&tracer.lock);
    take_finished(&lost, &full, UINT64_MAX);
    take_finished(&lost, &filling, UINT64_MAX);
    pthread_mutex_unlock(&tracer.lock);
    pthread_mutex_unlock(&delivery_lock);
    for (size_t i = 0; i < lost.count; i++)
        free(lost.buffers[i]);
    free(lost.buffers);
}
