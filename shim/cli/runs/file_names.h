/* What the name of a file in a run's folder says about it. */
#ifndef SP_CLI_RUNS_FILE_NAMES_H
#define SP_CLI_RUNS_FILE_NAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of a ledger's name or path without .jsonl or .jsonl.N; 0 if it is no ledger's. */
size_t sp_ledger_stem_length(const char *name);
bool sp_is_trace_name(const char *name);
/* Of rank7.HOST.PID..., as the library names its files; else SP_NO_RANK. */
uint64_t sp_rank_in_name(const char *name);

#endif
