/* A loop that was found, and how much trust it deserves. */
#ifndef SP_STEPS_AUTO_CANDIDATE_H
#define SP_STEPS_AUTO_CANDIDATE_H

#include "steps/auto/opening.h"

enum {
    SP_PROMPT_TURNS = 4
}; /* three whole turns, the least that shows a loop to be steady */

struct sp_candidate {
    struct sp_loop loop;
    struct sp_body body; /* points into the view, so its cycle lasts only until the next search */
    uint64_t origin;     /* the history's position for the body's origin, or for the view's start */
    uint8_t lane;
    uint8_t uploads;   /* that open a pass */
    bool fed_at_times; /* something has been uploaded since it began, but not for each round */
    bool replay;       /* launches a graph, and began right after a capture */
    bool autotunes;    /* has only tuned kernels, and the program has tried many of those */
    bool leftover;     /* has no backward pass, although the program has run one */
};

/* Searches one thread's launches between two positions, using `view` as scratch space. */
bool sp_candidate_find(struct sp_candidate *candidate, struct sp_view *view,
                       const struct sp_history *history, uint8_t lane, uint64_t from, uint64_t to,
                       bool ended);

/* Takes in what has happened since it was found. */
void sp_candidate_update(struct sp_candidate *candidate, const struct sp_history *history);

/* Whether anything suggests machine learning, so that kernel names mean what they seem to. */
bool sp_candidate_may_be_model(const struct sp_candidate *candidate);

/* Whether it is more likely a prologue, or the layers or tensors of one step, than a main loop. */
bool sp_candidate_is_suspect(const struct sp_candidate *candidate);

/* Whether it will do as the main loop of a program that has ended with nothing better. */
bool sp_candidate_is_plausible(const struct sp_candidate *candidate);

/* Whether it is a training loop, and not just the layers of one backward pass. */
bool sp_candidate_surely_trains(const struct sp_candidate *candidate);

/* How many turns it must run to be believed. `updates`: its passes end in optimizer steps. */
uint64_t sp_candidate_patience(const struct sp_candidate *candidate, bool updates);

/* Whether having run for a long time makes up for a lack of turns. */
bool sp_candidate_ages_well(const struct sp_candidate *candidate);

/* How much it looks like a main loop; for comparing loops that ran one after the other. */
uint64_t sp_candidate_merit(const struct sp_candidate *candidate);

bool sp_candidate_is_same(const struct sp_candidate *a, const struct sp_candidate *b);

bool sp_candidate_encloses(const struct sp_candidate *outer, const struct sp_candidate *inner);

/* Whether it could be the forward pass, `forward` launches long, of `training`'s model. */
bool sp_candidate_evaluates(const struct sp_candidate *candidate,
                            const struct sp_candidate *training, uint32_t forward);

#endif
