#include "base/version.h"
#include "cli/arguments.h"
#include "cli/message.h"
#include "cli/usage.h"

#include <errno.h>

static enum sp_status dispatch(char **arguments)
{
    if (!*arguments) {
        sp_usage_of_program(stderr);
        return SP_STATUS_USAGE;
    }
    if (sp_is_help_flag(*arguments)) {
        sp_usage_of_program(stdout);
        return SP_STATUS_OK;
    }
    if (sp_is_choice("--version|-V", *arguments)) {
        puts("stepprof " SP_VERSION);
        return SP_STATUS_OK;
    }
    if (**arguments == '-')
        sp_refuse("a command comes before %s, as in: stepprof run --range 3:5 -- COMMAND",
                  sp_shown(*arguments));

    const struct sp_command *command = sp_command_named(*arguments);
    if (command->operands == SP_COMMAND_LINE)
        sp_message_set_status(SP_STATUS_NOT_STARTED);
    struct sp_invocation invocation;
    if (sp_arguments_parse(&invocation, command, arguments + 1))
        return command->run(&invocation);
    sp_usage_of_command(stdout, command);
    return SP_STATUS_OK;
}

int main(int count, char **arguments)
{
    enum sp_status status = dispatch(count > 0 ? arguments + 1 : arguments);
    if (fflush(stdout) != 0 || ferror(stdout))
        sp_fail("cannot write the output: %s", strerror(errno));
    return (int)status;
}
