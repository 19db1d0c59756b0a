/* The detector's state, and the two ways in which it changes its mind. */
#ifndef SP_STEPS_AUTO_STATE_H
#define SP_STEPS_AUTO_STATE_H

#include "steps/auto/candidate.h"
#include "steps/auto/cruise.h"
#include "steps/auto/sequencer.h"
#include "steps/detector.h"

/* Until the tally is committed: which loop to follow, and when to believe it. */
struct sp_discovery {
    uint64_t next_search;
    uint64_t novelty; /* the position of the latest kernel never seen before */
    uint64_t spent;   /* launches examined by searches */
    uint64_t forced;  /* the turn that last forced a search */
    uint64_t updates; /* optimizer runs after a backward pass: a rough count that needs no loop */
    bool after_backward;
    uint8_t backward_lane;
    struct sp_kernel_set seen;
};

/* Afterwards: what to make of launches that leave the loop. */
struct sp_revision {
    uint64_t next_probe;    /* stray launches at which to look for another loop */
    uint64_t harmless[2];   /* the last two strays that were no loop, such as logging */
    uint64_t next_review;   /* the position at which to look for a loop around this one */
    uint64_t next_takeover; /* and for a loop on another thread */
    uint64_t drifting;      /* successive passes that the pattern fitted badly */
    bool strayed;           /* since the last review */
};

struct sp_detector {
    struct sp_sequencer *sequencer; /* NULL unless turns are sequences */
    bool has_loop;
    bool finished;
    bool awaits_graph;  /* a capture has ended, and no loop has begun since */
    bool warmed_up;     /* the count includes passes from before a graph capture */
    uint64_t rival;     /* turns that a loop not yet followed may have reached */
    uint32_t new_graph; /* the first graph launched since a capture, while no loop has it */
    uint32_t new_graph_launches;
    uint8_t graph_lane;
    struct sp_outlook outlook;
    struct sp_cruise cruise;
    struct sp_candidate main;
    struct sp_discovery discovery;
    struct sp_revision revision;
    struct sp_tracker tracker;
    struct sp_tally tally;
    struct sp_view view;
    struct sp_history history;
};

/* Searches again, and perhaps commits, after a launch. `new_pass`: that launch opened one. */
void sp_discovery_take(struct sp_detector *detector, const struct sp_signal *signal, bool new_pass);
void sp_discovery_finish(struct sp_detector *detector);

/* Counts afresh, from the history, with `candidate` as the main loop. Overwrites the view. */
void sp_discovery_adopt(struct sp_detector *detector, const struct sp_candidate *candidate);

/* Takes the latest launch, in the tracker's stead. Returns whether the outlook may have changed. */
bool sp_revision_take(struct sp_detector *detector);
/* Called now and then, whatever the launches are. */
void sp_revision_check_lead(struct sp_detector *detector);
void sp_revision_finish(struct sp_detector *detector);

/* The number of stray launches that is nothing unusual for this program. */
uint64_t sp_revision_harmless(const struct sp_detector *detector);

static inline uint64_t sp_main_turns(const struct sp_detector *detector)
{
    return detector->tally.turns[sp_tally_main_phase(&detector->tally)];
}

/* The most that a candidate's count can be by the next search: grams lag, and searches thin out. */
static inline uint64_t sp_turns_by_next_search(const struct sp_candidate *candidate)
{
    return candidate->loop.rounds + candidate->loop.rounds / 4 + 3;
}

#endif
