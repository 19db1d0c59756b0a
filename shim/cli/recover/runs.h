/* Finds the partial files that the operands stand for. */
#ifndef SP_CLI_RECOVER_RUNS_H
#define SP_CLI_RECOVER_RUNS_H

#include "cli/runs/run.h"

/* Adds the runs that have partial files. A bad operand ends the process. False if one is unread. */
bool sp_runs_add_operand(sp_runs *runs, const char *operand);
/* Takes the run in the default output folder that changed last. */
void sp_runs_add_newest(sp_runs *runs);

#endif
