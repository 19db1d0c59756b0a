/* A subcommand's options: its own, and one for each row of the settings table. */
#ifndef SP_CLI_OPTIONS_H
#define SP_CLI_OPTIONS_H

#include "base/vec.h"

struct sp_command;

struct sp_option {
    const char *name;     /* without the dashes */
    char letter;          /* of its short form, as in -o; or 0 */
    const char *argument; /* a word in capitals; NULL for a switch */
    const char *summary;
    const char *fallback;
    const char *(*list_choices)(void); /* gives `choices`, which then are the only values taken */

    /* sp_options_of() fills in the rest. */
    const char *choices;  /* as in a|b, or NULL; a part in capitals stands for any text */
    const char *variable; /* the setting's; NULL for a subcommand's own option */
    const char *example;  /* a whole sentence, or NULL */
    const char *value;    /* as given, or NULL */
};

typedef SP_VEC(struct sp_option) sp_options;

sp_options sp_options_of(const struct sp_command *command);
/* The value of an option that the list has: as given, else its default, else NULL. */
const char *sp_option_value(const sp_options *options, const char *name);

bool sp_option_takes_folder(const struct sp_option *option);
/* A file or a folder. */
bool sp_option_takes_path(const struct sp_option *option);

/* As in "--range STEPS", or "-o, --output PATH". */
const char *sp_option_usage(const struct sp_option *option);
/* The summary, with the choices and the default. */
const char *sp_option_description(const struct sp_option *option);

#endif
