/* Finds and lists runs' folders, and opens the files in them. Nothing here is ever freed. */
#ifndef SP_CLI_RUNS_RUN_H
#define SP_CLI_RUNS_RUN_H

#include "cli/words.h"

#include <sys/stat.h>

struct sp_run {
    const char *output; /* the folder that the user named: no link below it is followed */
    const char *path;   /* the same, or a folder in it */
    /* Once it is listed. */
    sp_words names; /* of all that it holds, sorted */
    sp_words partials;
    uint64_t changed_ns;
};

typedef SP_VEC(struct sp_run) sp_runs;

/* Not yet listed. */
struct sp_run sp_run_in(const char *output, const char *name);
/* Returns 0 or an errno value. */
int sp_run_list(struct sp_run *run);
/* Whether listing it failed, which is then said. Files and links among runs are none of ours. */
bool sp_run_is_unread(const struct sp_run *run, int error);

/* These give a listed folder, or end the process. */
struct sp_run sp_run_at(const char *path);
/* For an operand on which stat() failed with `error`: a run in the default output folder. */
struct sp_run sp_run_named(const char *operand, int error);
/* PROFILE_STEP_OUTPUT or its default. `command` is the subcommand, for the message. */
struct sp_run sp_run_default_output(const char *command);
/* The one that changed last, which it names on stderr. */
struct sp_run sp_runs_newest(const sp_runs *runs, const char *output);

/* The folders in `output` that can be listed. */
sp_runs sp_runs_in(const struct sp_run *output);

/* Only a regular file, and never through a link. Returns -1 with errno set, or a descriptor. */
int sp_run_open(const struct sp_run *run, const char *path_in_run, int flags);
/* The same in a folder that is open, and with no allocation. */
int sp_open_regular(int folder, const char *name, int flags, struct stat *status);
/* As sp_folder_open(). */
int sp_run_open_folder(const struct sp_run *run, int *folder);
/* Returns 0 or an errno value. */
int sp_run_remove(const struct sp_run *run, const char *name);

#endif
