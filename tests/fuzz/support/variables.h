/* A pretended environment, behind sp_env_get() and sp_env_set(). */
#ifndef FUZZ_VARIABLES_H
#define FUZZ_VARIABLES_H

/* Replaces it with a copy of `entries`, which are NAME=VALUE and end with NULL. */
void fuzz_set_variables(char *const *entries);

#endif
