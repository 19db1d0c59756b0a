/*
 * What can be told of an unfinished window from the events that reached its file, and from its
 * process's ledger. No I/O. Memory grows with the steps and the kernels' names, not the events.
 */
#ifndef SP_CLI_RECOVER_REMAINS_H
#define SP_CLI_RECOVER_REMAINS_H

#include "analysis/summary.h"
#include "trace/read/ledger_reader.h"
#include "trace/read/trace_reader.h"

struct sp_remains {
    /* Set by the caller, before any event. A first step of 0 says that no step was known. */
    const char *phase, *tool;
    uint64_t first_step, base_unix_ns;
    bool discrete;

    uint64_t last_step; /* that has an event */
    uint64_t slices, untimed_slices;
    struct sp_text step_slices; /* the file's own, each after a comma */
    bool out_of_memory;
    /* These two are known once it is closed. */
    struct sp_summary summary;
    bool last_step_ended;

    uint32_t pid;
    uint32_t metadata_events;
    bool has_own_calls;
    uint64_t next_step, next_start; /* where the ledger leaves off */
    struct sp_map steps, launches_seen;
};

void sp_remains_init(struct sp_remains *remains);
/* Whether the event belongs in the recovered trace. Step slices do not, since they may be rebuilt.
 */
bool sp_remains_take_event(struct sp_remains *remains, const struct sp_trace_event *event);
/* After the events, oldest line first. */
void sp_remains_take_ledger(struct sp_remains *remains, const struct sp_ledger_record *record);
/* Adds the step slices, each after a comma, and the members of the `window` line but for `trace`.
 */
void sp_remains_close(struct sp_remains *remains, const char *why, struct sp_text *slices,
                      struct sp_text *members);
void sp_remains_free(struct sp_remains *remains);

#endif
