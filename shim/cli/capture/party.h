/* The processes that a capture is asked of, and what each has answered. Nothing here is freed. */
#ifndef SP_CLI_CAPTURE_PARTY_H
#define SP_CLI_CAPTURE_PARTY_H

#include "cli/live/live.h"
#include "settings/demand.h"

/* To the latest request. */
struct sp_party_answer {
    bool has_replied, is_over;
    enum sp_reply reply;
    uint64_t free_from;
    uint64_t windows_due, windows, last_first_step;
    bool has_trace;
    const char *shortfall; /* why it has not given all that was asked, or NULL */
};

struct sp_party_member {
    const struct sp_live_ledger *ledger; /* as of the last poll; NULL if it has gone */
    uint64_t rank;
    const char *role;
    const char *excuse; /* why it is not asked, or NULL */
    bool is_named;      /* the user has been told that */
    struct sp_demand asked;
    struct sp_party_answer answer;
};

struct sp_party {
    struct sp_live live;
    SP_VEC(struct sp_party_member) members;
    struct sp_map by_stem;
    uint64_t request;
    sp_words windows; /* the folders, within the run's, that hold the request's traces */
    bool lacks_ranks; /* the launcher has ranks with no ledger */
};

/* The party must not move. Ends the process if the job is another user's. */
void sp_party_gather(struct sp_party *party, const struct sp_inputs *inputs);
void sp_party_poll(struct sp_party *party);
/* Forgets the answers to any earlier request. */
void sp_party_expect(struct sp_party *party, uint64_t request);

/* Whether nothing more is to come from it. */
bool sp_party_member_is_done(const struct sp_party_member *member);
/* Tells the user of each reason that `why` gives, with the ranks that it gives it for. */
void sp_party_name(struct sp_party *party, const char *(*why)(struct sp_party_member *member));
/* Names those whose excuse is new. Returns how many are left to ask. */
size_t sp_party_name_excused(struct sp_party *party);

#endif
