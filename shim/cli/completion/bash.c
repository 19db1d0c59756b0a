#include "cli/completion/shells.h"
#include "cli/quote.h"

#include <stdio.h>

/* It needs nothing from the bash-completion package, but hands a wrapped command to it. */
static const char logic[] =
    "_stepprof_offer() {\n"
    "    mapfile -t COMPREPLY < <(compgen \"$@\" -- \"$current\")\n"
    "    # Bash replaces only what follows the last colon.\n"
    "    if [[ $current == *:* && $COMP_WORDBREAKS == *:* ]]; then\n"
    "        COMPREPLY=(\"${COMPREPLY[@]#\"${current%:*}\":}\")\n"
    "    fi\n"
    "    [[ ${COMPREPLY[*]} != *: ]] || compopt -o nospace 2>/dev/null\n"
    "    [[ $1 == -W ]] || compopt -o filenames 2>/dev/null\n"
    "}\n\n"
    "_stepprof() {\n"
    "    local words=() starts=() rest=${COMP_LINE:0:COMP_POINT} i word\n"
    "    # Bash also splits at = and :, so join the words that no space parts.\n"
    "    for ((i = 0; i <= COMP_CWORD; i++)); do\n"
    "        word=${COMP_WORDS[i]}\n"
    "        ((i < COMP_CWORD)) || word=${rest#\"${rest%%[![:space:]]*}\"}\n"
    "        if ((i == 0)) || [[ $rest == [[:space:]]* ]]; then\n"
    "            words+=(\"$word\") starts+=(\"$i\")\n"
    "        else\n"
    "            words[-1]+=$word\n"
    "        fi\n"
    "        rest=${rest#*\"$word\"}\n"
    "    done\n\n"
    "    local current=${words[-1]} last=$((${#words[@]} - 1)) option='' offer=()\n"
    "    local switches='' valued='' operands='' paths='' wraps=''\n"
    "    COMPREPLY=()\n"
    "    if ((last > 1)); then _stepprof_command \"${words[1]}\"; else _stepprof_command ''; fi\n"
    "    for ((i = 2; i <= last; i++)); do\n"
    "        word=${words[i]}\n"
    "        if [[ $option ]]; then\n"
    "            ((i == last)) || option=''\n"
    "        elif [[ $wraps && ($word != -* || ${words[i - 1]} == --) ]]; then\n"
    "            if declare -F _command_offset >/dev/null; then\n"
    "                _command_offset \"${starts[i]}\"\n"
    "            elif ((i == last)); then\n"
    "                _stepprof_offer -c\n"
    "            else\n"
    "                _stepprof_offer -f\n"
    "            fi\n"
    "            return 0\n"
    "        elif ((i < last)) && [[ \" $valued \" == *\" $word \"* ]]; then\n"
    "            option=$word\n"
    "        fi\n"
    "    done\n\n"
    "    if [[ ! $option && $current == --*=* ]]; then\n"
    "        option=${current%%=*} current=${current#*=}\n"
    "    fi\n"
    "    if [[ $option ]]; then\n"
    "        _stepprof_value \"${words[1]} $option\"\n"
    "    elif [[ $operands && $current != -* ]]; then\n"
    "        offer=(-W \"$operands\")\n"
    "    elif [[ $paths && $current != -* ]]; then\n"
    "        offer=(-f)\n"
    "    else\n"
    "        offer=(-W \"--help $switches $valued\")\n"
    "    fi\n"
    "    ((${#offer[@]} == 0)) || _stepprof_offer \"${offer[@]}\"\n"
    "    return 0\n"
    "}\n\n"
    "complete -F _stepprof stepprof";

static void print_command(const struct sp_command *command)
{
    sp_words switches = {0};
    sp_words valued = {0};
    sp_options options = sp_options_of(command);
    SP_VEC_EACH (option, &options) {
        sp_words_add(option->argument ? &valued : &switches, sp_format("--%s", option->name));
        if (option->letter)
            sp_words_add(option->argument ? &valued : &switches, sp_format("-%c", option->letter));
    }
    printf("    %s) switches='%s' valued='%s'", command->name, sp_join(&switches, " "),
           sp_join(&valued, " "));
    if (command->operand_choices)
        printf(" operands='%s'", sp_completion_words(command->operand_choices()));
    if (command->operands == SP_PATHS)
        printf(" paths=1");
    puts(command->operands == SP_COMMAND_LINE ? " wraps=1 ;;" : " ;;");
}

static void print_values(const struct sp_command *command)
{
    sp_options options = sp_options_of(command);
    SP_VEC_EACH (option, &options) {
        const char *offer = sp_option_takes_folder(option) ? "-d" : "-f";
        if (option->choices)
            offer = sp_format("-W %s", sp_quote_for_sh(sp_completion_words(option->choices)));
        if (!option->choices && !sp_option_takes_path(option))
            continue;
        const char *other =
            option->letter ? sp_format("|'%s -%c'", command->name, option->letter) : "";
        printf("    '%s --%s'%s) offer=(%s) ;;\n", command->name, option->name, other, offer);
    }
}

void sp_completion_for_bash(void)
{
    printf("# Made by 'stepprof completion bash'.\n\n"
           "_stepprof_command() {\n    case $1 in\n"
           "    '') switches=--version operands='%s' ;;\n",
           sp_completion_words(sp_command_names()));
    for (const struct sp_command *const *command = sp_commands; *command; command++)
        print_command(*command);
    puts("    esac\n}\n\n_stepprof_value() {\n    case $1 in");
    for (const struct sp_command *const *command = sp_commands; *command; command++)
        print_values(*command);
    puts("    esac\n}\n");
    puts(logic);
}
