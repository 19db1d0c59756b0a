/*
 * Reads a trace, gzipped or plain, whole or not, from the bytes that it is fed. Memory does not
 * grow with the trace. What a file lacks is empty, or SP_ABSENT; each `json` is the file's own
 * text.
 */
#ifndef SP_TRACE_READ_TRACE_READER_H
#define SP_TRACE_READ_TRACE_READER_H

#include "trace/read/json_stream.h"

struct sp_trace_header {
    struct sp_text json; /* through the bracket that opens traceEvents */
    uint64_t base_unix_ns, rank;
    /* From stepprofWindow. */
    struct sp_text phase, host, role, tool;
    uint64_t first_step, pid, started_ns;
    bool discrete, unlocked;
};

struct sp_trace_event {
    struct sp_text json;
    struct sp_text ph, cat, name;
    uint64_t pid, start_ns, dur_ns; /* times count from base_unix_ns */
    bool flow_out;
    /* From args. `kernel` is what a call launched, where CUPTI did not record it. */
    uint64_t step, correlation, device, graph;
    struct sp_text kernel;
};

struct sp_trace_closing {
    struct sp_text json;   /* from the bracket that closes traceEvents */
    struct sp_text object; /* the stepprof object, as JSON */
    uint64_t last_step;
};

/* False stops the reader. The header lasts as long as the reader; the others, for the call. */
struct sp_trace_visitor {
    bool (*header)(void *context, const struct sp_trace_header *header);
    bool (*event)(void *context, const struct sp_trace_event *event);
};

enum sp_trace_state {
    SP_TRACE_WHOLE,
    SP_TRACE_CUT,     /* sound as far as it goes */
    SP_TRACE_DAMAGED, /* the visitor got the events before the damage, but for the last few */
    SP_TRACE_CORRUPT, /* only gzip's checksum is wrong, so any event may be */
    SP_TRACE_FOREIGN, /* not a trace at all */
    SP_TRACE_STOPPED, /* by the visitor */
    SP_TRACE_NO_MEMORY,
};

struct sp_trace_reader;

/* NULL if memory has run out. */
struct sp_trace_reader *sp_trace_reader_open(const struct sp_trace_visitor *visitor, void *context);
/* False once it wants no more. */
bool sp_trace_reader_feed(struct sp_trace_reader *reader, const void *bytes, size_t count);
/* Once, after the last byte. It may still visit events. */
enum sp_trace_state sp_trace_reader_finish(struct sp_trace_reader *reader);
/* Of a whole trace. */
const struct sp_trace_closing *sp_trace_reader_closing(const struct sp_trace_reader *reader);
void sp_trace_reader_free(struct sp_trace_reader *reader);

#endif
