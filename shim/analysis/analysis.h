/* Where a recording's time went, and what could be done about it. For library and command alike. */
#ifndef SP_ANALYSIS_ANALYSIS_H
#define SP_ANALYSIS_ANALYSIS_H

#include "analysis/place.h"
#include "base/text.h"
#include "trace/recording.h"

enum sp_part {
#define SP_PART(id, key, label) SP_PART_##id,
#include "analysis/parts.def"
    SP_PART_COUNT
};

const char *sp_part_key(enum sp_part part);
const char *sp_part_label(enum sp_part part);

struct sp_breakdown {
    uint64_t wall_ns; /* the sum of the parts */
    uint64_t parts[SP_PART_COUNT];
};

struct sp_step_analysis {
    uint64_t number, host_ns;
    uint64_t start; /* of its wall time, which follows the GPU if the host runs ahead */
    uint64_t sync_ns;
    struct sp_breakdown time;
    uint64_t collectives, collective_ns; /* their number, and the sum of their lengths */
};

/* The total of the spans that share a name, and for syncs also a line. */
struct sp_total {
    sp_name name;
    struct sp_place place;
    uint64_t count, ns, bytes;
    uint64_t gpu_ns;   /* of a range: the work that was launched inside it */
    uint64_t first_ns; /* when the first began */
};

typedef SP_VEC(struct sp_total) sp_totals;

struct sp_finding {
    const char *kind;   /* static, as in input_bound */
    uint64_t saving_ns; /* per step; an estimate */
    unsigned percent;   /* of the wall time */
    struct sp_place place;
    struct sp_text headline; /* 31% of each step: GPU idle after a sync at train.py:88 */
    struct sp_text evidence; /* only what was measured */
    struct sp_text remedy;   /* the likely cause, and what to try */
};

/* Names and frames are the recording's. Totals cover all its steps, and the largest is first. */
struct sp_analysis {
    uint64_t gpu_busy_ns; /* the union of all kernels, copies and memsets */
    uint64_t gpu_span_ns; /* from the start of the first to the end of the last */
    uint32_t devices;     /* how many had work */
    uint16_t device;      /* the busiest, which the breakdowns are of */
    SP_VEC(struct sp_step_analysis) steps;
    struct sp_breakdown total;
    sp_totals kernels, copies, syncs, ranges;
    SP_VEC(struct sp_finding) findings; /* the largest saving first */
    struct sp_text withheld;            /* why nothing is claimed; else empty */
};

/* The sum of the steps' figures. It has no number or start. */
struct sp_step_analysis sp_analysis_sum(const struct sp_analysis *analysis);

/* It may reorder the spans. False if memory has run out. Either way, the result is to be freed. */
bool sp_analyse(struct sp_recording *recording, struct sp_analysis *analysis);
void sp_analysis_free(struct sp_analysis *analysis);

#endif
