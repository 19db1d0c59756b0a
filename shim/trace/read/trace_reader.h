/*
 * Reads a trace, gzipped or plain, whole or not, from the bytes that it is fed. Memory does not
 * grow with the trace. What a file lacks is empty, or SP_ABSENT; each `json` is the file's own
 * text.
 */
#ifndef SP_TRACE_READ_TRACE_READER_H
#define SP_TRACE_READ_TRACE_READER_H

#include "trace/read/trace_fields.h"

/* False stops the reader. The header lasts as long as the reader; the others, for the call. */
struct sp_trace_visitor {
    bool (*header)(void *context, const struct sp_trace_header *header);
    bool (*event)(void *context, const struct sp_trace_event *event);
    /*
     * Also takes what other programs make of a trace: a byte order mark, UTF-16, bad UTF-8, a bare
     * array, and members in any order. The header is then whole only at the end.
     */
    bool takes_any_form;
    bool mends;         /* see trace/read/mender.h; it is slower */
    bool needs_no_json; /* every `json` stays empty, which is faster */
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
#define SP_BAD_JSON "it is not valid JSON"
/* For people: what is wrong with a trace that is damaged or foreign. */
const char *sp_trace_reader_problem(const struct sp_trace_reader *reader);
const struct sp_trace_header *sp_trace_reader_header(const struct sp_trace_reader *reader);
/* Of a whole trace. */
const struct sp_trace_closing *sp_trace_reader_closing(const struct sp_trace_reader *reader);
void sp_trace_reader_free(struct sp_trace_reader *reader);

#endif
