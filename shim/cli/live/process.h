/* Where a process stands, by the ledger lines that it has been given. Its size is fixed. */
#ifndef SP_CLI_LIVE_PROCESS_H
#define SP_CLI_LIVE_PROCESS_H

#include "base/phase.h"
#include "trace/read/wait_line.h"

#define SP_LIVE_STEPS 64
#define SP_LIVE_GPUS 16

struct sp_live_step {
    uint64_t number, dur_ns, sync_ns;
};

struct sp_live_phase {
    uint64_t last_step; /* the latest that has ended; 0 if none has */
    size_t count, next;
    struct sp_live_step steps[SP_LIVE_STEPS];
};

struct sp_live_gpu {
    uint64_t device;
    uint64_t utilisation, memory_mib; /* or SP_ABSENT */
    uint64_t time_ns;
};

struct sp_live_slow {
    uint64_t step, start_ns, dur_ns, usual_ns; /* all 0 if there has been none */
    struct sp_text phase, cause, text;
};

enum sp_live_end {
    SP_LIVE_GOING,    /* there is no `end` line */
    SP_LIVE_EXITED,   /* the program did */
    SP_LIVE_SPENT,    /* the last window was written, and there is no WATCH */
    SP_LIVE_LEFT_OUT, /* by RANKS or WORKERS */
};

/* All zeros is one of which nothing is known. Texts are as the ledger has them: not safe to show.
 */
struct sp_live_process {
    bool is_described; /* its `process` line has come */
    bool is_watched, takes_requests, has_window;
    uint64_t pid, world_size, started_ns; /* 0 if unknown */
    struct sp_text host, role;
    enum sp_live_end end;

    enum sp_phase phase; /* of the latest step */
    struct sp_live_phase phases[SP_PHASE_COUNT];
    size_t gpu_count;
    struct sp_live_gpu gpus[SP_LIVE_GPUS];
    /* By its own clock: when the latest step ended, and the time of the latest line since. */
    uint64_t stepped_ns, written_ns;

    struct sp_wait wait;      /* the one that stands */
    struct sp_live_slow slow; /* the latest */
    uint64_t step_began_ns, serial;
};

void sp_live_process_take(struct sp_live_process *process, const struct sp_ledger_record *record);
/* Leaves all zeros. */
void sp_live_process_free(struct sp_live_process *process);

/* `age` is below phase->count; 0 is the latest. */
const struct sp_live_step *sp_live_step(const struct sp_live_phase *phase, size_t age);
/* The median of the latest `most` steps, with no number. All zeros if there is none. */
struct sp_live_step sp_live_usual_step(const struct sp_live_phase *phase, size_t most);

#endif
