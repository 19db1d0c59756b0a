#include "collect/cupti_buffers.h"

#include "collect/cupti_host.h"
#include "collect/cupti_records.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* The least that NVIDIA suggests: a buffer is withheld whole until its last kernel has run. */
#define BUFFER_BYTES ((size_t)1 << 20)
#define SMALLEST_BYTES ((size_t)4096)

struct buffer {
    struct buffer *next;
    uint64_t number;
    uint64_t records[]; /* for their alignment */
};

/* Requests arrive under CUPTI's own lock, so this one is never held across a CUPTI call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *outstanding;
static uint64_t issued_count, disowned_count;

void CUPTIAPI sp_cupti_buffer_requested(uint8_t **buffer, size_t *size, size_t *most_records)
{
    /* A refusal can crash CUPTI before 12.9, so any buffer is better than none. */
    int saved_errno = errno;
    size_t bytes = BUFFER_BYTES;
    struct buffer *fresh;
    /* Zeroed, because the host may have promised CUPTI that its buffers are. */
    while (!(fresh = calloc(1, sizeof *fresh + bytes)) && bytes > SMALLEST_BYTES)
        bytes /= 4;
    errno = saved_errno;
    *buffer = fresh ? (uint8_t *)fresh->records : NULL;
    *size = fresh ? bytes : 0;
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

void CUPTIAPI sp_cupti_buffer_completed(CUcontext context, uint32_t stream, uint8_t *buffer,
                                        size_t size, size_t valid_size)
{
    pthread_mutex_lock(&lock);
    struct buffer *ours = *link_to(buffer);
    bool wanted = ours && ours->number > disowned_count;
    pthread_mutex_unlock(&lock);

    if (!ours) {
        /* The host left it unflushed before our callbacks replaced its own. */
        CUpti_BuffersCallbackCompleteFunc complete = sp_cupti_host.complete;
        if (complete)
            complete(context, stream, buffer, size, valid_size);
        return;
    }
    if (wanted && valid_size > 0)
        sp_cupti_records_read(buffer, valid_size);
    pthread_mutex_lock(&lock);
    *link_to(buffer) = ours->next;
    pthread_mutex_unlock(&lock);
    free(ours);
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

void sp_cupti_buffers_hand_back(void)
{
    CUpti_BuffersCallbackRequestFunc request = sp_cupti_host.request;
    CUpti_BuffersCallbackCompleteFunc complete = sp_cupti_host.complete;
    /* The host would free our buffer as its own, so we stay in between while any is out. */
    if (request && complete)
        sp_cupti.ActivityRegisterCallbacks(
            request, sp_cupti_buffers_are_out() ? sp_cupti_buffer_completed : complete);
}

void sp_cupti_buffers_disown(void)
{
    pthread_mutex_lock(&lock);
    disowned_count = issued_count;
    pthread_mutex_unlock(&lock);
}
