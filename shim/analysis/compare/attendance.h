/* Which of a job's ranks have a window, which lack it, and which have it twice. */
#ifndef SP_ANALYSIS_COMPARE_ATTENDANCE_H
#define SP_ANALYSIS_COMPARE_ATTENDANCE_H

#include "base/text.h"
#include "base/vec.h"

typedef SP_VEC(uint64_t) sp_rank_list; /* ascending */

struct sp_roll_call {
    const sp_rank_list *present;
    uint64_t world_size; /* 0 if unknown: then the highest rank present is taken for the last */
    /* Lists for sp_ranks_include(). A rank that either leaves out is not missed. */
    const char *profiled, *asked_for;
};

struct sp_attendance {
    sp_rank_list missing, duplicates;
    uint64_t left_out;
};

/* False if memory has run out. */
bool sp_attendance_take(const struct sp_roll_call *call, struct sp_attendance *attendance);

/* As in "rank 3" or "ranks 0, 8-15"; a long list ends with "and 12 more". */
void sp_text_ranks(struct sp_text *text, const sp_rank_list *ranks);

#endif
