#include "cli/usage.h"

#include "cli/wrap.h"

#define COMMAND_COLUMN 14
#define OPTION_COLUMN 26

void sp_usage_of_program(FILE *stream)
{
    (void)fputs("stepprof: " SP_PURPOSE "\n\n"
                "usage: stepprof COMMAND [ARGUMENT...]\n"
                "       stepprof --help | --version\n\n"
                "Commands:\n",
                stream);
    for (const struct sp_command *const *command = sp_commands; *command; command++)
        sp_wrap(stream, sp_format("  %s", (*command)->name), COMMAND_COLUMN, (*command)->summary);
    (void)fputs("\nTo trace steps 3 and 4:\n"
                "  stepprof run --range 3:5 -- python train.py\n\n"
                "For a command's options, see 'stepprof COMMAND --help' or 'man stepprof'.\n",
                stream);
}

static void list_options(FILE *stream, const sp_options *options, bool settings)
{
    SP_VEC_EACH (option, options) {
        if ((option->variable != NULL) != settings)
            continue;
        const char *text = sp_option_description(option);
        if (option->example && !option->choices && !option->fallback)
            text = sp_format("%s. %s", text, option->example);
        sp_wrap(stream, sp_format("  %s", sp_option_usage(option)), OPTION_COLUMN, text);
    }
}

void sp_usage_of_command(FILE *stream, const struct sp_command *command)
{
    (void)fprintf(stream, "usage: stepprof %s\n", sp_command_usage(command));
    sp_words paragraphs = sp_split(command->description, "\n");
    SP_VEC_EACH (paragraph, &paragraphs) {
        (void)fputc('\n', stream);
        sp_wrap(stream, "", 0, *paragraph);
    }
    sp_options options = sp_options_of(command);
    if (command->options) {
        (void)fputs("\nOptions:\n", stream);
        list_options(stream, &options, false);
    }
    if (command->takes_settings) {
        (void)fputs("\nSettings:\n", stream);
        list_options(stream, &options, true);
        (void)fputc('\n', stream);
        sp_wrap(stream, "", 0, SP_ABOUT_SETTINGS);
    }
    for (const struct sp_example *example = command->examples; example && example->line; example++)
        (void)fprintf(stream, "\n%s:\n  %s\n", example->purpose, example->line);
}
