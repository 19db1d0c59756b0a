#ifndef SP_CLI_JOB_SRUN_H
#define SP_CLI_JOB_SRUN_H

#include "cli/job/variables.h"

/* One line: the --export option that gives a Slurm job our environment, with these in it. */
void sp_srun_write_export(struct sp_text *out, const sp_variables *variables);

#endif
