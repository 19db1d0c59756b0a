/* Turns one partial file into a trace. */
#ifndef SP_CLI_RECOVER_RECOVERY_H
#define SP_CLI_RECOVER_RECOVERY_H

#include "cli/recover/runs.h"

struct sp_recovery_options {
    const char *into; /* an output folder other than the run's own, or NULL */
    bool force;       /* also what is still being written */
};

/*
 * Prints the trace's path, and says the rest on stderr. The partial file goes only when its writer
 * is certainly dead and all that it held is in a trace. False if there is no trace.
 */
bool sp_recover(const struct sp_run *run, const char *name,
                const struct sp_recovery_options *options);

#endif
