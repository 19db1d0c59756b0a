/* The environment, past any getenv or setenv that the host defines itself, as bash does. */
#ifndef SP_BASE_ENV_H
#define SP_BASE_ENV_H

#include <stdbool.h>

/* NULL if the variable is unset or empty. Races with the host's setenv, as getenv does. */
const char *sp_env_get(const char *name);
bool sp_env_set(const char *name, const char *value);

#endif
