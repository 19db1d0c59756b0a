/*
 * The bounded queue from every producer to the writer thread. No producer ever waits for the
 * writer: when the queue is full, events are dropped and counted.
 */
#ifndef SP_TRACE_INBOX_H
#define SP_TRACE_INBOX_H

#include "base/phase.h"
#include "base/vec.h"
#include "trace/event.h"

#define SP_CHUNK_EVENTS 512
/* The writer copies a batch, so a backlog is split. One this large may have another behind it. */
#define SP_BATCH_BYTES ((size_t)6 << 20)

struct sp_chunk {
    struct sp_chunk *next;
    size_t count;
    struct sp_event events[SP_CHUNK_EVENTS];
};

enum sp_notice_kind {
    SP_NOTICE_STEP,       /* step `number` began at `ns`; `window` keeps it, unless that is 0 */
    SP_NOTICE_LAUNCHES,   /* the step that `window` keeps is ending, after `number` launches */
    SP_NOTICE_WINDOW_END, /* `window` ended at `ns`; short of its range if there is a `reason` */
    SP_NOTICE_RECOUNT,    /* every unwritten window is void */
    SP_NOTICE_DELIVERED,  /* every record of a call before `ns` has been added */
    SP_NOTICE_ATTACHED,   /* CUPTI was ready at `ns`; until then, work had to wait */
    SP_NOTICE_NO_GPU,     /* CUPTI was off from `ns` to `until`, for `reason` */
};

struct sp_notice {
    enum sp_notice_kind kind;
    enum sp_phase phase;
    uint32_t window;
    uint64_t ns, until, number;
    uint64_t launch;      /* STEP: its first */
    uint64_t request;     /* STEP: the one that asked for `window`, or 0 */
    bool timed;           /* STEP: `window` goes by the clock, and this is all of it */
    const char *reason;   /* static or interned */
    bool said;            /* the user has been told the reason */
    bool at_exit, at_cap; /* WINDOW_END: what ends it, if not its marker */
};

struct sp_loss {
    uint64_t count;
    uint64_t from, to; /* the span that the lost events lay in */
};

struct sp_batch {
    struct sp_batch *next;
    struct sp_chunk *first, *last;
    size_t chunks, bytes;
    SP_VEC(struct sp_notice) notices;
    struct sp_loss loss;
    uint64_t known_ns;   /* every work call that began before this time has been added */
    uint64_t settled_ns; /* and so has every step that began before this one */
    uint64_t closed_ns;  /* if not 0, collection stopped then, and its last records are here */
};

/* Takes over the names of NVTX events. */
void sp_inbox_add(const struct sp_event *events, size_t count);
void sp_inbox_lose(const struct sp_loss *loss);
void sp_inbox_notify(const struct sp_notice *notice);
void sp_inbox_advance(uint64_t known_ns, uint64_t settled_ns);
/* Ends the batch, so that records of two collections, whose ids may clash, never share one. */
void sp_inbox_close(uint64_t ns);

/* The oldest batch, which may be empty. The caller frees its chunks and notices. */
struct sp_batch sp_inbox_take(void);

/* Notices are never dropped, so their sender has to stop once too many wait. */
bool sp_inbox_is_choked(void);

/* The memory that it takes, with a name that it owns. */
size_t sp_event_bytes(const struct sp_event *event);

void sp_loss_merge(struct sp_loss *into, const struct sp_loss *loss);

#endif
