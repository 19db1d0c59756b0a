/* One trace of a merged timeline. */
#ifndef SP_CLI_MERGE_MEMBER_H
#define SP_CLI_MERGE_MEMBER_H

#include "cli/runs/inputs.h"

enum sp_alignment {
    SP_ALIGNED_BY_CLOCK,
    SP_ALIGNED_BY_COLLECTIVES,
    SP_ALIGNED_BY_HOST,  /* as another trace from its host was */
    SP_ALIGNED_BY_START, /* it shares no clock with the first trace */
};

/* How its collectives' ends compare with the first trace's. */
struct sp_agreement {
    uint64_t matches;
    int64_t offset_ns;  /* the median of the first's end less its own */
    uint64_t spread_ns; /* the median distance from that */
    bool is_close;      /* they are many enough, and agree well enough, to set a clock by */
};

struct sp_member {
    const struct sp_input_file *file;
    const char *title;              /* rank 3 */
    const char *role, *host, *gaps; /* or empty */
    uint64_t rank, base_ns, start_ns;
    bool has_clock;

    struct sp_agreement agreement;
    enum sp_alignment alignment;
    int64_t offset_ns; /* added to its times */
};

typedef SP_VEC(struct sp_member) sp_members;

#endif
