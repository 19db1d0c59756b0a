/* One thing that happened while collection was on, whichever source saw it. */
#ifndef SP_TRACE_EVENT_H
#define SP_TRACE_EVENT_H

#include <stdbool.h>
#include <stdint.h>

/* What a CUDA call does, as far as steps and completion are concerned. */
enum sp_op {
    SP_OP_KERNEL,
    SP_OP_GRAPH,
    SP_OP_COPY,
    SP_OP_MEMSET,
    SP_OP_SYNC_DEVICE,
    SP_OP_SYNC_STREAM,
    SP_OP_SYNC_EVENT,
    SP_OP_RECORD_EVENT,
    SP_OP_WAIT_EVENT,
    SP_OP_OTHER,
};

enum sp_event_kind {
    SP_EVENT_CALL,        /* a driver call, as our hook saw it */
    SP_EVENT_RUNTIME_API, /* a call, as CUPTI saw it */
    SP_EVENT_DRIVER_API,
    SP_EVENT_GPU,        /* a kernel, copy or memset, by `op` */
    SP_EVENT_ALLOCATION, /* or a release; `name` is the kind of memory */
    SP_EVENT_PUSH,       /* NVTX, from here on; the event owns `name` */
    SP_EVENT_POP,
    SP_EVENT_START,
    SP_EVENT_END,
    SP_EVENT_MARK,
};

struct sp_call_details {
    uint64_t stream; /* unique in the process, also for default streams */
    uint64_t context, event;
    const char *kernel; /* NULL if unknown */
    uint32_t grid[3], block[3];
};

struct sp_gpu_details {
    uint32_t device, context, stream, graph;
    uint64_t graph_node;
    uint32_t shift_ns; /* added to its times, because the GPU's clock ran early */
    union {
        struct {
            uint32_t grid[3], block[3], shared_bytes, registers;
        } kernel;
        struct {
            uint64_t bytes;
            uint32_t from_device, to_device; /* these differ only in a peer copy */
        } memory;
    };
};

struct sp_allocation_details {
    uint64_t address, bytes;
    uint16_t device;
    bool is_release, is_on_host;
};

struct sp_nvtx_details {
    const char *domain; /* interned; NULL for the default one */
    uint64_t id;        /* pairs a START with its END */
};

struct sp_event {
    uint64_t start, end;
    /* The time that decides its step, 0 until known. For GPU work, that of the launching call. */
    uint64_t at;
    const char *name; /* static or interned, except in NVTX events */
    uint32_t thread;
    uint32_t correlation;
    uint8_t kind; /* enum sp_event_kind */
    uint8_t op;   /* enum sp_op */

    bool correlated : 1; /* `correlation` is set */
    bool untimed : 1;    /* GPU: its times are missing or impossible */
    bool several : 1;    /* CALL: may give more than one GPU record */
    bool blocking : 1;   /* CALL: its work had finished when it returned */
    bool gated : 1;      /* CALL: CUPTI was attached in the middle of it */
    bool recorded : 1;   /* CALL: its GPU work is in the trace */
    bool overdue : 1;    /* it was already waiting for its step at the last sync to disk */

    uint32_t draft; /* the number of the draft that holds it, or 0 */
    uint32_t stack; /* of a call: see trace/stacks.h */

    union {
        struct sp_call_details call;
        struct sp_gpu_details gpu;
        struct sp_allocation_details allocation;
        struct sp_nvtx_details nvtx;
    };
};

static inline bool sp_op_is_launch(enum sp_op op)
{
    return op <= SP_OP_GRAPH;
}

/* Whether it gives the GPU something to do. */
static inline bool sp_op_is_work(enum sp_op op)
{
    return op <= SP_OP_MEMSET;
}

static inline bool sp_op_is_sync(enum sp_op op)
{
    return op >= SP_OP_SYNC_DEVICE && op <= SP_OP_SYNC_EVENT;
}

static inline bool sp_event_is_call(const struct sp_event *event)
{
    return event->kind <= SP_EVENT_DRIVER_API;
}

static inline bool sp_event_is_nvtx(const struct sp_event *event)
{
    return event->kind >= SP_EVENT_PUSH;
}

#endif
