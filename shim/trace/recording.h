/*
 * One trace in memory, as the analysis needs it. The library fills it from a window's events, and
 * the command from a file. Times are Unix nanoseconds, and the arrays are in any order.
 */
#ifndef SP_TRACE_RECORDING_H
#define SP_TRACE_RECORDING_H

#include "base/names.h"
#include "trace/counter.h"

#define SP_NO_RANK UINT64_MAX

enum sp_span_kind {
    SP_SPAN_KERNEL,
    SP_SPAN_COPY, /* named as Kineto does: Memcpy HtoD (Pageable -> Device) */
    SP_SPAN_MEMSET,
    SP_SPAN_CALL,     /* to the runtime or the driver */
    SP_SPAN_RANGE,    /* NVTX, or PyTorch's record_function */
    SP_SPAN_OPERATOR, /* in PyTorch's own traces: aten::item */
};

struct sp_span {
    uint64_t start, end;
    uint64_t bytes;       /* of a copy or memset */
    uint64_t correlation; /* the same in a call and its GPU work; 0 if it has none */
    sp_name name;         /* a kernel's is demangled */
    uint32_t stack;       /* of a call: its innermost frame, or 0 */
    uint32_t lane;        /* the stream of GPU work; else the thread */
    uint16_t device;
    uint8_t kind; /* enum sp_span_kind */
    bool in_graph;
};

/* Frames form a tree, and are numbered from 1. A frame's caller has a lower number, or 0. */
struct sp_stack_frame {
    uint32_t caller;
    sp_name function, file;
    uint32_t line; /* 0 if unknown */
};

struct sp_sample {
    uint64_t ns;
    int64_t value;
    uint16_t device;
    uint8_t counter; /* enum sp_counter_id */
};

/* On the host. */
struct sp_recorded_step {
    uint64_t number, start, end;
    uint64_t attach_ns; /* CUPTI was still attaching for so much of its start */
    bool ended_by_exit; /* it goes on through the program's shutdown */
};

/* All zeros is an empty one, but for `rank`. */
struct sp_recording {
    struct sp_names names;
    SP_VEC(struct sp_span) spans;
    SP_VEC(struct sp_stack_frame) frames; /* frame N is at N - 1 */
    SP_VEC(struct sp_sample) samples;
    SP_VEC(struct sp_recorded_step) steps; /* without the empty one that ends our traces */

    uint64_t rank, world_size; /* SP_NO_RANK and 0 if unknown */
    sp_name host, phase;
    bool host_only; /* no GPU record was collected */
    /* A frame has the line of its function's def, and not that of its call. */
    bool lines_are_of_functions;
    /* Why records may be missing from the steps that it has; 0 if none are. */
    sp_name gaps;
    unsigned omitted; /* what COLLECT left out of it: see base/collectable.h */
};

static inline bool sp_span_is_gpu(const struct sp_span *span)
{
    return span->kind <= SP_SPAN_MEMSET;
}

static inline void sp_recording_free(struct sp_recording *recording)
{
    sp_names_free(&recording->names);
    SP_VEC_FREE(&recording->spans);
    SP_VEC_FREE(&recording->frames);
    SP_VEC_FREE(&recording->samples);
    SP_VEC_FREE(&recording->steps);
}

#endif
