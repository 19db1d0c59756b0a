#include "support/variables.h"

#include "base/env.h"
#include "base/vec.h"
#include "support/fuzz.h"

#include <stdio.h>
#include <unistd.h>

/* The newest first, and then NULL. */
static SP_VEC(char *) variables;

__typeof__(sp_env_get) __real_sp_env_get, __wrap_sp_env_get;
__typeof__(sp_env_set) __wrap_sp_env_set;

void fuzz_set_variables(char *const *entries)
{
    SP_VEC_EACH (entry, &variables)
        free(*entry);
    variables.count = 0;
    for (; *entries; entries++)
        REQUIRE(SP_VEC_PUSH(&variables, strdup(*entries)));
    REQUIRE(SP_VEC_PUSH(&variables, NULL));
}

const char *__wrap_sp_env_get(const char *name)
{
    char **real = environ;
    environ = variables.items;
    const char *value = __real_sp_env_get(name);
    environ = real;
    return value;
}

bool __wrap_sp_env_set(const char *name, const char *value)
{
    REQUIRE(variables.count > 0 && SP_VEC_PUSH(&variables, NULL));
    memmove(variables.items + 1, variables.items, (variables.count - 1) * sizeof(char *));
    REQUIRE(asprintf(variables.items, "%s=%s", name, value) >= 0);
    return true;
}
