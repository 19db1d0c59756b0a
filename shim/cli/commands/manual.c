#include "base/version.h"
#include "cli/usage.h"

static const struct {
    enum sp_status status;
    const char *meaning;
} statuses[] = {
    {SP_STATUS_OK, "Success. For doctor, no check failed."},
    {SP_STATUS_FAILED, "The command could not do its work. For doctor, a check failed."},
    {SP_STATUS_USAGE, "A bad option or setting."},
    {SP_STATUS_NOT_STARTED, "For run, in place of 1 and 2: the program was not started."},
    {SP_STATUS_CANNOT_RUN, "For run: the program cannot be executed."},
    {SP_STATUS_NOT_FOUND, "For run: the program was not found."},
};

/* Unescaped, roff would turn dashes and quotes into ones that cannot be pasted into a shell. */
static const char *roff(const char *text)
{
    static const char *const escapes[][2] = {
        {"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"\"", "\\(dq"}, {"~", "\\(ti"},
    };
    for (size_t i = 0; i < SP_COUNT(escapes); i++)
        text = sp_replaced(text, escapes[i][0], escapes[i][1]);
    return *text == '.' ? sp_format("\\&%s", text) : text;
}

static void print_options(const struct sp_command *command, bool settings)
{
    sp_options options = sp_options_of(command);
    SP_VEC_EACH (option, &options) {
        if ((option->variable != NULL) != settings)
            continue;
        printf(".TP\n\\fB%s\\fR", roff(sp_option_usage(option)));
        if (option->variable)
            printf(", \\fB%s%s\\fR", option->variable, option->argument ? "" : "=1");
        printf("\n%s.\n", roff(sp_option_description(option)));
        if (option->example && !option->choices)
            puts(roff(option->example));
    }
}

static void print_command(const struct sp_command *command)
{
    printf(".SS \"stepprof %s\"\n", roff(sp_command_usage(command)));
    sp_words paragraphs = sp_split(command->description, "\n");
    SP_VEC_EACH (paragraph, &paragraphs)
        printf("%s%s\n", paragraph == paragraphs.items ? "" : ".PP\n", roff(*paragraph));
    print_options(command, false);
    for (const struct sp_example *example = command->examples; example && example->line; example++)
        printf(".PP\n%s:\n.IP\n.EX\n%s\n.EE\n", roff(example->purpose), roff(example->line));
}

static enum sp_status print_manual(const struct sp_invocation *invocation)
{
    (void)invocation;
    puts(".TH STEPPROF 1 \"\" \"stepprof " SP_VERSION "\" \"User Commands\"\n"
         ".nh\n.ad l\n"
         ".SH NAME\nstepprof \\- " SP_PURPOSE "\n"
         ".SH SYNOPSIS\n.nf");
    for (const struct sp_command *const *command = sp_commands; *command; command++)
        printf("\\fBstepprof\\fR %s\n", roff(sp_command_usage(*command)));
    puts("\\fBstepprof\\fR \\-\\-help | \\-\\-version\n.fi\n"
         ".SH DESCRIPTION\n"
         "stepprof preloads a library that counts a program's steps from its CUDA calls,\n"
         "turns CUPTI on for the chosen steps only, and writes their timeline for Perfetto.\n"
         "It needs no code change, daemon or root.\n"
         ".SH COMMANDS");
    for (const struct sp_command *const *command = sp_commands; *command; command++)
        print_command(*command);

    printf(".SH SETTINGS\n%s\n", roff(SP_ABOUT_SETTINGS));
    print_options(&(struct sp_command){.takes_settings = true}, true);
    puts(".SH EXIT STATUS\nOnce run has started its program, the status is that program's.");
    for (size_t i = 0; i < SP_COUNT(statuses); i++)
        printf(".TP\n.B %d\n%s\n", statuses[i].status, statuses[i].meaning);
    puts(".SH FILES\n"
         ".TP\n.I OUTPUT/RUN/rank0.HOST.PID.jsonl\n"
         "A process's ledger: its steps, windows and messages.\n"
         ".TP\n.I OUTPUT/RUN/train\\-10\\-12/rank0.HOST.PID.pt.trace.json.gz\n"
         "Its trace of one window, here of training steps 10 to 12.\n"
         ".SH SEE ALSO\n.BR ld.so (8)");
    return SP_STATUS_OK;
}

const struct sp_command sp_command_manual = {
    .name = "manual",
    .summary = "print the manual page",
    .description = "Prints the source of the manual page.",
    .examples =
        (const struct sp_example[]){
            {"Read it where it is not installed", "stepprof manual | man -l -"},
            {0},
        },
    .run = print_manual,
};
