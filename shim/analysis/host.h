/* What the threads that feed a GPU were doing while it waited for them. */
#ifndef SP_ANALYSIS_HOST_H
#define SP_ANALYSIS_HOST_H

#include "analysis/study.h"

/* A call that gave the GPU work, or held the host up. They are in order, and disjoint. */
struct sp_mark {
    uint64_t start, end;
    uint64_t waited; /* how much of it the GPU was busy with earlier work */
    uint32_t call;
    uint8_t cause; /* if it held the host up; else SP_CAUSE_NONE */
    bool blocks;
    bool pause_is_chance; /* the long pause before it */
    bool delay_is_chance; /* any long delay inside it */
};

/* A stretch of idle time with one explanation. */
struct sp_verdict {
    uint64_t until;
    enum sp_part part;
    struct sp_blame blame;
};

struct sp_host {
    struct sp_study *study;
    SP_VEC(struct sp_mark) marks;
    size_t next;               /* the first mark that has not ended */
    bool has_pause;            /* `pause` is that of the time before `next` */
    struct sp_verdict pause;   /* its part is SP_PART_IDLE_LAUNCH if nothing stands out */
    struct sp_verdict covered; /* the start of that pause, if the sync before it is at fault */
    uint64_t lead_ns;          /* by which the host would be further ahead, but for... */
    const struct sp_mark *thief;
};

void sp_host_init(struct sp_host *host, struct sp_study *study);
void sp_host_find_habits(struct sp_host *host);
void sp_host_free(struct sp_host *host);

/* Explains idle time from `ns`, at most to `limit`. Times only go forward. */
struct sp_verdict sp_host_explain(struct sp_host *host, uint64_t ns, uint64_t limit);

/* What launching costs by itself is charged to this. */
struct sp_blame sp_blame_launching(const struct sp_study *study, uint32_t call);

#endif
