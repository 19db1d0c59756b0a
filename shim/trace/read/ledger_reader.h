/*
 * Reads a ledger from the bytes that it is fed. A line that is not one whole JSON object, as a torn
 * one is not, is passed over and spoils no other.
 */
#ifndef SP_TRACE_READ_LEDGER_READER_H
#define SP_TRACE_READ_LEDGER_READER_H

#include "trace/read/json_stream.h"

/* What the line lacks is empty, or SP_ABSENT. */
struct sp_ledger_record {
    struct sp_text type, phase, role, trace;
    uint64_t started_ns, step, launches, start_ns, dur_ns;
};

/* False stops the reader. */
typedef bool (*sp_ledger_visitor)(void *context, const struct sp_ledger_record *record);

/* Set the first two members, and leave the others zero. */
struct sp_ledger_reader {
    sp_ledger_visitor visit;
    void *context;

    struct sp_text line;
    struct sp_ledger_record record;
    bool stopped;
};

/* False once it wants no more. */
bool sp_ledger_reader_feed(struct sp_ledger_reader *reader, const void *bytes, size_t count);
/* Takes a last line that lacks only its newline, and frees the reader. */
void sp_ledger_reader_finish(struct sp_ledger_reader *reader);

#endif
