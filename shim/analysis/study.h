/* What the stages of one analysis share. Only files of this folder include it. */
#ifndef SP_ANALYSIS_STUDY_H
#define SP_ANALYSIS_STUDY_H

#include "analysis/analysis.h"
#include "analysis/meaning.h"
#include "base/clock.h"

#define SP_NONE UINT32_MAX

/* A kernel this short spends most of its time starting and ending. */
#define SP_TINY_KERNEL_NS (5 * SP_US)
/* One this short can finish before a host has launched the next. */
#define SP_SHORT_KERNEL_NS (50 * SP_US)
/* Work that has not started this long after its launch is waiting for something. */
#define SP_START_LATENCY_NS (30 * SP_US)
/* Longer than a framework takes from one launch to the next. */
#define SP_LONG_PAUSE_NS (500 * SP_US)

/* What is known of the span with the same index. Indices are of spans, or SP_NONE. */
struct sp_link {
    uint32_t partner; /* of GPU work, its call; of a call, its first GPU work */
    uint32_t parent;  /* the innermost range or operator around it, on its thread */
    uint32_t step;    /* an index of the steps, or SP_NONE */
    uint16_t meaning; /* enum sp_meaning */
    bool is_nested;   /* a call inside another call */
};

/* Why time was lost. Each is a finding. */
enum sp_cause {
    SP_CAUSE_INPUT,
    SP_CAUSE_HOST,
    SP_CAUSE_SYNC,
    SP_CAUSE_PAGEABLE,
    SP_CAUSE_TINY,
    SP_CAUSE_ALLOCATION,
    SP_CAUSE_COLLECTIVE,
    SP_CAUSE_THROTTLE,
    SP_CAUSE_COUNT,
    SP_CAUSE_NONE = SP_CAUSE_COUNT
};

/* Whom a stretch of time is charged to. No moment is charged twice. */
struct sp_blame {
    enum sp_cause cause;
    uint32_t call;   /* the call at fault; for a pause of the host, the one that ends it */
    uint32_t before; /* for a pause: the call after which it begins */
    uint32_t during; /* for a pause: a range or operator that fills most of it */
    uint32_t upload; /* for a pause: a copy that suggests that it made input */
    bool is_first;   /* the pause opens the trace, and `before` is its last call, as steps repeat */
};

/* The time charged to one cause at one place. */
struct sp_charge {
    struct sp_blame example; /* that of the longest stretch */
    struct sp_place place, before;
    uint64_t longest_ns;
    uint64_t ns;
};

struct sp_account {
    SP_VEC(struct sp_charge) charges;
    struct sp_map by_place;
    uint64_t ns;
    uint64_t step_ns, worst_step_ns; /* in the step last charged, and in the worst */
    uint32_t step, worst_step;
};

struct sp_interval {
    uint64_t start, end;
    uint64_t before; /* the total length of those before it */
};

struct sp_study {
    struct sp_recording *recording; /* its spans are sorted by start */
    struct sp_analysis *analysis;
    struct sp_span *spans;
    uint32_t count;
    struct sp_link *links;
    uint32_t *own_frames;
    struct sp_map threads;                    /* those that make calls: struct sp_thread_role */
    SP_VEC(struct sp_recorded_step) steps;    /* on the host: in order, disjoint, never none */
    SP_VEC(uint32_t) work;                    /* on the device that is studied */
    SP_VEC(struct sp_interval) busy;          /* the union of that work */
    uint64_t short_kernels, launched_kernels; /* in the steps, on that device, outside graphs */
    struct sp_account accounts[SP_CAUSE_COUNT];
    bool failed; /* memory ran out */
};

struct sp_thread_role {
    bool launches; /* kernels, on the device that is studied */
};

#define SP_STUDY_PUSH(study, vec, item) ((study)->failed |= !SP_VEC_PUSH(vec, item))

static inline uint64_t sp_span_ns(const struct sp_span *span)
{
    return span->end - span->start;
}

static inline bool sp_study_means(const struct sp_study *study, uint32_t span, unsigned meanings)
{
    return span != SP_NONE && study->links[span].meaning & meanings;
}

/* Sorts and links the spans, and picks the device. If it fails, only the freeing may follow. */
void sp_study_prepare(struct sp_study *study);
void sp_study_free(struct sp_study *study);

/* SP_NONE if no step was running on the host. */
uint32_t sp_study_step_at(const struct sp_study *study, uint64_t ns);
/* The number of spans that start before `ns`. */
uint32_t sp_study_spans_before(const struct sp_study *study, uint64_t ns);
/* For how long the device was busy between the two. */
uint64_t sp_study_busy_ns(const struct sp_study *study, uint64_t start, uint64_t end);
/* The line of a call, else its outermost PyTorch operator, else its innermost range. */
struct sp_place sp_study_place(const struct sp_study *study, uint32_t call);
/* Whether a copy is long enough to matter for itself, and not only for its sync. */
bool sp_study_is_bulk(const struct sp_study *study, uint32_t copy);
/* Whether the call returns only once earlier GPU work has finished. */
bool sp_study_blocks(const struct sp_study *study, uint32_t call);

/* The stages, in order. */
void sp_study_walls(struct sp_study *study);
void sp_study_breakdown(struct sp_study *study);
void sp_study_totals(struct sp_study *study);
void sp_study_findings(struct sp_study *study);

/* Charges come in order of time. */
void sp_study_charge(struct sp_study *study, uint32_t step, struct sp_blame blame, uint64_t ns);

static inline struct sp_blame sp_blame_call(enum sp_cause cause, uint32_t call)
{
    return (struct sp_blame){cause, call, SP_NONE, SP_NONE, SP_NONE, false};
}

#endif
