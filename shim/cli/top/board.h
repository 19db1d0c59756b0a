/* What is to be said of each rank at one moment. It points into the ledgers until the next poll. */
#ifndef SP_CLI_TOP_BOARD_H
#define SP_CLI_TOP_BOARD_H

#include "analysis/compare/laggard.h"
#include "cli/live/live.h"

/* How many of a rank's latest steps make its usual one. */
#define SP_TOP_RECENT 16

enum sp_top_state {
#define SP_STATE(id, word) SP_TOP_##id,
#include "cli/top/states.def"
    SP_TOP_STATE_COUNT
};

enum sp_top_lag {
    SP_LAG_NONE,
    SP_LAG_LONG_STEPS,
    SP_LAG_SHORT_WAITS, /* its steps are as long as those of the others, which wait for it */
};

struct sp_top_row {
    const struct sp_live_ledger *ledger; /* NULL if it is absent */
    const struct sp_live_phase *steps;   /* NULL if none has ended */
    uint64_t rank;
    const char *role, *host;
    enum sp_phase phase;
    enum sp_top_state state;
    enum sp_top_lag lag;
    bool is_behind; /* blocked ranks wait for it */
    size_t place;   /* by role, rank and name */
    /* SP_ABSENT if unknown. Of several GPUs, the mean utilisation and the total memory. */
    uint64_t step, dur_ns, sync_ns, utilisation, memory_mib, stepless_ns;
    uint64_t peers_ns; /* its group's usual step */
};

/* The ranks of one role that are in one phase. Figures are medians of the ranks'. */
struct sp_top_group {
    const char *role;
    enum sp_phase phase;
    size_t ranks;
    uint64_t least_step, most_step, dur_ns, sync_ns, utilisation;
};

/* One role's. Its waiters' owners are rows. */
struct sp_top_hang {
    const char *role;
    sp_waiters waiters;
    struct sp_laggard laggard;
};

struct sp_top_board {
    SP_VEC(struct sp_top_row) rows;
    SP_VEC(struct sp_top_group) groups;
    SP_VEC(struct sp_top_hang) hangs;
    size_t counts[SP_TOP_STATE_COUNT];
    size_t replaced; /* processes that have no row, since their rank has been started again */
    int error;       /* of listing a folder */
};

typedef SP_VEC(struct sp_top_row *) sp_top_rows;

/* `board` is all zeros, or an earlier one. */
void sp_top_board_fill(struct sp_top_board *board, const struct sp_live *live);
void sp_top_board_free(struct sp_top_board *board);

const char *sp_top_state_word(enum sp_top_state state);

static inline bool sp_top_is_in_trouble(const struct sp_top_row *row)
{
    return row->state < SP_TOP_RUNNING || row->is_behind;
}

/* "behind" then stands in for its state, which would say less. */
static inline bool sp_top_is_only_behind(const struct sp_top_row *row)
{
    return row->is_behind && row->state >= SP_TOP_SILENT && row->state <= SP_TOP_STARTING;
}

static inline bool sp_top_is_marked(const struct sp_top_row *row)
{
    return sp_top_is_in_trouble(row) || row->lag != SP_LAG_NONE;
}

static inline bool sp_top_is_in(const struct sp_top_row *row, const struct sp_top_group *group)
{
    return row->steps && row->phase == group->phase && strcmp(row->role, group->role) == 0;
}

#endif
