/* The settings that the flags and the environment give together, and the variables that carry them.
 */
#ifndef SP_CLI_JOB_JOB_H
#define SP_CLI_JOB_JOB_H

#include "cli/command.h"
#include "cli/findings.h"
#include "cli/job/variables.h"
#include "settings/settings.h"

#define SP_HOW_TO_CHOOSE_STEPS "Give --range, as in --range 3:5, or --schedule or --watch."

struct sp_job {
    struct sp_settings settings;
    sp_variables variables; /* each setting that is set, or that an empty flag unsets */
};

/* Adds a finding for each complaint that the library would make, armed or not. */
void sp_job_read(struct sp_job *job, const struct sp_invocation *invocation, sp_findings *findings);

/* Adds the variables that load `library`, and if the job is armed, the companions. */
void sp_job_equip(struct sp_job *job, const char *library, sp_findings *findings);

#endif
