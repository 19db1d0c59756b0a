/*
 * Brings traces onto the first one's clock. An all-reduce, all-gather or reduce-scatter ends on all
 * its ranks at once, so a steady difference between its ends is a difference between clocks.
 */
#ifndef SP_CLI_MERGE_CLOCKS_H
#define SP_CLI_MERGE_CLOCKS_H

#include "cli/merge/member.h"
#include "trace/recording.h"

struct sp_collective {
    uint64_t series; /* the same for one kernel in one step, on any rank */
    uint64_t end, length;
};

/* By series, then by time. */
typedef SP_VEC(struct sp_collective) sp_collectives;

sp_collectives sp_collectives_of(const struct sp_recording *recording);
struct sp_agreement sp_collectives_compare(const sp_collectives *first, const sp_collectives *own);

enum sp_align_by {
    SP_ALIGN_AUTO,        /* by collectives, with one offset for each host */
    SP_ALIGN_CLOCK,       /* by Unix time alone */
    SP_ALIGN_COLLECTIVES, /* with an offset for each trace */
};

/* Sets each member's alignment and offset. */
void sp_members_align(sp_members *members, enum sp_align_by method);
/* Says on stderr how each was aligned. */
void sp_members_explain(const sp_members *members, enum sp_align_by method);

#endif
