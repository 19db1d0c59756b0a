/* Parses a subcommand's arguments. */
#ifndef SP_CLI_ARGUMENTS_H
#define SP_CLI_ARGUMENTS_H

#include "cli/command.h"

#include <stdint.h>

bool sp_is_help_flag(const char *argument);

/* `arguments` ends with NULL. Returns false if they ask for help; bad ones end the process. */
bool sp_arguments_parse(struct sp_invocation *invocation, const struct sp_command *command,
                        char **arguments);

/* A whole number from 1 to `most`, or the end of the process. */
uint64_t sp_argument_count(const struct sp_invocation *invocation, const char *option,
                           uint64_t most);
/* Whether a switch is on. A value but 0 or 1 ends the process. */
bool sp_argument_switch(const struct sp_invocation *invocation, const char *option);

#endif
