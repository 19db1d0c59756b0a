/* What a ledger carries over into its next part, in bounded memory. For the flushing thread. */
#ifndef SP_TRACE_CARRYOVER_H
#define SP_TRACE_CARRYOVER_H

#include "trace/ledger.h"

/* Whole lines. `details` is the length of the last members, which only the latest few keep. */
void sp_carryover_window(const char *line, uint32_t details);
void sp_carryover_lasting(const char *line);

/* The lines that follow a part's `process` line. */
void sp_carryover_add_lines(struct sp_text *text);

#endif
