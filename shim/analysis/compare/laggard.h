/* Which of one role's ranks the blocked ones wait for. No two hosts' clocks are compared. */
#ifndef SP_ANALYSIS_COMPARE_LAGGARD_H
#define SP_ANALYSIS_COMPARE_LAGGARD_H

#include "base/vec.h"
#include "trace/read/wait_line.h"

enum sp_stance {
    SP_STANCE_BLOCKED,
    SP_STANCE_QUIET,
    SP_STANCE_EXITED,
    SP_STANCE_KILLED,
    SP_STANCE_SILENT, /* its ledger says nothing of a wait, or of an end */
    SP_STANCE_ABSENT,
};

struct sp_waiter {
    uint64_t rank;
    enum sp_stance stance;
    const struct sp_wait *wait; /* if it is blocked or quiet */
    uint64_t waited_ns;         /* as far as is known by now */
    /* The step of its wait, or else the last that it ended; SP_ABSENT if there is none. */
    const char *phase;
    uint64_t step;
    bool goes_on; /* it is known to have made steps while others were blocked */
    const void *owner;
    bool is_named; /* the result: it fell behind, or is the odd one of a mismatch */
};

typedef SP_VEC(struct sp_waiter) sp_waiters;

enum sp_laggard_reason {
    SP_LAGGARD_NO_HANG,
    /* Ranks are named. */
    SP_LAGGARD_SUSPECTED, /* none is blocked, but all are quiet and it has fewer collectives */
    SP_LAGGARD_NOT_BLOCKED,
    SP_LAGGARD_FEWER_COLLECTIVES,
    SP_LAGGARD_EARLIER_STEP,
    SP_LAGGARD_FEWER_LAUNCHES,
    SP_LAGGARD_LEFT_BEHIND, /* the others have gone on without it */
    /* The ranks disagree on what to launch. */
    SP_LAGGARD_OTHER_COLLECTIVE,
    SP_LAGGARD_EXTRA_COLLECTIVES,
    /* It cannot be told. */
    SP_LAGGARD_ALONE,
    SP_LAGGARD_SAME_COLLECTIVE,
    SP_LAGGARD_UNLIKE_COUNTS,
    SP_LAGGARD_NO_COLLECTIVES,
    SP_LAGGARD_TOO_FEW_LINES,
};

struct sp_laggard {
    enum sp_laggard_reason reason;
    size_t blocked, named;
    /* A blocked rank that stands for the most of them, and is not named if any is not. */
    const struct sp_waiter *typical;
};

struct sp_waiter sp_waiter_in(const struct sp_wait *wait, uint64_t rank, const void *owner);

/* Sets each waiter's `is_named`. It allocates nothing, and takes linear time. */
struct sp_laggard sp_laggard_find(sp_waiters *waiters);

static inline bool sp_laggard_is_found(const struct sp_laggard *laggard)
{
    return laggard->reason >= SP_LAGGARD_SUSPECTED && laggard->reason <= SP_LAGGARD_LEFT_BEHIND;
}

static inline bool sp_laggard_is_mismatch(const struct sp_laggard *laggard)
{
    return laggard->reason == SP_LAGGARD_OTHER_COLLECTIVE ||
           laggard->reason == SP_LAGGARD_EXTRA_COLLECTIVES;
}

#endif
