/* What a subcommand is. commands.def lists them. */
#ifndef SP_CLI_COMMAND_H
#define SP_CLI_COMMAND_H

#include "cli/options.h"
#include "cli/words.h"

#define SP_PURPOSE "profile chosen steps of an unmodified CUDA program"

enum sp_status {
    SP_STATUS_OK = 0,
    SP_STATUS_FAILED = 1,
    SP_STATUS_USAGE = 2,
    SP_STATUS_SLOWER = 3,  /* diff --fail-over */
    SP_STATUS_PARTIAL = 4, /* capture */
    /* As in env and timeout: apart from the statuses that a wrapped program is likely to give. */
    SP_STATUS_NOT_STARTED = 125,
    SP_STATUS_CANNOT_RUN = 126,
    SP_STATUS_NOT_FOUND = 127,
};

enum sp_operands {
    SP_NO_OPERANDS,
    SP_ONE_CHOICE,   /* at most one, of `operand_choices` */
    SP_PATHS,        /* any number of files and folders */
    SP_COMMAND_LINE, /* the first one ends our options */
};

struct sp_example {
    const char *purpose, *line;
};

/* A command line, parsed. */
struct sp_invocation {
    const struct sp_command *command;
    sp_options options; /* all that the command takes, each with its value if it was given */
    sp_words operands;
};

struct sp_command {
    const char *name;
    const char *summary;
    const char *description; /* a newline starts a paragraph */
    /* Both lists may be NULL, and end with a row of zeros. */
    const struct sp_option *options;
    const struct sp_example *examples;
    bool takes_settings; /* a flag for each of them */
    enum sp_operands operands;
    const char *operand_usage;
    const char *(*operand_choices)(void); /* as in a|b */
    enum sp_status (*run)(const struct sp_invocation *invocation);
};

/* Ends with NULL. */
extern const struct sp_command *const sp_commands[];

/* Ends the process, with a suggestion, if there is none. */
const struct sp_command *sp_command_named(const char *name);
/* As in a|b. */
const char *sp_command_names(void);
/* What follows "stepprof" in a usage line. */
const char *sp_command_usage(const struct sp_command *command);

#endif
