/*
 * Reads a ledger from the bytes that it is fed. A line that is not one whole JSON object, as a torn
 * one is not, is counted and passed over, and spoils no other.
 */
#ifndef SP_TRACE_READ_LEDGER_READER_H
#define SP_TRACE_READ_LEDGER_READER_H

#include "trace/read/json_stream.h"

/* A value as the line spells it. */
struct sp_ledger_json {
    const char *bytes;
    size_t length;
};

struct sp_ledger_place {
    struct sp_text file;
    uint64_t line;
};

/* What the line lacks is empty, or SP_ABSENT. It lasts for the visit. */
struct sp_ledger_record {
    struct sp_text type, phase, why;
    /* process */
    struct sp_text host, role, command, ranks_setting, watch_setting;
    uint64_t format, pid, rank, world_size, started_ns;
    bool takes_requests;
    /* step, rollup and span */
    uint64_t step, steps, launches, start_ns, dur_ns, sync_ns, min_dur_ns, max_dur_ns, slowest_step;
    /* window; the first two also in a rollup */
    uint64_t first_step, last_step, step_ns;
    struct sp_text tool, trace;
    bool complete, host_only, ended_by_exit;
    struct sp_ledger_json analysis, top_kernels; /* an object, and an array */
    /* overhead */
    uint64_t before_ns, during_ns, after_ns;
    /* gpu */
    uint64_t time_ns, device, utilisation, memory_mib;
    /* capture; the first also in a window */
    uint64_t request, free_from, windows;
    struct sp_text state;
    /* note and slow */
    struct sp_text text;
    uint64_t serial; /* of a line that rotations repeat */
    /* slow; the places also in the next */
    uint64_t usual_ns, occurrence, passed_over;
    struct sp_text cause;
    struct sp_ledger_place at, after;
    /* hang, quiet and resumed */
    uint64_t since_ns, waited_ns, collectives, collective_ns;
    struct sp_text call, cpu, collective;
    struct sp_ledger_place collective_at;
};

/* False stops the reader. */
typedef bool (*sp_ledger_visitor)(void *context, const struct sp_ledger_record *record);

/* Set the first two members, and leave the others zero. */
struct sp_ledger_reader {
    sp_ledger_visitor visit;
    void *context;

    uint64_t lines, damaged_lines, first_damaged_line; /* they outlast the finish */
    struct sp_text line;
    struct sp_ledger_record record;
    bool stopped;
};

/* False once it wants no more. */
bool sp_ledger_reader_feed(struct sp_ledger_reader *reader, const void *bytes, size_t count);
/* Takes a last line that lacks only its newline, and frees the reader. */
void sp_ledger_reader_finish(struct sp_ledger_reader *reader);

#endif
