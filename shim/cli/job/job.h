/* The settings that the flags and the environment give together, and the variables that carry them.
 */
#ifndef SP_CLI_JOB_JOB_H
#define SP_CLI_JOB_JOB_H

#include "cli/command.h"
#include "cli/job/variables.h"
#include "cli/remarks.h"
#include "settings/settings.h"

#define SP_HOW_TO_CHOOSE_STEPS "Give --range, as in --range 3:5, or --schedule, --watch or --slow."

struct sp_job {
    struct sp_settings settings;
    sp_variables variables; /* each setting that is set, or that an empty flag unsets */
};

/* Adds a remark for each complaint that the library would make, armed or not. */
void sp_job_read(struct sp_job *job, const struct sp_invocation *invocation, sp_remarks *remarks);

/* Adds the variables that load `library`, and if the job is armed, the companions. */
void sp_job_equip(struct sp_job *job, const char *library, sp_remarks *remarks);

#endif
