/*
 * Which rank the others wait for. A collective ends on all ranks at once, so the rank that comes
 * last has the shortest ones. Only lengths are compared: the hosts' clocks need not agree.
 */
#ifndef SP_ANALYSIS_COMPARE_STRAGGLER_H
#define SP_ANALYSIS_COMPARE_STRAGGLER_H

#include "analysis/compare/pace.h"

/* One rank's window, with no record lost. */
struct sp_contender {
    uint64_t rank;
    const char *host;                     /* empty if unknown */
    const struct sp_step_analysis *steps; /* by number */
    size_t step_count;
};

enum sp_verdict {
    SP_VERDICT_UNKNOWN,
    SP_VERDICT_NONE,
    SP_VERDICT_VARIES, /* some steps wait for a rank, but not for the same one throughout */
    SP_VERDICT_FOUND,
};

enum sp_fault {
    SP_FAULT_UNCLEAR,
    SP_FAULT_HOST,
    SP_FAULT_GPU,
    SP_FAULT_BOTH = SP_FAULT_HOST | SP_FAULT_GPU,
};

struct sp_late_rank {
    uint64_t rank;
    const char *host;
    struct sp_pace pace; /* its mean step */
    enum sp_fault fault;
    bool began_late; /* its step is the shorter by about as much as its collectives */
    uint64_t step;   /* under SP_VERDICT_VARIES, the one in which it was late */
};

struct sp_straggler {
    enum sp_verdict verdict;
    const char *why_unknown;          /* static */
    size_t compared, steps;           /* how many ranks, over how many steps */
    SP_VEC(struct sp_late_rank) late; /* the latest first; if it varies, one for each late step */
    struct sp_pace usual;             /* the median of the other ranks */
    uint64_t shortest_ns, longest_ns; /* the other ranks' collectives */
    uint64_t cost_ns;                 /* per step, until the next latest rank would be waited for */
    enum sp_fault fault;
    bool is_whole_host; /* the late ranks are those of one host, among several */
};

/* Each rank comes once. False if memory has run out. Either way, the result is to be freed. */
bool sp_straggler_find(const struct sp_contender *contenders, size_t count,
                       struct sp_straggler *straggler);
void sp_straggler_free(struct sp_straggler *straggler);

#endif
