/* What changed from one report, A, to another, B. It lasts as long as the process. */
#ifndef SP_CLI_DIFF_DIFF_H
#define SP_CLI_DIFF_DIFF_H

#include "analysis/compare/change.h"
#include "cli/report/report.h"

enum sp_side_id {
    SP_A,
    SP_B,
    SP_SIDES
};

struct sp_side {
    struct sp_report_window *window;
    struct sp_member *member; /* whose tables are compared; NULL if they are not */
    uint64_t steps, ranks;
    struct sp_breakdown mean; /* per step and rank; the parts are 0 if only the whole is known */
    bool has_spread;
    uint64_t spread_ns;
    uint64_t usual_ns; /* outside the windows; 0 if unknown */
};

/* A kernel, a kind of copy, a sync or a range. */
struct sp_row_change {
    const char *name, *where;
    uint64_t count[SP_SIDES]; /* over all the side's steps; 0 if it lacks the row */
    uint64_t ns[SP_SIDES];    /* per step */
};

typedef SP_VEC(struct sp_row_change) sp_row_changes;

struct sp_finding_change {
    const struct sp_report_finding *of[SP_SIDES]; /* NULL on the side that lacks it */
};

struct sp_comparison {
    struct sp_side sides[SP_SIDES];
    bool has_parts, has_spread, is_within_spread, is_over;
    uint64_t spread_ns;
    sp_row_changes tables[SP_TABLE_COUNT]; /* the rows that differ, the largest change first */
    SP_VEC(struct sp_finding_change) findings;
};

struct sp_diff {
    struct sp_report reports[SP_SIDES];
    const char *limit; /* --fail-over as given, or NULL */
    struct sp_allowance allowance;

    SP_VEC(struct sp_comparison) comparisons; /* one for each role and phase that both have */
    sp_words doubts; /* why the step times cannot be held against each other */
    sp_words notes;
    bool is_over;
};

/* Fills in what follows `allowance`. */
void sp_diff_compare(struct sp_diff *diff);
/* False if both sides have kernels, and none in common. */
bool sp_diff_compare_tables(struct sp_comparison *comparison);
void sp_diff_compare_findings(struct sp_comparison *comparison);

/* new, gone, slower, faster, or count if nothing else differs. */
const char *sp_row_change_kind(const struct sp_row_change *change);
/* The outcome of --fail-over, as a sentence. */
const char *sp_diff_outcome(const struct sp_diff *diff);

void sp_diff_text(const struct sp_diff *diff, struct sp_text *out);
void sp_diff_json(const struct sp_diff *diff, struct sp_text *out);

static inline int64_t sp_difference(uint64_t a, uint64_t b)
{
    return (int64_t)(b - a);
}

#endif
