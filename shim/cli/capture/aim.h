/* Chooses what to demand: steps that every process of a role can still warm up for. */
#ifndef SP_CLI_CAPTURE_AIM_H
#define SP_CLI_CAPTURE_AIM_H

#include "cli/capture/party.h"

struct sp_wish {
    uint64_t steps, ns;  /* one of them is 0 */
    enum sp_phase phase; /* or SP_PHASE_COUNT for the main one */
    const char *ranks;
};

/* What changes from one try to the next. */
struct sp_aim_try {
    unsigned number;       /* from 0; each goes further ahead */
    bool by_clock;         /* steps have failed to come */
    uint64_t timed_number; /* for a timed window's name */
};

struct sp_forecast {
    uint64_t begin_ns; /* until the furthest process of each role begins; 0 if all is timed */
    uint64_t end_ns;   /* until the last process has ended */
    const char *words; /* train steps 120 to 122 */
};

/* Whether it has ended a step of the phase that it would be asked for. */
bool sp_aim_knows_steps(const struct sp_party *party, const struct sp_party_member *member,
                        const struct sp_wish *wish);
/* Sets `asked` for each member that has no excuse, and adds each role's demand to `request`. */
struct sp_forecast sp_aim(struct sp_party *party, const struct sp_wish *wish,
                          const struct sp_aim_try *try, struct sp_text *request);

#endif
