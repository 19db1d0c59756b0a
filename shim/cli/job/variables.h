/* Environment variables to give a job, on top of those that it would inherit. */
#ifndef SP_CLI_JOB_VARIABLES_H
#define SP_CLI_JOB_VARIABLES_H

#include "cli/words.h"

struct sp_variable {
    const char *name, *value;
};

typedef SP_VEC(struct sp_variable) sp_variables;

/* Replaces an earlier value. */
void sp_variables_set(sp_variables *variables, const char *name, const char *value);
/* NULL if it is not in the list. */
const char *sp_variables_get(const sp_variables *variables, const char *name);
/* Our own environment with these in it, as NAME=VALUE. */
sp_words sp_environment_with(const sp_variables *variables);

/* The NAME of NAME=VALUE. */
const char *sp_entry_name(const char *entry);

#endif
