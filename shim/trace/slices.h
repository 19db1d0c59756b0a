/* Formats events as Chrome's JSON, in the dialect of PyTorch's Kineto. Each begins with ",\n". */
#ifndef SP_TRACE_SLICES_H
#define SP_TRACE_SLICES_H

#include "trace/event.h"
#include "trace/recording.h"
#include "trace/tracks.h"

struct sp_slices {
    struct sp_text text; /* the owner takes from it, and resets it */
    struct sp_tracks tracks;
    struct sp_map kernel_names; /* interned name to its demangled form, as JSON */
    struct sp_map frames;       /* the stacks that the text has defined */
    uint64_t base_unix_ns;
    bool omits_calls; /* and so the flows that start in them */
};

/* They must not move afterwards. All zeros can be freed too. */
void sp_slices_init(struct sp_slices *slices, uint32_t pid, uint64_t base_unix_ns);
void sp_slices_free(struct sp_slices *slices);

/* A PUSH or START event is a whole range here, with its `end` set. */
void sp_slices_event(struct sp_slices *slices, const struct sp_event *event, uint64_t step);
void sp_slices_step(struct sp_slices *slices, struct sp_recorded_step step);

#endif
