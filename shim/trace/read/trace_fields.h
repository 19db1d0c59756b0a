/* What is taken from the parts of a trace. What a file lacks is empty, or SP_ABSENT. */
#ifndef SP_TRACE_READ_TRACE_FIELDS_H
#define SP_TRACE_READ_TRACE_FIELDS_H

#include "trace/read/json_stream.h"

struct sp_trace_header {
    struct sp_text json; /* through the bracket that opens traceEvents */
    uint64_t base_unix_ns, rank, world_size;
    uint64_t merged_traces;   /* in what `stepprof merge` writes */
    struct sp_text host_name; /* in PyTorch's */
    /* From stepprofWindow. */
    struct sp_text phase, host, role, tool;
    uint64_t first_step, pid, started_ns;
    bool discrete, unlocked;
    unsigned omitted; /* see base/collectable.h */
};

struct sp_trace_event {
    struct sp_text json;
    struct sp_text ph, cat, name;
    uint64_t pid, tid;
    uint64_t start_ns, dur_ns; /* times count from base_unix_ns */
    bool flow_out;
    /* From args. `kernel` is what a call launched, where CUPTI did not record it. */
    uint64_t step, correlation, device, stream, graph, bytes, stack;
    struct sp_text kernel;
    uint64_t attach_ns; /* of a step, as the next */
    bool ended_by_exit;
    struct sp_text call_stack; /* of an operator, in PyTorch's early traces */
    struct sp_text label;      /* what a metadata event gives to its process or thread */
    int64_t value;             /* of a counter */
    struct {
        uint64_t id, caller, line;
        struct sp_text function, file;
    } frame;
};

struct sp_trace_closing {
    struct sp_text json;   /* from the bracket that closes traceEvents */
    struct sp_text object; /* the stepprof object, as JSON */
    uint64_t format, first_step, last_step, lost;
    struct sp_text phase, tool, why;
    bool recovered, host_only;
};

extern const struct sp_json_field sp_header_fields[], sp_event_fields[], sp_closing_fields[];

/* As sp_json_fields_take(), and also for what no table can describe. */
bool sp_header_take(struct sp_trace_header *header, const struct sp_json_token *token);

#endif
