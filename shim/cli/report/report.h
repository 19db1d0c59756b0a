/*
 * A report on a run, or on loose traces. It lasts as long as the process. Texts are empty where
 * there is none, and may hold any bytes.
 */
#ifndef SP_CLI_REPORT_REPORT_H
#define SP_CLI_REPORT_REPORT_H

#include "analysis/compare/attendance.h"
#include "analysis/compare/straggler.h"
#include "cli/meter.h"
#include "cli/report/alarms.h"
#include "cli/report/figures.h"
#include "cli/report/history.h"

/* Rows for the command's options. */
/* clang-format off */
#define SP_REPORT_OPTIONS \
    SP_INPUTS_OPTIONS,    \
    {.name = "traces", .summary = "read every rank's trace, even where its ledger would do"}
/* clang-format on */

/* The medians of a process's steps outside its windows. */
struct sp_usual_step {
    size_t steps;
    uint64_t ns, launches;
    /* The means of the window's own steps, measured alike; 0 if none can be compared. */
    uint64_t window_ns, window_launches;
    const char *comparison; /* with a window's step time, as a clause */
};

/* One process's part in a window. */
struct sp_member {
    uint64_t rank, pid, world_size; /* SP_ABSENT if unknown */
    const char *host;
    const struct sp_process *process; /* NULL without a ledger */
    struct sp_input_file trace;       /* its path is NULL if there is none */
    bool complete, host_only;
    const char *why;            /* it is not complete */
    uint64_t step_ns;           /* the mean, on the host; 0 if unknown */
    struct sp_usual_step usual; /* all zeros without a ledger */

    bool has_figures, is_from_trace;
    struct sp_figures figures;
    const char *analysis; /* the JSON that they were read from; NULL if it was let go */
};

struct sp_report_window {
    struct sp_input_window id;
    const char *title, *tool;
    uint64_t processes, complete;   /* how many have it, and how many have it complete */
    const char *why;                /* for the first that has not */
    struct sp_step_span step_times; /* of the processes' means */
    bool is_loose;                  /* made of traces that no folder or ledger sorts into windows */
    bool is_stepless;               /* they mark no steps, and each is taken as one */
    bool is_follow_up;              /* of a slow step: each rank has chosen its own steps */
    bool is_detailed;

    /* The rest only if it is detailed. */
    SP_VEC(struct sp_member) members; /* by rank */
    struct sp_member *shown;          /* the straggler, or else the median rank */
    uint64_t wall_ns;    /* a step on the GPU's timeline, as a mean over the ranks; 0 if unknown */
    uint64_t world_size; /* 0 if unknown */
    struct sp_attendance attendance;
    struct sp_straggler straggler;
    sp_rank_list late_ranks;
    struct sp_report_finding verdict; /* on the straggler, in words */
    sp_report_findings findings;      /* of all ranks, and the straggler */
    sp_words notes;
    const char *typical, *cost;
};

struct sp_report {
    size_t recent;      /* so many of the last windows are detailed in any case */
    bool is_exhaustive; /* tables have every row */

    struct sp_inputs inputs;
    SP_VEC(const struct sp_process *) processes; /* by rank */
    SP_VEC(struct sp_series) series;
    SP_VEC(struct sp_report_window) windows;
    struct sp_alarms alarms;
    struct sp_meter meter; /* while traces are read */
    sp_words notes;
    sp_words problems; /* files that could not be read, which stderr has named too */
};

/* For a command with SP_REPORT_OPTIONS. It ends the process if there is nothing to report. */
struct sp_report sp_report_make(const struct sp_invocation *invocation, const sp_words *operands,
                                size_t recent);
struct sp_report sp_report_make_for_diff(const struct sp_invocation *invocation,
                                         const sp_words *operands);
/* The job's command line. */
const char *sp_report_command(const struct sp_report *report);
enum sp_status sp_report_status(const struct sp_report *report);

void sp_report_json(const struct sp_report *report, struct sp_text *out);
void sp_report_text(const struct sp_report *report, struct sp_text *out);

#endif
