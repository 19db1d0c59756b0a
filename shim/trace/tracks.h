/*
 * The rows of a timeline. Each is named and ordered when first used, by metadata events added to
 * `out`. Viewers reject slices that partly overlap on one row, so such a slice gets a spare row.
 */
#ifndef SP_TRACE_TRACKS_H
#define SP_TRACE_TRACKS_H

#include "base/map.h"
#include "base/text.h"

struct sp_row {
    uint32_t pid, tid;
};

struct sp_tracks {
    struct sp_text *out;
    uint32_t pid;
    uint32_t spare_rows;
    struct sp_map tracks;
};

void sp_tracks_init(struct sp_tracks *tracks, struct sp_text *out, uint32_t pid);
void sp_tracks_free(struct sp_tracks *tracks);

struct sp_row sp_row_of_steps(struct sp_tracks *tracks);
/* For slices that nest. `domain` is an interned NVTX domain, or NULL for the thread's own row. */
struct sp_row sp_row_of_thread(struct sp_tracks *tracks, uint32_t thread, const char *domain);
/* For NVTX ranges that need not nest. */
struct sp_row sp_row_of_span(struct sp_tracks *tracks, uint64_t start, uint64_t end);
/* For counters, which belong to the GPU and to none of its rows. */
struct sp_row sp_row_of_device(struct sp_tracks *tracks, uint32_t device);
struct sp_row sp_row_of_memory(struct sp_tracks *tracks, uint32_t device);
struct sp_row sp_row_of_stream(struct sp_tracks *tracks, uint32_t device, uint32_t stream,
                               uint64_t start, uint64_t end);

#endif
