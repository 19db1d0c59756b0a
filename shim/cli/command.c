#include "cli/command.h"

#include "base/spelling.h"
#include "cli/message.h"
#include "cli/words.h"

#define SP_COMMAND(name) extern const struct sp_command sp_command_##name;
#include "cli/commands.def"

const struct sp_command *const sp_commands[] = {
#define SP_COMMAND(name) &sp_command_##name,
#include "cli/commands.def"
    NULL,
};

const struct sp_command *sp_command_named(const char *name)
{
    struct sp_spelling spelling = {.typed = name, .length = strlen(name)};
    for (const struct sp_command *const *command = sp_commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        sp_spelling_offer(&spelling, (*command)->name);
    }
    if (spelling.closest)
        sp_refuse("there is no command '%s'. Did you mean '%s'?", sp_shown(name), spelling.closest);
    sp_refuse("there is no command '%s'. The commands are %s.\n"
              "To profile a program: stepprof run --range 3:5 -- COMMAND",
              sp_shown(name), sp_listed(sp_command_names(), "and"));
}

const char *sp_command_names(void)
{
    sp_words names = {0};
    for (const struct sp_command *const *command = sp_commands; *command; command++)
        sp_words_add(&names, (*command)->name);
    return sp_join(&names, "|");
}

const char *sp_command_usage(const struct sp_command *command)
{
    return sp_format("%s%s%s%s%s", command->name, command->options ? " [OPTION...]" : "",
                     command->takes_settings ? " [SETTING...]" : "",
                     command->operand_usage ? " " : "",
                     command->operand_usage ? command->operand_usage : "");
}
