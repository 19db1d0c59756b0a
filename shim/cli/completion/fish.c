#include "cli/completion/shells.h"
#include "cli/quote.h"

#include <stdio.h>

static const char logic[] =
    "# Made by 'stepprof completion fish'.\n\n"
    "function __stepprof_is -a name\n"
    "    set -l words (commandline -opc)\n"
    "    test \"$words[2]\" = \"$name\"\n"
    "end\n\n"
    "# Prints the wrapped command's words so far, or fails if it has not begun.\n"
    "# The arguments are the options that take a value.\n"
    "function __stepprof_wrapped\n"
    "    set -l words (commandline -opc)\n"
    "    set -e words[1..2]\n"
    "    while set -q words[1]; and string match -q -- '-*' $words[1]\n"
    "        set -l option $words[1]\n"
    "        set -e words[1]\n"
    "        if test $option = --\n"
    "            string escape -- $words\n"
    "            return 0\n"
    "        else if contains -- $option $argv\n"
    "            set -q words[1]; or return 1\n"
    "            set -e words[1]\n"
    "        end\n"
    "    end\n"
    "    set -q words[1]; and string escape -- $words\n"
    "end\n\n"
    "function __stepprof_complete_wrapped\n"
    "    complete -C (string join ' ' -- (__stepprof_wrapped $argv) (commandline -ct) | string "
    "collect -a)\n"
    "end\n\n"
    "complete -c stepprof -f\n"
    "complete -c stepprof -n __stepprof_is -l help -d 'list the commands'\n"
    "complete -c stepprof -n __stepprof_is -l version -d 'print the version'";

static const char *value_flags(const struct sp_option *option)
{
    if (option->choices)
        return sp_format(" -x -a %s", sp_quote_for_fish(sp_completion_words(option->choices)));
    if (sp_option_takes_folder(option))
        return " -x -a '(__fish_complete_directories)'";
    if (sp_option_takes_path(option))
        return " -r -F";
    return option->argument ? " -x" : "";
}

static void print_command(const struct sp_command *command)
{
    sp_options options = sp_options_of(command);
    printf("\ncomplete -c stepprof -n __stepprof_is -a %s -d %s\n", command->name,
           sp_quote_for_fish(command->summary));
    const char *condition = sp_format("__stepprof_is %s", command->name);
    if (command->operands == SP_COMMAND_LINE) {
        printf("set -g __stepprof_%s_valued", command->name);
        SP_VEC_EACH (option, &options) {
            if (option->argument)
                printf(" --%s", option->name);
        }
        printf("\ncomplete -c stepprof -n '%s' -a '(__stepprof_complete_wrapped "
               "$__stepprof_%s_valued)'\n",
               condition, command->name);
        condition = sp_format("%s; and not __stepprof_wrapped $__stepprof_%s_valued >/dev/null",
                              condition, command->name);
    }
    const char *start = sp_format("complete -c stepprof -n '%s'", condition);
    printf("%s -l help -d 'describe this command'\n", start);
    SP_VEC_EACH (option, &options)
        printf("%s -l %s%s%s -d %s\n", start, option->name,
               option->letter ? sp_format(" -s %c", option->letter) : "", value_flags(option),
               sp_quote_for_fish(option->summary));
    if (command->operands == SP_PATHS)
        printf("%s -F\n", start);
    if (command->operand_choices)
        printf("%s -a '%s'\n", start, sp_completion_words(command->operand_choices()));
}

void sp_completion_for_fish(void)
{
    puts(logic);
    for (const struct sp_command *const *command = sp_commands; *command; command++)
        print_command(*command);
}
