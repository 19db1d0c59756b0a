/* Our place in LD_PRELOAD, and who else is there. */
#ifndef SP_CLI_JOB_PRELOAD_H
#define SP_CLI_JOB_PRELOAD_H

#include "cli/job/variables.h"
#include "cli/remarks.h"

/* The entries of LD_PRELOAD, without any copy of our library. */
sp_words sp_other_preloads(void);

/* Sets LD_PRELOAD to those and `library`; or finds that the loader cannot take its path. */
void sp_preload_add(sp_variables *variables, const char *library, sp_remarks *remarks);

/* Finds the other preloads that would not work, or not beside ours. */
void sp_preload_check(sp_remarks *remarks);

/* Whether a library, named by path or soname, is AddressSanitizer's runtime. */
bool sp_is_asan(const char *library);

#endif
