/* Where this process's files go, and who it is in their names. */
#ifndef SP_TRACE_OUTPUT_H
#define SP_TRACE_OUTPUT_H

#include "base/text.h"

struct sp_identity {
    uint64_t rank;
    uint64_t world_size; /* 0 if unknown */
    uint32_t pid;
    char host[80];
    char stem[128]; /* rank0.HOST.PID */
};

/* At load, before the host changes folder or starts children. `run` may be NULL. No file I/O. */
void sp_output_configure(const char *output, const char *run);

/* OUTPUT/RUN, absolute. */
const char *sp_output_folder(void);
/* Creates the folder and checks that it can be written to. Returns 0 or an errno value. */
int sp_output_prepare(void);

/* Fixed by the first call. Launchers such as Ray set the rank after the process has started. */
const struct sp_identity *sp_identity(void);
bool sp_identity_is_fixed(void);

#endif
