/*
 * What a command's operands stand for: ledgers, and traces by window. It goes by names alone, and
 * opens no file. Nothing here is ever freed.
 */
#ifndef SP_CLI_RUNS_INPUTS_H
#define SP_CLI_RUNS_INPUTS_H

#include "cli/command.h"
#include "cli/runs/run.h"

#define SP_INPUTS_USAGE "[RUN|TRACE...]"
#define SP_INPUTS_HELP                                                                             \
    "An operand is a run's folder or name, an output folder (its newest run), a window's folder, " \
    "a ledger, a trace, or a folder of traces. Traces may be PyTorch's. The default is the "       \
    "newest run in PROFILE_STEP_OUTPUT, or else in stepprof-out."
/* Rows for the command's options. */
/* clang-format off */
#define SP_INPUTS_OPTIONS                                                                          \
    {.name = "window", .argument = "NAME",                                                         \
     .summary = "which window: a name such as train-10-12, a step in it, a phase, a role or all"}, \
    {.name = "ranks", .argument = "LIST", .summary = "only these ranks, as in 0,8-15"}
/* clang-format on */

struct sp_input_file {
    const char *path;
    /* The folder below which no link is followed; NULL for a file that the user named. */
    const char *output;
    uint64_t rank; /* as its name has it, or SP_NO_RANK */
};

typedef SP_VEC(struct sp_input_file) sp_input_files;

struct sp_input_window {
    const char *name;         /* [ROLE/]train-10-12; empty for loose traces */
    const char *role, *phase; /* empty if the name has none */
    uint64_t first_step, last_step;
    sp_input_files traces; /* by rank, then by path */
};

struct sp_inputs {
    const char *title;      /* the run's folder, or else the operands */
    sp_input_files ledgers; /* by rank; the part that rotation moved aside precedes its successor */
    sp_input_files partials;
    SP_VEC(struct sp_input_window) windows; /* that have a trace: by role, phase and step */
    sp_words parts;       /* the windows and roles whose folders were named in place of their run */
    const char *evidence; /* one folder of a slow step or hang that was passed over, or NULL */
    const char *window;   /* --window, or NULL */
    const char *ranks;    /* for sp_ranks_include(); files named for other ranks are left out */
    bool is_one_file;     /* so no other rank is to be expected */
    bool is_unread;       /* a folder could not be listed, which has been said */
};

/* For a command with SP_INPUTS_OPTIONS. A bad operand or option ends the process. */
struct sp_inputs sp_inputs_find(const struct sp_invocation *invocation, const sp_words *operands);

/* Fills in what a name such as Actor/train-10-12 says. */
struct sp_input_window sp_input_window_named(const char *name);
/* slow-train-12 and hang-1 hold evidence. They are no windows, and are read only if named. */
bool sp_is_evidence(const char *folder);
bool sp_is_evidence_trace(const char *path);
int sp_input_window_compare(const struct sp_input_window *a, const struct sp_input_window *b);
/* The same role and phase. */
bool sp_is_same_loop(const struct sp_input_window *a, const struct sp_input_window *b);
/* Whether `choice`, a value of --window, means it. */
bool sp_input_window_matches(const struct sp_input_window *window, const char *choice);

/*
 * For a command that works on one window's traces: the last that --window allows, which is named on
 * stderr if there were several. With none, the process ends.
 */
const struct sp_input_window *sp_inputs_one_window(const struct sp_inputs *inputs);

/* Ends the process, because --window means none of `names`. */
_Noreturn void sp_refuse_window(const char *title, const char *choice, const sp_words *names);

/* For reading. Returns a descriptor, or -1 with errno set: see sp_error_text(). */
int sp_input_open(const struct sp_input_file *file);

#endif
