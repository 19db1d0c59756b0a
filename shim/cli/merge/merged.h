/* Writes the merged timeline, reading each member's file as it goes. */
#ifndef SP_CLI_MERGE_MERGED_H
#define SP_CLI_MERGE_MERGED_H

#include "cli/merge/member.h"
#include "cli/outfile.h"

/* For members that are aligned. Returns the length of its text. Any failure ends the process. */
uint64_t sp_merged_write(const sp_members *members, struct sp_outfile *out, bool is_gzipped);

#endif
