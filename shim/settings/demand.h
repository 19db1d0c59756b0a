/*
 * A demand is a window that is asked for while the job runs. `stepprof capture` writes its demands
 * into a request file, whose text is made and read here:
 *
 *     stepprof capture 1
 *     id=1767225600000000000
 *     ranks=0,8-15
 *     role=0 phase=train first=120 steps=3 limit_ms=0
 *     end
 *
 * There is a `role` line for each role, since roles count their steps apart.
 */
#ifndef SP_SETTINGS_DEMAND_H
#define SP_SETTINGS_DEMAND_H

#include "base/phase.h"
#include "base/text.h"

#include <sys/stat.h>

#define SP_REQUEST_FILE "capture.request"
#define SP_LONGEST_REQUEST 16384
#define SP_LONGEST_LIMIT_MS UINT64_C(86400000)

struct sp_demand {
    uint64_t id; /* its request's, which is the Unix time of that; 0 if it has none */
    /* By the clock, with no regard to steps. It is written as one step, numbered `first`. */
    bool timed;
    enum sp_phase phase;
    uint64_t first, steps;
    uint64_t limit_ns; /* it ends so long after it began; 0 for no limit, unless it is timed */
};

/* A process's answers to a request, as the `state` of its ledger's `capture` lines. */
#define SP_REPLIES(X)                                                      \
    X(ACCEPTED, "accepted")                                                \
    X(REFUSED, "refused")     /* for good */                               \
    X(BUSY, "busy")           /* for now */                                \
    X(LATE, "late")           /* later steps may do */                     \
    X(OVERLAPS, "overlaps")   /* so may other steps */                     \
    X(RECOUNTED, "recounted") /* its step numbers are void */              \
    X(WITHDRAWN, "withdrawn")                                              \
    X(TIME_UP, "time_up") /* its limit came before the end of its steps */ \
    X(ENDED, "ended")

enum sp_reply {
#define SP_REPLY_ID(id, name) SP_REPLY_##id,
    SP_REPLIES(SP_REPLY_ID) SP_REPLY_COUNT
};

const char *sp_reply_name(enum sp_reply reply);

/* Why a file is not to be read as a request; NULL if only this user can have made it. */
const char *sp_request_distrust(const struct stat *status);

/* A request is these three in turn. `ranks` is NULL for all. */
void sp_demands_begin(struct sp_text *text, uint64_t id, const char *ranks);
void sp_demands_add(struct sp_text *text, const char *role, const struct sp_demand *demand);
void sp_demands_end(struct sp_text *text);

/*
 * Finds what a request demands of one process: `steps` is 0 if nothing. Returns NULL, or a phrase
 * that says what is wrong. It cuts `text` into lines.
 */
const char *sp_demands_parse(char *text, uint64_t rank, const char *role, struct sp_demand *demand);

#endif
