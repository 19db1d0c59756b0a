/* Runs what may crash or hang in a child process, and reads the answers that it prints. */
#ifndef SP_CLI_DOCTOR_CHILD_H
#define SP_CLI_DOCTOR_CHILD_H

#include "cli/job/variables.h"

/* Starts each KEY=VALUE line, since drivers and preloads print too. */
#define SP_ANSWER_PREFIX "probe: "

struct sp_child {
    const char *mishap; /* as in "crashed (Segmentation fault) in cuInit"; NULL after status 0 */
    sp_words lines;     /* of stdout and stderr */
};

struct sp_child sp_child_run(const sp_words *command, const sp_variables *variables,
                             uint64_t timeout_seconds);

sp_words sp_child_answers(const struct sp_child *child, const char *key);
/* The last of them, or NULL. */
const char *sp_child_answer(const struct sp_child *child, const char *key);
/* 0 if there is none. */
long sp_child_number(const struct sp_child *child, const char *key);
/* The last line that holds `word` and is not an answer, or NULL. */
const char *sp_child_remark(const struct sp_child *child, const char *word);

/* These two are for the child. The second names the call to blame if it ends there. */
SP_PRINTF(2) void sp_answer(const char *key, const char *format, ...);
void sp_answer_doing(const char *what);

#endif
