/* The process's ledger. Any thread queues lines; only sp_ledger_flush() touches the disk. */
#ifndef SP_TRACE_LEDGER_H
#define SP_TRACE_LEDGER_H

#include "base/log.h"
#include "base/phase.h"
#include "base/text.h"

#define SP_LEDGER_SUFFIX ".jsonl"
#define SP_LEDGER_LINE_END "}\n"
/* The `why` of an `end` line when the program goes on; the second is a part of it. */
#define SP_END_SPENT "the last window was written"
#define SP_END_LEFT_OUT " does not select "

struct sp_ledger_step {
    enum sp_phase phase;
    uint64_t step, first_launch, launches;
    uint64_t start_ns, dur_ns, sync_ns;
};

/* `members` ends the `process` line, as written by trace/json.h. Copied. */
void sp_ledger_describe(const char *members);

void sp_ledger_step(const struct sp_ledger_step *step);
void sp_ledger_recount(enum sp_phase phase, const char *why);
/* For sp_log_set_deferral(): the message goes to stderr and into a `note` line. */
void sp_ledger_note(enum sp_log_level level, const char *message);
/* These lines outlive a rotation, the latest few with their `details`: more members. */
void sp_ledger_window(const char *members, const char *details);
/* A line of any other type. If `members` has run out of memory, that is reported instead. */
void sp_ledger_line(const char *type, const struct sp_text *members);
/* Likewise, but the latest outlive a rotation, in order. Each gets a `serial`, counting from 1. */
void sp_ledger_lasting(const char *type, const struct sp_text *members);

/*
 * One thread at a time. Lines wait until the identity is fixed, since it names the file. Returns 0,
 * or an errno value when writing starts to fail. Lines then wait in memory for a later flush.
 */
int sp_ledger_flush(void);
/* The last flush. */
void sp_ledger_close(void);
/* Prints the queued messages and writes nothing, for when there can be no ledger. */
void sp_ledger_abandon(void);

#endif
