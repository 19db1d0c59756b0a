/* Follows known loops launch by launch, and cuts the history into passes for the tally. */
#ifndef SP_STEPS_AUTO_TRACKER_H
#define SP_STEPS_AUTO_TRACKER_H

#include "steps/auto/pattern.h"
#include "steps/auto/tally.h"

#define SP_NEVER UINT64_MAX

/* The main loop, and one that interrupts or precedes it: an evaluation or a warm-up. */
enum sp_role {
    SP_ROLE_MAIN,
    SP_ROLE_SIDE,
    SP_ROLES
};

/* The pass under way. Positions are the history's; counts are of the lead thread's launches. */
struct sp_open_pass {
    uint64_t start;
    uint64_t first_backward; /* these four are SP_NEVER until they happen */
    uint64_t last_backward;
    uint64_t first_optimizer;
    uint64_t departure; /* where the launches stopped making progress through the pattern */
    uint64_t length_at_departure;
    uint64_t length;
    uint64_t foreign;   /* launches whose grams the pattern lacks */
    uint32_t progress;  /* the furthest landmark's offset */
    uint32_t landmarks; /* distinct ones seen */
    uint32_t repeats;   /* landmarks seen again since the last new one */
    uint64_t head_end;  /* where the pattern's head was completed; SP_NEVER if it was not */
    uint64_t
        after_tail; /* the last launch to follow the pattern's tail and its sync, or SP_NEVER */
    /* In a loop of graphs: where other kernels began, and how much they look like a model. */
    uint64_t eager_start;
    uint32_t eager_evidence;
    bool eager;       /* the pass itself is such a run */
    bool awaits_head; /* it opened with a preamble, so an early head is still its own */
    bool departed;    /* at any time */
    uint8_t flags;    /* enum sp_pass_flag, known from the start */
};

/* The pass before it. */
struct sp_last_pass {
    uint64_t start;
    uint64_t length;
    uint64_t foreign;
    uint64_t strayed;
    uint64_t head_end;
    uint64_t first_backward;
    bool faithful; /* it never left the pattern that the open pass follows too */
    uint8_t flags;
};

struct sp_tracker {
    const struct sp_history *history;
    struct sp_tally *tally;
    struct sp_pattern *pattern; /* the one being followed */
    uint64_t origin;            /* a lead-in lies before it */
    uint8_t lane;
    bool heeds_names; /* of the lead thread's backward and optimizer kernels */
    bool running;     /* a pass is open */
    uint16_t serial;  /* of the open pass; never 0 */
    uint32_t ids[2];  /* of the lead thread's last two launches, the latest first */
    uint64_t positions[2];
    /* The kernel after the upload that opened a pass without the usual head, such as a prefill. */
    uint32_t variant_head;
    bool has_variant;
    bool has_prompt;           /* the first pass may be a prefill */
    uint32_t eager_tail;       /* the last kernel of the latest eager pass */
    uint64_t forward_foreign;  /* foreign launches ahead of the last backward pass */
    struct sp_moment promised; /* passes are dated no earlier, whatever hindsight shows */
    struct sp_open_pass pass;
    struct sp_last_pass last;
    bool replays[SP_ROLES]; /* that pattern's graph stands for a training step */
    struct sp_pattern patterns[SP_ROLES];
};

/* Forgets the passes, but not the patterns, and waits for one from `position` on. */
void sp_tracker_restart(struct sp_tracker *tracker, uint8_t lane, uint64_t position);

/* Begins a pass of the pattern in `role` at `position`. The launches from there on must follow. */
void sp_tracker_enter(struct sp_tracker *tracker, enum sp_role role, uint64_t position);

/* The same, but the open pass goes on: `position`, the floor, lies within it. */
void sp_tracker_rewind(struct sp_tracker *tracker, enum sp_role role, uint64_t position);

/* Takes the launches ahead of the first head, in which only a prefill can be a pass. */
void sp_tracker_seek_prefill(struct sp_tracker *tracker, uint64_t from, uint64_t to);

/* Ends the open pass with the program. */
void sp_tracker_finish(struct sp_tracker *tracker);

/* No pass will begin before this position. */
uint64_t sp_tracker_floor(const struct sp_tracker *tracker);

/* No turn will begin before this moment. */
struct sp_moment sp_tracker_settled(const struct sp_tracker *tracker);

/* Keeps to what sp_tracker_settled() said, across a change of mind that is no recount. */
void sp_tracker_keep_promise(struct sp_tracker *tracker, const struct sp_moment *settled);

/* Whether the lead thread's launch at `position` would complete a head. */
bool sp_tracker_sees_head(const struct sp_tracker *tracker, uint64_t position);

/* Takes the launch at `position`. Returns whether it revealed a new pass. */
bool sp_tracker_take(struct sp_tracker *tracker, uint64_t position);
void sp_tracker_replay(struct sp_tracker *tracker, uint64_t from, uint64_t to);

/* The lead thread's launches since it left the pattern. */
static inline uint64_t sp_tracker_strayed(const struct sp_tracker *tracker)
{
    const struct sp_open_pass *pass = &tracker->pass;
    return pass->departure == SP_NEVER ? 0 : pass->length - pass->length_at_departure;
}

#endif
