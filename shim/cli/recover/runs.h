/* Finds the partial files that the operands stand for, and opens files in their runs' folders. */
#ifndef SP_CLI_RECOVER_RUNS_H
#define SP_CLI_RECOVER_RUNS_H

#include "cli/words.h"

struct sp_run {
    const char *output; /* the folder that the user named: no link below it is followed */
    const char *path;   /* the same, or a folder in it */
    sp_words names;     /* of all that it holds, sorted */
    sp_words partials;  /* the names to recover */
};

typedef SP_VEC(struct sp_run) sp_runs;

/* Adds the runs that have partial files. A bad operand ends the process. False if one is unread. */
bool sp_runs_add_operand(sp_runs *runs, const char *operand);
/* Takes the run in the default output folder that changed last. */
void sp_runs_add_newest(sp_runs *runs);

/* Only a regular file, and never through a link. Returns -1 with errno set, or a descriptor. */
int sp_run_open(const struct sp_run *run, const char *path_in_run, int flags);
/* Returns 0 or an errno value. */
int sp_run_remove(const struct sp_run *run, const char *name);

#endif
