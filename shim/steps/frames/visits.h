/* The latest visits of all threads to their sites: what the signals say, less the launches. */
#ifndef SP_STEPS_FRAMES_VISITS_H
#define SP_STEPS_FRAMES_VISITS_H

#include "steps/signal.h"
#include "steps/site.h"

enum {
    SP_KEPT_VISITS = 1 << 15,
    SP_VISITING_THREADS = 256, /* more than this share their state */
    SP_KNOWN_GRAPHS = 64,
};

enum sp_visit_kind {
    SP_VISIT_MOVE,     /* the thread has come to this site */
    SP_VISIT_AGAIN,    /* it launches the same graph again, without having left */
    SP_VISIT_BACKWARD, /* a backward pass is running, on whichever thread or in a graph */
    SP_VISIT_UPDATE,   /* the thread has launched a graph that holds an update */
    SP_VISIT_CAPTURE,  /* a training step has been captured */
};

/* Running totals of launches, of which only differences are used. */
struct sp_effort {
    uint32_t products; /* matrix products and the like, outside backward passes and updates */
    uint32_t forward;  /* launches inside calls of a model */
    uint32_t backward;
};

struct sp_visit {
    struct sp_moment at;
    struct sp_effort effort; /* before it */
    uint16_t site;
    uint8_t thread;
    uint8_t kind;
};

struct sp_visitor {
    const struct sp_site *site; /* NULL until it has one */
    uint32_t graph;             /* the last that it launched at that site */
    bool has_graph;
};

struct sp_known_graph {
    uint32_t id;
    uint8_t traits;
};

/* A position counts visits from the first. */
struct sp_visits {
    uint64_t end;
    struct sp_moment now;
    struct sp_effort effort;
    bool in_backward;
    uint64_t unclaimed; /* the traits of captures whose graphs have not run, oldest lowest */
    uint32_t graph_count;
    struct sp_known_graph graphs[SP_KNOWN_GRAPHS];
    struct sp_visitor visitors[SP_VISITING_THREADS];
    struct sp_visit kept[SP_KEPT_VISITS];
};

/* Takes signals until one makes a visit, or they run out. Returns how many it took. */
size_t sp_visits_feed(struct sp_visits *visits, const struct sp_signal *signals, size_t count);

static inline uint64_t sp_visits_oldest(const struct sp_visits *visits)
{
    return visits->end > SP_KEPT_VISITS ? visits->end - SP_KEPT_VISITS : 0;
}

static inline const struct sp_visit *sp_visit_at(const struct sp_visits *visits, uint64_t position)
{
    return &visits->kept[position % SP_KEPT_VISITS];
}

#endif
