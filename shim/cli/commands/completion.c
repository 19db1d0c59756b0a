#include "cli/completion/shells.h"
#include "cli/message.h"

static const struct {
    const char *name;
    void (*print)(void);
} shells[] = {
    {"bash", sp_completion_for_bash},
    {"zsh", sp_completion_for_zsh},
    {"fish", sp_completion_for_fish},
};

static const char *shell_names(void)
{
    sp_words names = {0};
    for (size_t i = 0; i < SP_COUNT(shells); i++)
        sp_words_add(&names, shells[i].name);
    return sp_join(&names, "|");
}

static enum sp_status print_completion(const struct sp_invocation *invocation)
{
    if (invocation->operands.count == 0)
        sp_refuse("completion needs a shell: %s", sp_listed(shell_names(), "or"));
    for (size_t i = 0; i < SP_COUNT(shells); i++) {
        if (strcmp(shells[i].name, invocation->operands.items[0]) == 0)
            shells[i].print();
    }
    return SP_STATUS_OK;
}

const struct sp_command sp_command_completion = {
    .name = "completion",
    .summary = "print a shell's completion script",
    .description = "Prints the completion script for bash, zsh or fish.",
    .examples =
        (const struct sp_example[]){
            {"In bash, or with zsh in its place", "source <(stepprof completion bash)"},
            {"In fish", "stepprof completion fish | source"},
            {0},
        },
    .operands = SP_ONE_CHOICE,
    .operand_usage = "SHELL",
    .operand_choices = shell_names,
    .run = print_completion,
};
