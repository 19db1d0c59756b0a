/*
 * torch_memory_saver, which SGLang and RL frameworks preload. Before 0.0.10 it opens all of
 * LD_PRELOAD as one path, and replaces the variable for the workers that it starts.
 */
#ifndef SP_CLI_JOB_MEMORY_SAVER_H
#define SP_CLI_JOB_MEMORY_SAVER_H

#include "cli/remarks.h"

bool sp_is_memory_saver(const char *preload);
void sp_memory_saver_check_preload(const char *preload, sp_remarks *remarks);
/* Returns whether that folder of Python packages holds it. */
bool sp_memory_saver_check_packages(const char *folder, sp_remarks *remarks);

#endif
