/* What the launcher of a job of several processes has put in their environment. */
#ifndef SP_TRACE_LAUNCHER_H
#define SP_TRACE_LAUNCHER_H

#include "base/text.h"

/* Leaves either alone if the launcher does not say. */
void sp_launcher_rank(uint64_t *rank, uint64_t *world_size);

/*
 * Adds a name that every process of the job arrives at alone. At load. Returns false if the job has
 * other nodes, whose processes will arrive at another.
 */
bool sp_launcher_name_run(struct sp_text *name);

#endif
