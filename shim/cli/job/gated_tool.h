/* Starts the job under the program that TOOL gates, such as nsys. */
#ifndef SP_CLI_JOB_GATED_TOOL_H
#define SP_CLI_JOB_GATED_TOOL_H

#include "cli/remarks.h"
#include "cli/words.h"
#include "settings/settings.h"

/* False if TOOL names no such program, or that program is already running us. */
bool sp_gated_tool_is_wanted(const struct sp_settings *settings);

/* The program's path; or NULL, and a bad remark. */
const char *sp_gated_tool_find(const struct sp_settings *settings, sp_remarks *remarks);

/* The words to put before the job's. It creates the run's folder, for the tool's report. */
sp_words sp_gated_tool_command(const struct sp_settings *settings, const char *path,
                               const char *user_options);

#endif
