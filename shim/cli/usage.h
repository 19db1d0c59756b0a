/* The text of --help. */
#ifndef SP_CLI_USAGE_H
#define SP_CLI_USAGE_H

#include "cli/command.h"

#include <stdio.h>

#define SP_ABOUT_SETTINGS                                                                     \
    "Each setting is also a variable: --max-mb is PROFILE_STEP_MAX_MB. A flag overrides its " \
    "variable, and an empty value unsets it."

void sp_usage_of_program(FILE *stream);
void sp_usage_of_command(FILE *stream, const struct sp_command *command);

#endif
