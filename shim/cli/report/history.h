/* What a process's ledger says, across its rotated parts, with recounts applied. */
#ifndef SP_CLI_REPORT_HISTORY_H
#define SP_CLI_REPORT_HISTORY_H

#include "base/names.h"
#include "cli/report/series.h"
#include "cli/runs/inputs.h"
#include "trace/read/wait_line.h"

struct sp_slow_line {
    uint64_t step, start_ns, dur_ns, usual_ns, occurrence, request;
    const char *phase, *cause, *place, *text, *trace;
    const char *window; /* the name of its follow-up */

    /* Once the ranks' lines are put together. */
    const struct sp_process *process;
    size_t turn; /* how many earlier lines of its rank have this step's number */
    bool is_at_fault;
};

/* Texts are empty, and numbers SP_ABSENT, where the ledger has none. Texts are never freed. */
struct sp_process {
    uint64_t rank, pid, world_size;
    const char *host, *role, *command, *ranks_setting;
    const char *ending; /* its `end` line's reason; empty if it was killed, or still runs */
    sp_words notes;     /* the last few */
    uint64_t before_ns, during_ns, after_ns; /* 0 if unknown */
    const struct sp_input_file *ledger;
    uint64_t damaged_lines;
    const char *first_damage; /* line 7 of FILE */

    uint64_t started_ns, written_ns; /* the latest time in a line; both 0 if unknown */
    const char *last_phase;
    uint64_t last_step, step_began_ns;
    bool is_dead;        /* it ran on this host, and is gone with no `end` line */
    struct sp_wait wait; /* the one that stands */
    SP_VEC(struct sp_wait) past_waits;
    SP_VEC(struct sp_slow_line) slow_lines;
    uint64_t passed_over;
};

struct sp_window_line {
    struct sp_text name; /* of its folder, which it need not have */
    struct sp_text phase, tool, trace, why, analysis;
    uint64_t first_step, last_step, step_ns, request;
    bool complete, host_only, ended_by_exit;
    bool is_follow_up; /* of a slow step */
};

struct sp_history {
    struct sp_process process;
    SP_VEC(struct sp_phase_steps) phases;
    SP_VEC(struct sp_window_line) windows; /* in the order written */

    uint64_t started_ns, serial, lines;
    struct sp_names window_keys; /* a rotation repeats the window lines */
    SP_VEC(struct sp_text) notes;
};

struct sp_history_visitor {
    /* All but the history's `process` is freed afterwards. */
    void (*history)(void *context, const struct sp_history *history);
    /* A sentence that names a file which could not be read. */
    void (*problem)(void *context, const char *problem);
    void *context;
};

/* Holds one process's at a time. */
void sp_histories_read(const sp_input_files *ledgers, const struct sp_history_visitor *visitor);

/* For history.c. The first sees every line, and returns whether that is one of SLOW's. */
bool sp_history_take_alarm(struct sp_history *history, const struct sp_ledger_record *record);
void sp_history_link_follow_ups(struct sp_history *history);

#endif
