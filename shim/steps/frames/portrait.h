/* What a usual training step looks like, for the user. */
#ifndef SP_STEPS_FRAMES_PORTRAIT_H
#define SP_STEPS_FRAMES_PORTRAIT_H

#include "base/text.h"
#include "steps/signal.h"

struct sp_step_shape {
    uint64_t launches, ns;
    uint32_t passes, optimizers;
    const char *ending; /* the name of its last update; NULL if it had none */
    bool replayed;      /* its update was in a graph */
};

struct sp_portrait {
    uint64_t count;
    struct sp_step_shape latest[3];
    struct sp_step_shape usual; /* their median, since one may have logged or stalled */
    uint32_t fewest_optimizers, most_optimizers;
    bool has_replayed;
};

/* Takes a step that is over. Its `launches` and `ns` come from the two moments. */
void sp_portrait_add(struct sp_portrait *portrait, const struct sp_step_shape *step,
                     const struct sp_moment *start, const struct sp_moment *end);
void sp_portrait_describe(const struct sp_portrait *portrait, struct sp_text *text);

#endif
