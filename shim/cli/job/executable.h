/* What a program's file says about whether a preload will reach it. */
#ifndef SP_CLI_JOB_EXECUTABLE_H
#define SP_CLI_JOB_EXECUTABLE_H

#include "cli/words.h"

/* What cannot be read counts as ordinary. */
struct sp_executable {
    const char *path; /* for a script, its interpreter's */
    bool is_static;
    bool is_foreign;       /* for another CPU, word size or C library than ours */
    const char *privilege; /* as in "is setuid", or NULL */
    sp_words needed;       /* the sonames that it links to */
};

struct sp_executable sp_executable_read(const char *path);

#endif
