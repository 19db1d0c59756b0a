/* Turns passes into numbered turns: tells training from evaluation, and joins micro-batches. */
#ifndef SP_STEPS_AUTO_TALLY_H
#define SP_STEPS_AUTO_TALLY_H

#include "steps/auto/recent.h"

enum {
    SP_TALLY_PASSES = 2048
};

enum sp_pass_flag {
    SP_PASS_BACKWARD = 1 << 0,
    SP_PASS_OPTIMIZER = 1 << 1, /* has kernels named like an optimizer's */
    SP_PASS_TAIL = 1 << 2,      /* has enough launches after its backward pass for an update */
    SP_PASS_LONG_TAIL = 1 << 3, /* has too many there for anything else */
    SP_PASS_REPLAYED = 1 << 4,  /* is a graph that stands for a whole training step */
    SP_PASS_FRAGMENT = 1 << 5,  /* is too short to be a pass */
    SP_PASS_DOUBTFUL = 1 << 6,  /* may be set-up that shares kernels with the loop */
};

/* What ends a training step, from the weakest evidence to the strongest. */
enum sp_update_rule {
    SP_UPDATE_EVERY_PASS,
    SP_UPDATE_BY_TAIL,
    SP_UPDATE_BY_NAME
};

struct sp_pass {
    struct sp_moment start;
    uint8_t flags;
};

struct sp_count {
    uint64_t turns[SP_PHASE_COUNT];
    uint64_t last_start; /* the first launch of the latest turn */
};

struct sp_tally {
    struct sp_turn_sink sink;
    bool thinks_aloud; /* the sink also hears turns that are not yet believed, and each fresh count
                        */
    struct sp_count told; /* what had been reported at the last restart */
    bool committed;       /* until then, turns are counted but not reported */
    bool trains;
    bool has_backward;
    bool has_optimizer;
    enum sp_update_rule rule;

    uint64_t turns[SP_PHASE_COUNT];
    struct sp_moment turn_start;
    enum sp_phase phase;    /* of the latest turn */
    uint64_t period;        /* launches in the last whole turn of the main phase */
    uint64_t period_start;  /* its first launch */
    uint32_t micro_batches; /* passes in that turn */
    uint32_t turn_passes;
    struct sp_recent recent; /* of the main phase */
    bool mid_step;           /* a training step still awaits its update */

    struct sp_pass open;
    bool undecided; /* the open pass may yet begin a turn */
    uint64_t closed;
    struct sp_pass passes[SP_TALLY_PASSES]; /* the first ones, kept for recounts */
};

/* Forgets every pass, and reports nothing more until the next commit. */
void sp_tally_restart(struct sp_tally *tally);

void sp_tally_open(struct sp_tally *tally, const struct sp_moment *start, uint8_t flags);
/* The open pass has begun a backward pass. */
void sp_tally_backward(struct sp_tally *tally);
void sp_tally_close(struct sp_tally *tally, uint8_t flags);

/* Closes a pass just like the one before, and opens the next. */
void sp_tally_repeat(struct sp_tally *tally, uint8_t flags, const struct sp_moment *start);

/* Reports the turns so far, and later ones as they come. */
void sp_tally_commit(struct sp_tally *tally);

/* The same after a restart. Returns whether the count changed, which takes a recount. */
bool sp_tally_recommit(struct sp_tally *tally, const char *why);

static inline enum sp_phase sp_tally_main_phase(const struct sp_tally *tally)
{
    return tally->trains ? SP_PHASE_TRAIN : SP_PHASE_LOOP;
}

#endif
