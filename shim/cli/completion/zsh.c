#include "cli/completion/shells.h"
#include "cli/quote.h"

#include <stdio.h>

/* Brackets and colons delimit the parts of an _arguments specification. */
static const char *escaped(const char *text)
{
    static const char *const special[] = {"\\", "[", "]", ":"};
    for (size_t i = 0; i < SP_COUNT(special); i++)
        text = sp_replaced(text, special[i], sp_format("\\%s", special[i]));
    return text;
}

static const char *action(const struct sp_option *option)
{
    if (option->choices)
        return sp_format(" _stepprof_choose %s", escaped(sp_completion_words(option->choices)));
    if (sp_option_takes_folder(option))
        return "_files -/";
    return sp_option_takes_path(option) ? "_files" : " ";
}

static void print_specification(const char *specification)
{
    printf(" \\\n            %s", sp_quote_for_sh(specification));
}

static void print_command(const struct sp_command *command)
{
    printf("    %s)\n        _arguments -S", command->name);
    print_specification("--help[describe this command]");
    sp_options options = sp_options_of(command);
    SP_VEC_EACH (option, &options) {
        const char *summary = escaped(option->summary);
        print_specification(option->argument ? sp_format("--%s=[%s]:%s:%s", option->name, summary,
                                                         option->argument, action(option))
                                             : sp_format("--%s[%s]", option->name, summary));
        const char *value =
            option->argument ? sp_format(":%s:%s", option->argument, action(option)) : "";
        if (option->letter)
            print_specification(sp_format("-%c[%s]%s", option->letter, summary, value));
    }
    if (command->operand_choices)
        print_specification(
            sp_format("1:choice:(%s)", sp_completion_words(command->operand_choices())));
    if (command->operands == SP_PATHS)
        print_specification("*:path:_files");
    if (command->operands == SP_COMMAND_LINE) {
        print_specification("(-)1:command:_command_names -e");
        print_specification("*::argument:_normal");
    }
    puts("\n        ;;");
}

void sp_completion_for_zsh(void)
{
    puts("#compdef stepprof\n"
         "# Made by 'stepprof completion zsh'.\n\n"
         "_stepprof_choose() {\n"
         "    compadd -S '' -- ${(M)@:#*:}\n"
         "    compadd -- ${@:#*:}\n"
         "}\n\n"
         "_stepprof() {\n"
         "    local -a subcommands=(");
    for (const struct sp_command *const *command = sp_commands; *command; command++)
        printf("        %s\n",
               sp_quote_for_sh(sp_format("%s:%s", (*command)->name, (*command)->summary)));
    puts("    )\n"
         "    if ((CURRENT == 2)); then\n"
         "        [[ $PREFIX == -* ]] && compadd -- --help --version ||\n"
         "            _describe command subcommands\n"
         "        return\n"
         "    fi\n"
         "    shift words\n"
         "    ((CURRENT--))\n"
         "    case $words[1] in");
    for (const struct sp_command *const *command = sp_commands; *command; command++)
        print_command(*command);
    puts("    esac\n"
         "}\n\n"
         "# Autoloaded from fpath, or sourced.\n"
         "if [[ $funcstack[1] == _stepprof ]]; then\n"
         "    _stepprof \"$@\"\n"
         "else\n"
         "    compdef _stepprof stepprof\n"
         "fi");
}
