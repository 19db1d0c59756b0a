/* A partial file: who may still be writing it, and what its name says. */
#ifndef SP_CLI_RECOVER_PARTIAL_H
#define SP_CLI_RECOVER_PARTIAL_H

#include "cli/recover/runs.h"

#include <sys/stat.h>

struct sp_partial {
    const struct sp_run *run;
    const char *name;
    int descriptor;
    struct stat status; /* when it was opened */
    enum {
        SP_LOCK_OURS,   /* no writer holds it, and no other recovery can start */
        SP_LOCK_SHARED, /* no writer holds it; we may only read it */
        SP_LOCK_HELD,
        SP_LOCK_UNSUPPORTED,
    } lock;
};

/* What RANK.HOST.PID.PHASE-FIRST[.N].pt.trace.json.gz.partial is made of. */
struct sp_partial_name {
    const char *stem, *phase;
    uint64_t first_step;
};

/* Returns 0 or an errno value. The lock lasts until the descriptor is closed. */
int sp_partial_open(struct sp_partial *partial, const struct sp_run *run, const char *name);
bool sp_partial_has_changed(const struct sp_partial *partial);
/* For a writer whose lock would not show here. It waits for a few seconds if the file is new. */
bool sp_partial_stays_quiet(const struct sp_partial *partial);

bool sp_partial_name_parse(const char *name, struct sp_partial_name *parts);

#endif
