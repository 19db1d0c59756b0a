/* All the steps of each phase, summed up in a bounded number of spans. For the flushing thread. */
#ifndef SP_TRACE_ROLLUP_H
#define SP_TRACE_ROLLUP_H

#include "trace/ledger.h"

void sp_rollup_step(const struct sp_ledger_step *step);
void sp_rollup_forget(enum sp_phase phase);
/* For each phase, a `rollup` line and then the `span` lines that make it up. */
void sp_rollup_add_lines(struct sp_text *text);

#endif
