#include "collect/cupti_buffers.h"

#include "base/guest.h"
#include "base/mishap.h"
#include "base/pages.h"
#include "collect/cupti_host.h"
#include "collect/cupti_records.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* The least that NVIDIA suggests: a buffer is withheld whole until its last kernel has run. */
#define BUFFER_BYTES ((size_t)1 << 20)
#define SMALLEST_BYTES ((size_t)4096)
/* Set aside for when memory runs out. Their pages are not touched until then. */
#define SPARES 16
#define SPARE_BYTES (BUFFER_BYTES / 4)
/* CUPTI clears each buffer on a launching thread, which takes a millisecond if its pages are new.
 */
#define WARM_BUFFERS 2

struct buffer {
    struct buffer *next;
    uint64_t number;
    size_t bytes;
    bool is_spare;
    uint64_t records[]; /* for their alignment */
};

/* Requests arrive under CUPTI's own lock, so this one is never held across a CUPTI call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *outstanding, *spares;
static struct buffer *_Atomic warm[WARM_BUFFERS]; /* zeroed; only while collecting */
static atomic_bool collecting;
static uint64_t issued_count, disowned_count;

static struct buffer *new_buffer(size_t bytes)
{
    /* Zeroed, because the host may have promised CUPTI that its buffers are. */
    struct buffer *buffer = calloc(1, sizeof *buffer + bytes);
    if (buffer)
        buffer->bytes = bytes;
    return buffer;
}

static void add_spare(struct buffer *buffer)
{
    pthread_mutex_lock(&lock);
    buffer->is_spare = true;
    buffer->next = spares;
    spares = buffer;
    pthread_mutex_unlock(&lock);
}

static struct buffer *take_spare(void)
{
    pthread_mutex_lock(&lock);
    struct buffer *buffer = spares;
    spares = buffer ? buffer->next : NULL;
    pthread_mutex_unlock(&lock);
    return buffer;
}

static struct buffer *take_warm(void)
{
    struct buffer *buffer = NULL;
    for (size_t i = 0; i < WARM_BUFFERS && !buffer; i++)
        buffer = atomic_exchange(&warm[i], NULL);
    return buffer;
}

static void free_buffer(struct buffer *buffer)
{
    sp_pages_free(buffer, sizeof *buffer + buffer->bytes);
}

static void free_warm(void)
{
    for (struct buffer *buffer; (buffer = take_warm());)
        free_buffer(buffer);
}

static void keep_warm_or_free(struct buffer *buffer)
{
    for (size_t i = 0; i < WARM_BUFFERS && collecting && buffer->bytes == BUFFER_BYTES; i++) {
        struct buffer *none = NULL;
        if (warm[i])
            continue;
        memset(buffer->records, 0, buffer->bytes);
        if (!atomic_compare_exchange_strong(&warm[i], &none, buffer))
            continue;
        /* Collection may have ended meanwhile. */
        if (!collecting)
            free_warm();
        return;
    }
    free_buffer(buffer);
}

static void release(struct buffer *buffer)
{
    if (buffer->is_spare) {
        memset(buffer->records, 0, buffer->bytes);
        add_spare(buffer);
    } else {
        keep_warm_or_free(buffer);
    }
}

static void CUPTIAPI on_request(uint8_t **buffer, size_t *size, size_t *most_records)
{
    /* CUPTI has refused to take the host's callbacks back. */
    CUpti_BuffersCallbackRequestFunc hosts = sp_cupti_host.request;
    if (!collecting && hosts) {
        hosts(buffer, size, most_records);
        return;
    }
    /* A refusal can crash CUPTI before 12.9, so any buffer is better than none. */
    int saved_errno = errno;
    struct buffer *fresh = take_warm();
    for (size_t bytes = BUFFER_BYTES; !fresh && bytes >= SMALLEST_BYTES; bytes /= 4)
        fresh = new_buffer(bytes);
    errno = saved_errno;
    fresh = sp_allocated(fresh ? fresh : take_spare());
    *buffer = fresh ? (uint8_t *)fresh->records : NULL;
    *size = fresh ? fresh->bytes : 0;
    *most_records = 0;
    if (!fresh)
        return;
    pthread_mutex_lock(&lock);
    fresh->number = ++issued_count;
    fresh->next = outstanding;
    outstanding = fresh;
    pthread_mutex_unlock(&lock);
}

static struct buffer **link_to(const uint8_t *records)
{
    struct buffer **link = &outstanding;
    while (*link && (const uint8_t *)(*link)->records != records)
        link = &(*link)->next;
    return link;
}

static void CUPTIAPI on_completion(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                   size_t valid_size)
{
    pthread_mutex_lock(&lock);
    struct buffer *ours = *link_to(buffer);
    bool wanted = ours && collecting && ours->number > disowned_count;
    pthread_mutex_unlock(&lock);

    if (!ours) {
        /* The host left it unflushed before our callbacks replaced its own. */
        CUpti_BuffersCallbackCompleteFunc complete = sp_cupti_host.complete;
        if (complete)
            complete(context, stream, buffer, size, valid_size);
        return;
    }
    /* A flush of the host's own runs this on its thread. */
    struct sp_guest guest = sp_guest_enter();
    if (wanted && valid_size > 0)
        sp_cupti_records_read(buffer, valid_size);
    pthread_mutex_lock(&lock);
    *link_to(buffer) = ours->next;
    pthread_mutex_unlock(&lock);
    release(ours);
    sp_guest_leave(&guest);
}

uint64_t sp_cupti_buffers_issued(void)
{
    pthread_mutex_lock(&lock);
    uint64_t count = issued_count;
    pthread_mutex_unlock(&lock);
    return count;
}

bool sp_cupti_buffers_returned(uint64_t issued)
{
    pthread_mutex_lock(&lock);
    const struct buffer *buffer = outstanding;
    while (buffer && (buffer->number > issued || buffer->number <= disowned_count))
        buffer = buffer->next;
    pthread_mutex_unlock(&lock);
    return !buffer;
}

bool sp_cupti_buffers_are_out(void)
{
    pthread_mutex_lock(&lock);
    bool any = outstanding != NULL;
    pthread_mutex_unlock(&lock);
    return any;
}

const char *sp_cupti_buffers_take_over(void)
{
    static size_t spares_made;
    for (; spares_made < SPARES; spares_made++) {
        struct buffer *spare = new_buffer(SPARE_BYTES);
        if (!spare)
            return "there is no memory for CUPTI's buffers";
        add_spare(spare);
    }
    collecting = true;
    for (size_t i = 0; i < WARM_BUFFERS; i++) {
        struct buffer *buffer = new_buffer(BUFFER_BYTES);
        if (buffer)
            keep_warm_or_free(buffer);
    }
    return SP_CUPTI_TRY(ActivityRegisterCallbacks, on_request, on_completion);
}

void sp_cupti_buffers_hand_back(void)
{
    /* Nor are the records of a kind that CUPTI would not disable of use to anyone. */
    collecting = false;
    free_warm();
    CUpti_BuffersCallbackRequestFunc request = sp_cupti_host.request;
    CUpti_BuffersCallbackCompleteFunc complete = sp_cupti_host.complete;
    /* The host would free our buffer as its own, so we stay in between while any is out. */
    if (request && complete)
        sp_cupti.ActivityRegisterCallbacks(request,
                                           sp_cupti_buffers_are_out() ? on_completion : complete);
}

void sp_cupti_buffers_disown(void)
{
    pthread_mutex_lock(&lock);
    disowned_count = issued_count;
    pthread_mutex_unlock(&lock);
}
