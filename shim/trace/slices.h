/* Formats events as Chrome's JSON, in the dialect of PyTorch's Kineto. Each begins with ",\n". */
#ifndef SP_TRACE_SLICES_H
#define SP_TRACE_SLICES_H

#include "trace/event.h"
#include "trace/tracks.h"

struct sp_slices {
    struct sp_text text; /* the owner takes from it, and resets it */
    struct sp_tracks tracks;
    struct sp_map kernel_names; /* interned name to its demangled form, as JSON */
    uint64_t base_unix_ns;
};

/* They must not move afterwards. All zeros can be freed too. */
void sp_slices_init(struct sp_slices *slices, uint32_t pid, uint64_t base_unix_ns);
void sp_slices_free(struct sp_slices *slices);

/* A PUSH or START event is a whole range here, with its `end` set. */
void sp_slices_event(struct sp_slices *slices, const struct sp_event *event, uint64_t step);
void sp_slices_step(struct sp_slices *slices, uint64_t step, uint64_t start, uint64_t end);

#endif
