/*
 * Follows the ledgers of a running job: those that appear, grow, rotate and go. A poll reads only
 * what is new, and memory does not grow with time.
 */
#ifndef SP_CLI_LIVE_LIVE_H
#define SP_CLI_LIVE_LIVE_H

#include "base/map.h"
#include "cli/live/process.h"
#include "cli/live/tail.h"
#include "cli/runs/inputs.h"

/* Its address holds until a poll finds that its file has gone. */
struct sp_live_ledger {
    const struct sp_run *run;
    char *stem; /* rank0.HOST.PID */
    uint64_t rank;
    struct sp_live_process process;
    bool is_dead; /* it ran on this host, and is gone with no `end` line */
    int error;    /* why the last poll could not read it, or 0 */
    /* How long it has had no new line, at least. No two hosts' clocks are compared for this. */
    uint64_t quiet_ns;

    struct sp_tail tail;
    uint64_t listed_in;          /* the latest poll that met its name */
    unsigned long part;          /* 0, or N if there is only a .jsonl.N */
    uint64_t file_ns, looked_at; /* its date, and when we first saw it at this length */
    bool has_grown;
};

struct sp_live {
    SP_VEC(struct sp_live_ledger *) ledgers; /* by rank, then by name */
    sp_runs runs;                            /* several if each node has a folder */
    const char *ranks;                       /* for sp_ranks_include() */
    int error;                               /* why a folder could not be listed, or 0 */
    /* A file is dated in our future, and none has yet grown to show by how much clocks differ. */
    bool doubts_dates;
    /*
     * If set, it gets every line that later polls find, once `ledger->process` has taken it. A
     * rotation repeats the `process` and `window` lines.
     */
    void (*visit)(void *context, struct sp_live_ledger *ledger,
                  const struct sp_ledger_record *record);
    void *context;

    const char *only_stem;
    struct sp_map by_name;
    struct sp_ledger_reader reader;
    uint64_t polls;
    int64_t dates_ahead_ns; /* of our wall clock */
    bool knows_dates;
};

/* Makes the first poll, which reads only the ends of long ledgers. With none, the process ends. */
void sp_live_open(struct sp_live *live, const struct sp_inputs *inputs);
void sp_live_poll(struct sp_live *live);
void sp_live_close(struct sp_live *live);

/* Whether the process whose ledger `descriptor` is ran on this host, and is gone. */
bool sp_has_died(const char *its_host, uint64_t pid, int descriptor);

/* How long ago its latest step ended, or with none it began. */
uint64_t sp_live_stepless_ns(const struct sp_live_ledger *ledger);
/* How long its standing `hang` or `quiet` has lasted. */
uint64_t sp_live_waited_ns(const struct sp_live_ledger *ledger);

#endif
