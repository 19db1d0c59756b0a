/* The ledger of the process that left a partial file. */
#ifndef SP_CLI_RECOVER_LEDGERS_H
#define SP_CLI_RECOVER_LEDGERS_H

#include "cli/recover/remains.h"
#include "cli/recover/runs.h"

struct sp_found_ledger {
    const char *name; /* of its newest part; NULL if there is none */
    const char *role; /* NULL if it gives none */
    sp_words traces;  /* that its `window` lines name */
};

/* Gives its lines to `remains`. Without `started_ns` (SP_ABSENT), the name alone has to do. */
struct sp_found_ledger sp_ledgers_read(const struct sp_run *run, const char *stem,
                                       uint64_t started_ns, struct sp_remains *remains);

/* On a line of its own, whatever the file ends with. Returns 0 or an errno value: EBUSY if it is in
 * use. */
int sp_ledgers_append(const struct sp_run *run, const char *name, const char *line);

#endif
