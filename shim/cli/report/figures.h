/*
 * One process's analysis, read from the JSON that analysis/ writes. A ledger holds that, and a
 * trace is put in the same form, so the report treats the two alike.
 */
#ifndef SP_CLI_REPORT_FIGURES_H
#define SP_CLI_REPORT_FIGURES_H

#include "analysis/analysis.h"

/* Texts are empty where the JSON has none, and numbers 0. Texts are never freed. */
struct sp_report_finding {
    const char *kind, *where, *headline, *evidence, *remedy;
    uint64_t saving_ns;
    /* Set when the ranks' findings are merged. */
    uint64_t rank, rank_count;
};

typedef SP_VEC(struct sp_report_finding) sp_report_findings;

struct sp_table_row {
    const char *name, *where;
    uint64_t count, dur_ns, bytes, gpu_ns;
};

typedef SP_VEC(struct sp_table_row) sp_table;

enum sp_table_id {
    SP_TABLE_KERNELS,
    SP_TABLE_COPIES,
    SP_TABLE_SYNCS,
    SP_TABLE_RANGES,
    SP_TABLE_COUNT
};

struct sp_figures {
    uint64_t gpu_busy_ns, start_ns, step_count; /* `step_count` is that of `total` */
    const char *withheld;
    struct sp_step_analysis total;
    SP_VEC(struct sp_step_analysis) steps; /* by number; a ledger has only the first few */
    sp_report_findings findings;
    sp_table tables[SP_TABLE_COUNT];
};

const char *sp_table_key(enum sp_table_id table);

/* False, with nothing to free, if `json` is no analysis. Only the rank that is shown needs tables.
 */
bool sp_figures_read(const char *json, bool with_tables, struct sp_figures *figures);
void sp_figures_free(struct sp_figures *figures);

/* `total`, per step. */
struct sp_step_analysis sp_figures_mean(const struct sp_figures *figures);

#endif
