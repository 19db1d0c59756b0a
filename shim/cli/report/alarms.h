/* What the ledgers say of hangs and slow steps, put together across ranks. */
#ifndef SP_CLI_REPORT_ALARMS_H
#define SP_CLI_REPORT_ALARMS_H

#include "analysis/compare/attendance.h"
#include "analysis/compare/laggard.h"
#include "cli/report/history.h"

/* One role's. Its waiters' owners are their processes, or NULL. */
struct sp_hang {
    const char *role;
    bool has_resumed, is_restarted;
    uint64_t occurrences, waited_ns; /* the longest, which the rest is about */
    sp_waiters waiters;
    struct sp_laggard laggard;
    sp_rank_list named, blocked;
    const char *headline, *trace;
    sp_words evidence;
};

/* Slow steps with one cause at one place, on whichever ranks. */
struct sp_stall {
    const struct sp_slow_line *longest; /* on the rank at fault, if there is one */
    uint64_t first_step, last_step, occurrences, lost_ns;
    uint64_t every_steps; /* SP_ABSENT if they are not regular */
    sp_rank_list at_fault, waiting;
    const char *headline, *repeats, *trace, *window;
};

struct sp_alarms {
    SP_VEC(struct sp_hang) hangs;   /* those that stand come first */
    SP_VEC(struct sp_stall) stalls; /* by time lost */
    uint64_t passed_over;           /* the most slow steps for which one process has no line */
};

/* Sorts it, and drops repeats. */
void sp_rank_list_settle(sp_rank_list *ranks);
/* A path that a process's ledger gives; empty if that is. */
const char *sp_path_in_run(const struct sp_process *process, const char *path);

void sp_hang_word(struct sp_hang *hang, bool has_other_roles);

void sp_alarms_json(const struct sp_alarms *alarms, struct sp_text *out);
void sp_alarms_text(const struct sp_alarms *alarms, struct sp_text *out);

#endif
