#include "cli/arguments.h"

#include "base/spelling.h"
#include "cli/message.h"
#include "cli/words.h"
#include "settings/values.h"

bool sp_is_help_flag(const char *argument)
{
    return sp_is_choice("--help|-h", argument);
}

static struct sp_option *find_option(const struct sp_invocation *invocation, const char *argument)
{
    const char *flag = sp_format("%.*s", (int)strcspn(argument, "="), argument);
    const char *name = sp_replaced(flag + strspn(flag, "-"), "_", "-");
    struct sp_spelling spelling = {.typed = name, .length = strlen(name)};
    SP_VEC_EACH (option, &invocation->options) {
        if (strcmp(option->name, name) == 0 && sp_starts_with(flag, "--"))
            return option;
        if (option->letter && flag[1] == option->letter && flag[2] == '\0')
            return option;
        sp_spelling_offer(&spelling, option->name);
    }
    const char *command = invocation->command->name;
    SP_VEC_EACH (option, &invocation->options) {
        if (option->list_choices && sp_is_choice(option->list_choices(), name))
            sp_refuse("%s has no option %s. Did you mean --%s %s?", command, sp_shown(flag),
                      option->name, name);
    }
    if (spelling.closest && spelling.length > 1)
        sp_refuse("%s has no option %s. Did you mean --%s?", command, sp_shown(flag),
                  spelling.closest);
    sp_refuse("%s has no option %s. See 'stepprof %s --help'.", command, sp_shown(flag), command);
}

/* Returns the last argument that it took. */
static char **take_option(struct sp_option *option, char **at)
{
    const char *equals = strchr(*at, '=');
    const char *value = "1";
    if (equals)
        value = equals + 1;
    else if (at[1] &&
             (option->argument ? !sp_starts_with(at[1], "--") : sp_is_choice("0|1", at[1])))
        value = *++at;
    else if (option->argument)
        sp_refuse("--%s needs a value: %s. %s", option->name, sp_option_description(option),
                  option->example ? option->example : "");

    /* Letting the last one win would silently drop the steps of the first. */
    if (option->value && strcmp(option->value, value) != 0)
        sp_refuse("--%s is given twice, as '%s' and as '%s'", option->name, sp_shown(option->value),
                  sp_shown(value));
    if (option->list_choices && !sp_is_choice(option->choices, value))
        sp_refuse("--%s=%s is not valid: the choices are %s", option->name, sp_shown(value),
                  sp_listed(option->choices, "and"));
    option->value = value;
    return at;
}

static void check_operands(const struct sp_command *command, const sp_words *operands)
{
    size_t most = command->operands == SP_ONE_CHOICE;
    if (command->operands != SP_COMMAND_LINE && command->operands != SP_PATHS &&
        operands->count > most)
        sp_refuse("%s does not expect '%s'.\nusage: stepprof %s", command->name,
                  sp_shown(operands->items[most]), sp_command_usage(command));
    if (most && operands->count && !sp_is_choice(command->operand_choices(), operands->items[0]))
        sp_refuse("%s does not know '%s': the choices are %s", command->name,
                  sp_shown(operands->items[0]), sp_listed(command->operand_choices(), "and"));
}

bool sp_arguments_parse(struct sp_invocation *invocation, const struct sp_command *command,
                        char **arguments)
{
    *invocation = (struct sp_invocation){.command = command, .options = sp_options_of(command)};
    bool options_ended = false;
    for (char **at = arguments; *at; at++) {
        if (options_ended || **at != '-') {
            sp_words_add(&invocation->operands, *at);
            options_ended = options_ended || command->operands == SP_COMMAND_LINE;
        } else if (strcmp(*at, "--") == 0) {
            options_ended = true;
        } else if (sp_is_help_flag(*at)) {
            return false;
        } else {
            at = take_option(find_option(invocation, *at), at);
        }
    }
    check_operands(command, &invocation->operands);
    return true;
}

uint64_t sp_argument_count(const struct sp_invocation *invocation, const char *option,
                           uint64_t most)
{
    const char *value = sp_option_value(&invocation->options, option);
    uint64_t count = 0;
    const char *problem = sp_parse_count(value, 1, most, &count);
    if (problem)
        sp_refuse("--%s=%s is not valid: %s", option, sp_shown(value), problem);
    return count;
}

bool sp_argument_switch(const struct sp_invocation *invocation, const char *option)
{
    const char *value = sp_option_value(&invocation->options, option);
    if (value && !sp_is_choice("0|1", value))
        sp_refuse("--%s=%s is not valid: it takes no value, 0 or 1", option, sp_shown(value));
    return value && strcmp(value, "0") != 0;
}
