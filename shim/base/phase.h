/* A phase is a loop with its own step count. */
#ifndef SP_BASE_PHASE_H
#define SP_BASE_PHASE_H

enum sp_phase {
    SP_PHASE_LOOP,  /* any loop that is neither of the others; also an explicit marker's */
    SP_PHASE_TRAIN, /* has a backward pass or an optimizer */
    SP_PHASE_EVAL,  /* forward only, in a process that trains */
    SP_PHASE_COUNT
};

/* In place of a phase, for a window that goes by the clock. */
#define SP_TIMED "timed"

static inline const char *sp_phase_name(enum sp_phase phase)
{
    static const char *const names[SP_PHASE_COUNT] = {"loop", "train", "eval"};
    return names[phase];
}

#endif
