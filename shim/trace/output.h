/* Where this process's files go, and who it is in their names. */
#ifndef SP_TRACE_OUTPUT_H
#define SP_TRACE_OUTPUT_H

#include "base/text.h"
#include "trace/ray.h"

struct sp_identity {
    uint64_t rank;
    uint64_t world_size; /* 0 if unknown */
    uint64_t started_ns; /* Unix time; it tells apart writers that have the same stem */
    uint32_t pid;
    char host[80];
    char stem[128];            /* rank0.HOST.PID */
    struct sp_ray_actor actor; /* its own or an ancestor's; empty if there is none */
};

/* At load, before the host changes folder or starts children. `run` may be NULL. Writes no file. */
void sp_output_configure(const char *output, const char *run);

/* Adds a name that came from a launcher or a class, made fit to be one folder. */
void sp_output_add_name(struct sp_text *path, const char *name);
/* Adds the value of RUN, which stays as it is but for control characters. */
void sp_output_add_run(struct sp_text *path, const char *run);

/* OUTPUT/RUN, absolute. */
const char *sp_output_folder(void);
/* Adds OUTPUT/RUN[/ROLE], which holds the windows' folders. */
void sp_output_add_role_folder(struct sp_text *text);
/* Whether the job has other nodes that will choose another RUN. */
bool sp_output_is_split(void);
/* Creates the folder and checks that it can be written to. Returns 0 or an errno value. */
int sp_output_prepare(void);

/* Fixed by the first call. Launchers such as Ray set the rank after the process has started. */
const struct sp_identity *sp_identity(void);
bool sp_identity_is_fixed(void);
/* As trace/json.h writes them. */
void sp_identity_add_members(struct sp_text *json);

#endif
