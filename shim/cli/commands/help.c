#include "cli/usage.h"

static enum sp_status print_help(const struct sp_invocation *invocation)
{
    if (invocation->operands.count > 0)
        sp_usage_of_command(stdout, sp_command_named(invocation->operands.items[0]));
    else
        sp_usage_of_program(stdout);
    return SP_STATUS_OK;
}

const struct sp_command sp_command_help = {
    .name = "help",
    .summary = "describe a command",
    .description = "Describes a command, as its --help does, or lists them all.",
    .operands = SP_ONE_CHOICE,
    .operand_usage = "[COMMAND]",
    .operand_choices = sp_command_names,
    .run = print_help,
};
