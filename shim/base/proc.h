/* What /proc says of a process. */
#ifndef SP_BASE_PROC_H
#define SP_BASE_PROC_H

#include "base/text.h"

#include <sys/types.h>

/* Adds the file `name` of that process, or as much as can be read. With pid 0, this process's. */
void sp_proc_read(struct sp_text *text, pid_t pid, const char *name);
/* Which process this is depends on it, so a failure is a mishap. */
void sp_proc_read_own_command(struct sp_text *words);

/* In a file of NUL-separated words: the rest of the first that starts with `prefix`, or NULL. */
const char *sp_proc_word(const struct sp_text *words, const char *prefix);

/* Its parent, and the Unix second at which it started. False if they cannot be read. */
bool sp_proc_origin(pid_t pid, pid_t *parent, uint64_t *started);

#endif
