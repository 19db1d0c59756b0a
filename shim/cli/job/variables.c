#include "cli/job/variables.h"

#include <unistd.h>

static struct sp_variable *find(const sp_variables *variables, const char *name)
{
    SP_VEC_EACH (variable, variables) {
        if (strcmp(variable->name, name) == 0)
            return variable;
    }
    return NULL;
}

void sp_variables_set(sp_variables *variables, const char *name, const char *value)
{
    struct sp_variable *known = find(variables, name);
    if (known)
        known->value = value;
    else if (!SP_VEC_PUSH(variables, ((struct sp_variable){name, value})))
        sp_out_of_memory();
}

const char *sp_variables_get(const sp_variables *variables, const char *name)
{
    const struct sp_variable *variable = find(variables, name);
    return variable ? variable->value : NULL;
}

const char *sp_entry_name(const char *entry)
{
    return sp_format("%.*s", (int)strcspn(entry, "="), entry);
}

sp_words sp_environment_with(const sp_variables *variables)
{
    sp_words entries = {0};
    for (char **entry = environ; entry && *entry; entry++) {
        if (!find(variables, sp_entry_name(*entry)))
            sp_words_add(&entries, *entry);
    }
    SP_VEC_EACH (variable, variables)
        sp_words_add(&entries, sp_format("%s=%s", variable->name, variable->value));
    return entries;
}
