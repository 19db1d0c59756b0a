#include "cli/job/srun.h"

#include "cli/message.h"
#include "settings/settings.h"

#include <unistd.h>

#define QUOTES "'\""

/*
 * Slurm splits at commas outside quotes, and leaves the quotes in, which only the library ignores.
 * Nothing escapes a quote, and a lone one swallows the variables that follow.
 */
static const char *protected_value(const struct sp_variable *variable)
{
    const char *value = variable->value;
    if (strpbrk(value, sp_starts_with(variable->name, SP_SETTING_PREFIX) ? QUOTES : QUOTES ","))
        sp_refuse("--export cannot carry the commas or quotes in %s=%s. Use: srun stepprof run ...",
                  variable->name, sp_shown(value));
    return strchr(value, ',') ? sp_format("'%s'", value) : value;
}

static bool is_inherited(const struct sp_variable *variable)
{
    const char *inherited = getenv(variable->name);
    return inherited && strcmp(inherited, variable->value) == 0;
}

static bool changes_any(const sp_variables *variables)
{
    SP_VEC_EACH (variable, variables) {
        if (getenv(variable->name) && !is_inherited(variable))
            return true;
    }
    return false;
}

void sp_srun_write_export(struct sp_text *out, const sp_variables *variables)
{
    /* Under ALL, an inherited value beats the one given. The way round is to name all the others.
     */
    sp_words items = {0};
    bool names_each = changes_any(variables);
    if (!names_each)
        sp_words_add(&items, "ALL");
    for (char **entry = environ; names_each && *entry; entry++) {
        const char *name = sp_entry_name(*entry);
        bool is_keyword = strcasecmp(name, "ALL") == 0 || strcasecmp(name, "NONE") == 0;
        /* Slurm always passes on its own. */
        if (!sp_variables_get(variables, name) && !sp_starts_with(name, "SLURM_") && !is_keyword &&
            !strpbrk(name, QUOTES ","))
            sp_words_add(&items, name);
    }
    SP_VEC_EACH (variable, variables) {
        const char *name = variable->name;
        sp_words_add(&items, is_inherited(variable) && strpbrk(variable->value, QUOTES ",")
                                 ? name
                                 : sp_format("%s=%s", name, protected_value(variable)));
    }
    sp_text_format(out, "--export=%s\n", sp_join(&items, ","));
}
