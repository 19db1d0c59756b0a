/* The `sequence` marker: tells prefills from decode passes, and reports only the prefills. */
#ifndef SP_STEPS_AUTO_SEQUENCER_H
#define SP_STEPS_AUTO_SEQUENCER_H

#include "steps/auto/candidate.h"
#include "steps/auto/tracker.h"

enum {
    SP_PROFILE_LOG_BUCKETS = 7,
    SP_PROFILE_BUCKETS = 1 << SP_PROFILE_LOG_BUCKETS,
    SP_SEQUENCER_PASSES = 1024,
};

/* What a pass did, without the order. */
struct sp_profile {
    uint32_t length;
    uint32_t uploads;                    /* in its first half: later ones are no input */
    uint8_t kernels[SP_PROFILE_BUCKETS]; /* launches by kernel, modulo 256 */
};

struct sp_profiled_pass {
    struct sp_moment start;
    struct sp_profile profile;
};

/* What the passes so far have shown. Going over the kept ones again rebuilds it. */
struct sp_generation {
    uint64_t sequences;
    uint64_t decodes;
    uint32_t prompt_uploads; /* the fewest by which a later prefill has stood out; 0 for none */
    bool follows_lone;       /* the sequence before the latest had no decode pass */
    bool kernels_differ;     /* between the first prefill and the first decode pass */
    struct sp_profile prefill, decode; /* the latest of each */
    struct sp_recent recent;           /* sequences */
    struct sp_moment start;            /* of the latest sequence */
    uint64_t earlier_decodes;          /* before it */
};

struct sp_sequencer {
    struct sp_turn_sink sink;
    const struct sp_tracker *tracker;
    const struct sp_candidate *main; /* the loop that it follows */
    uint64_t told;                   /* sequences reported */
    struct sp_moment told_start;
    uint64_t promised_ns; /* no further one begins before this */
    bool stale;           /* the generation has been rebuilt since then */
    bool running;
    struct sp_moment open; /* the start of the running pass */
    uint64_t closed;
    /* Of any pass but the first, which may include the weights. */
    uint32_t fewest_uploads, most_uploads;
    uint64_t inputs; /* uploads that followed a model's layers: a rough count that needs no loop */
    bool after_layers;
    struct sp_generation generation;
    struct sp_profiled_pass passes[SP_SEQUENCER_PASSES]; /* the first ones */
};

/* Takes over the reports of the tracker's tally, believed or not. NULL if memory has run out. */
struct sp_sequencer *sp_sequencer_create(const struct sp_turn_sink *sink,
                                         struct sp_tracker *tracker,
                                         const struct sp_candidate *main);

static inline void sp_sequencer_count_input(struct sp_sequencer *sequencer,
                                            const struct sp_launch *launch)
{
    sequencer->inputs += launch->uploads && sequencer->after_layers;
    sequencer->after_layers =
        (launch->traits & SP_TRAIT_LAYER) || (sequencer->after_layers && !launch->uploads);
}

/* Reports what has become certain. Call it whenever the tally may have changed. */
void sp_sequencer_publish(struct sp_sequencer *sequencer);
void sp_sequencer_finish(struct sp_sequencer *sequencer);

/* Turns an outlook on passes into one on sequences. */
void sp_sequencer_outlook(const struct sp_sequencer *sequencer, struct sp_outlook *outlook);

#endif
