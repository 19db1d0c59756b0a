/* Lists that pick among a job's processes and their calls: RANKS, WORKERS and `ray:`. */
#ifndef SP_SETTINGS_PROCESSES_H
#define SP_SETTINGS_PROCESSES_H

#include <stdbool.h>
#include <stdint.h>

/* Both return NULL, or a phrase that says what is wrong, and set `list` to NULL for everyone. */
const char *sp_parse_ranks(const char *value, const char **list);
const char *sp_parse_workers(const char *value, const char **list);

bool sp_ranks_include(const char *ranks, uint64_t rank);

enum sp_worker_name {
    SP_WORKER_TITLE,     /* a class, a title or a command */
    SP_WORKER_ACTOR_NAME /* `*word*` looks only at its start */
};

/* Letter case, underscores and hyphens do not matter. */
bool sp_workers_include(const char *workers, const char *name, enum sp_worker_name kind);

/* For the `ray:` marker: whether one of the globs takes "Class.method", or the method alone. */
bool sp_calls_include(const char *globs, const char *call);

#endif
