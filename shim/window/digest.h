/*
 * A bounded copy of a window's events, for its analysis. Past the bound it keeps the whole steps
 * that fit, from the first. For the writer thread.
 */
#ifndef SP_WINDOW_DIGEST_H
#define SP_WINDOW_DIGEST_H

#include "trace/event.h"
#include "trace/recording.h"

/* All zeros is empty. Steps are given by their place in the window, from 0. */
struct sp_digest {
    struct sp_recording recording;
    SP_VEC(uint16_t) steps; /* of each span */
    struct sp_map names;    /* by address, of those that last */
    struct sp_map frames;   /* by stack number */
    size_t steps_refused;   /* counted back from the most that it can hold */
    size_t table_bytes;
    bool failed; /* memory ran out */
};

/* A PUSH or START event is a whole range here. */
void sp_digest_event(struct sp_digest *digest, size_t step, const struct sp_event *event);
void sp_digest_sample(struct sp_digest *digest, size_t step, const struct sp_sample *sample);
/* After the last event, each in turn. */
void sp_digest_step(struct sp_digest *digest, size_t step, struct sp_recorded_step times);
/* NULL if memory ran out or not even one step fitted. It lasts as long as the digest. */
struct sp_recording *sp_digest_finish(struct sp_digest *digest);
void sp_digest_free(struct sp_digest *digest);

#endif
