/* What made a step slow, going by its host calls and those of a normal step. */
#ifndef SP_ANALYSIS_STALL_H
#define SP_ANALYSIS_STALL_H

#include "analysis/passage.h"
#include "analysis/source_line.h"

/* Its name in the ledger, and what a message calls several of them. */
#define SP_STALL_CAUSES(X)                     \
    X(UNKNOWN, "unknown", "")                  \
    X(GAP, "host_gap", "host gaps")            \
    X(SYNC, "sync", "syncs")                   \
    X(ALLOCATION, "allocation", "allocations") \
    X(COPY, "copy", "copy calls")              \
    X(LAUNCH, "launch", "launch calls")        \
    X(LAUNCHES, "launches", "extra launches")

enum sp_stall_cause {
#define SP_STALL_ID(id, ...) SP_STALL_##id,
    SP_STALL_CAUSES(SP_STALL_ID) SP_STALL_COUNT
};

enum sp_cpu_use {
    SP_CPU_UNKNOWN,
    SP_CPU_IDLE,
    SP_CPU_BUSY,
};

struct sp_stall {
    /* Set by the caller. */
    uint64_t lost_ns, launches, usual_launches;

    enum sp_stall_cause cause;
    uint64_t added_ns[SP_STALL_COUNT]; /* beyond the normal step */
    /* The one gap or call of that cause which grew most, and what it usually takes. */
    uint64_t start, end, usual_ns;
    struct sp_host_call call; /* for a gap, the one before it; all zeros if there is none */
    struct sp_host_call
        next; /* the one that ended a gap, also if another thread's sync filled it */

    /* The caller may know these better. */
    struct sp_source_line at;
    enum sp_cpu_use cpu;
};

/* Both passages are sorted. The cause stays unknown if memory runs out. */
void sp_stall_find(struct sp_stall *stall, const struct sp_passage *slow,
                   const struct sp_passage *normal);

/* Whether two look like the same thing happening again. */
bool sp_stalls_are_alike(const struct sp_stall *a, const struct sp_stall *b);

/* One sentence, without its capital or full stop. */
void sp_stall_text(const struct sp_stall *stall, struct sp_text *text);
/* Members, as trace/json.h writes them. */
void sp_stall_json(const struct sp_stall *stall, struct sp_text *json);

/* These also serve hangs. Each adds nothing if it has nothing to say. */
void sp_text_cpu_use(struct sp_text *text, enum sp_cpu_use cpu);
void sp_json_cpu_use(struct sp_text *json, enum sp_cpu_use cpu);
void sp_text_kernel(struct sp_text *text, const char *kernel);
void sp_json_kernel(struct sp_text *json, const char *kernel);
/* The kernel's name if it has one, else the function's. */
void sp_text_host_call(struct sp_text *text, const struct sp_host_call *call);
void sp_json_host_call(struct sp_text *json, const struct sp_host_call *call);

#endif
