/* Writes one trace: Chrome's JSON, in the dialect of PyTorch's Kineto, gzipped as it goes. */
#ifndef SP_TRACE_TIMELINE_H
#define SP_TRACE_TIMELINE_H

#include "trace/event.h"
#include "trace/gzip.h"
#include "trace/tracks.h"

#define SP_TRACE_SUFFIX ".pt.trace.json.gz"

struct sp_timeline {
    int error;      /* the first errno value; nothing is written after it */
    uint64_t bytes; /* before compression */

    struct sp_gzip gzip;
    struct sp_text pending;
    struct sp_tracks tracks;
    struct sp_map kernel_names; /* interned name to its demangled form, as JSON */
    uint64_t base_unix_ns;
    bool unsynced;
};

/* Creates STEM.pt.trace.json.gz.partial. The timeline must not move, and is always freed. */
void sp_timeline_open(struct sp_timeline *timeline, const char *stem, uint64_t start_ns);

/* A PUSH or START event is a whole range here, with its `end` set. */
void sp_timeline_event(struct sp_timeline *timeline, const struct sp_event *event, uint64_t step);
void sp_timeline_step(struct sp_timeline *timeline, uint64_t step, uint64_t start, uint64_t end);
/* Makes what was added so far recoverable from the partial file. */
void sp_timeline_sync(struct sp_timeline *timeline);

/*
 * Ends the file with `members` (see trace/json.h) in its "stepprof" object, and renames it into
 * `folder`. Returns its path, or NULL with `error` set and the partial file left in place.
 */
const char *sp_timeline_finish(struct sp_timeline *timeline, const char *members,
                               const char *folder);
/* Removes the partial file. */
void sp_timeline_discard(struct sp_timeline *timeline);
void sp_timeline_free(struct sp_timeline *timeline);

#endif
