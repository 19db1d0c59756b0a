/* Which steps go into which window, and when collection has to be on for that. */
#ifndef SP_STEPS_PLAN_H
#define SP_STEPS_PLAN_H

#include "settings/demand.h"
#include "steps/counter.h"

/* A request's progress through its windows. A recount takes it back to the first. */
struct sp_plan_entry {
    size_t request;
    uint64_t windows_ended; /* with or without a step kept */
    bool followed_loop;     /* one of its steps was in phase `loop` */
    bool follows_miss;      /* the window before this one kept no step */

    /* The rest is about one window: the open one, the next, or the last once all are done. */
    struct sp_range range;
    enum {
        SP_RANGE_WAITING,
        SP_RANGE_OPEN,
        SP_RANGE_DONE
    } state;
    uint32_t window; /* from 1; 0 until a step has been kept */
    enum sp_phase phase;
    uint64_t last;    /* the latest of its steps to begin, or 0 */
    uint64_t missed;  /* steps that began while collection was off */
    bool skipped;     /* it came while the plan was `congested` */
    uint64_t kept_ns; /* the length of its finished steps */
};

enum sp_plan_end {
    SP_END_REACHED,
    SP_END_EXIT, /* the program ended before the range did */
    SP_END_TIME_CAP,
    SP_END_SIZE_CAP,
    SP_END_BACKLOG, /* its steps came faster than they could be written */
    /* Only for a demand. */
    SP_END_LIMIT,
    SP_END_WITHDRAWN,
    SP_END_DISPLACED, /* a timed one, by a configured range */
    SP_END_RECOUNT,
};

/* There is room for one at a time, so any number of them takes no more memory. */
struct sp_plan_demand {
    struct sp_demand asked;
    struct sp_plan_entry entry; /* done if there is no demand */
    uint64_t deadline;          /* 0 until it has begun, or if it has no limit */
    uint64_t windows, missed;   /* over all its steps: in a discrete phase, each is a window */
};

struct sp_plan {
    const struct sp_settings *settings;
    SP_VEC(struct sp_plan_entry) entries;
    size_t undone;                 /* every entry before this one is done */
    struct sp_plan_entry *keeping; /* the entry that keeps the current step, or NULL */
    struct sp_plan_demand demand;
    uint64_t step_start;
    uint32_t windows;
    bool congested; /* set by the caller: a request's further windows are skipped meanwhile */
    /* A range that had begun is over. entry->window is 0 if all of it was missed. */
    void (*on_end)(const struct sp_plan_entry *entry, enum sp_plan_end why, uint64_t ns);
    /* Optional, and set after sp_plan_init(): an accepted demand is over, after any `on_end`. */
    void (*on_demand_end)(const struct sp_plan *plan, enum sp_plan_end why);
};

bool sp_plan_init(struct sp_plan *plan, const struct sp_settings *settings,
                  void (*on_end)(const struct sp_plan_entry *, enum sp_plan_end, uint64_t));
void sp_plan_free(struct sp_plan *plan);

/* A step began, with collection on or off. Returns the window that keeps it, or 0. */
uint32_t sp_plan_step(struct sp_plan *plan, enum sp_phase phase, uint64_t step, uint64_t ns,
                      bool collecting);
/* The running step, of a discrete phase, has exited. That ends its window. */
void sp_plan_exit(struct sp_plan *plan, enum sp_phase phase, uint64_t ns);
/* Ends the current window if it has run past MAX_SECONDS by `now`. */
void sp_plan_check_time(struct sp_plan *plan, uint64_t now);
void sp_plan_cut(struct sp_plan *plan, uint32_t window, uint64_t now);
/* Ends the current window, because no more of its steps can wait for the writer. */
void sp_plan_relieve(struct sp_plan *plan, uint64_t now);
void sp_plan_finish(struct sp_plan *plan, uint64_t now);
/* After a recount: every range is to come again, and a demand for steps is void. */
void sp_plan_rearm(struct sp_plan *plan);

struct sp_plan_need {
    bool collect;
    bool provisional; /* a finished range will arm again if training begins */
    uint64_t turns;   /* the fewest that must begin before a range's warm-up or end; at least 1 */
};

struct sp_plan_need sp_plan_need(const struct sp_plan *plan, const struct sp_counter *counter);
/* The same, leaving out a demand. */
struct sp_plan_need sp_plan_configured_need(const struct sp_plan *plan,
                                            const struct sp_counter *counter);
/* For steps/plan_demand.c: ends the demand, which may not have begun. */
void sp_plan_end_demand(struct sp_plan *plan, enum sp_plan_end why, uint64_t ns);

struct sp_verdict {
    enum sp_reply reply;
    const char *why;    /* static; NULL if it is accepted */
    uint64_t free_from; /* if not 0, as many steps could be had from this one on */
};

/*
 * Adds a window at run time, for exactly the steps that are named. If `first` is 0, it takes the
 * next that can be had. Configured ranges come first: it never takes a step of theirs.
 */
struct sp_verdict sp_plan_demand(struct sp_plan *plan, const struct sp_counter *counter,
                                 const struct sp_demand *demand);
/* Ends the demand, if there is one. */
void sp_plan_withdraw(struct sp_plan *plan, uint64_t now);
/* Ends it if its time is up, or if it is timed and a configured range needs collection. */
void sp_plan_check_demand(struct sp_plan *plan, const struct sp_counter *counter, uint64_t now);
/* Opens the window of a timed demand that is waiting, and returns it. */
uint32_t sp_plan_begin_timed(struct sp_plan *plan, uint64_t now);

static inline bool sp_plan_has_demand(const struct sp_plan *plan)
{
    return plan->demand.entry.state != SP_RANGE_DONE;
}

static inline bool sp_plan_is_timing(const struct sp_plan *plan)
{
    return sp_plan_has_demand(plan) && plan->demand.asked.timed;
}

/* Of the configured ranges. */
static inline bool sp_plan_done(const struct sp_plan *plan)
{
    return plan->undone == plan->entries.count;
}

#endif
