/* Writes one trace, gzipped as it goes, so that a process that is killed leaves most of it. */
#ifndef SP_TRACE_TIMELINE_H
#define SP_TRACE_TIMELINE_H

#include "base/phase.h"
#include "trace/gauge_events.h"
#include "trace/gzip.h"
#include "trace/slices.h"

#define SP_TRACE_SUFFIX ".pt.trace.json.gz"
#define SP_PARTIAL_SUFFIX SP_TRACE_SUFFIX ".partial"

/* The step and the phase of a file that only holds drafts, until a real window is known. */
#define SP_UNKNOWN_STEP 0
#define SP_UNSETTLED "unsettled"

/* Copies of events whose step is not yet certain, at the end of the partial file. */
struct sp_draft {
    uint32_t number; /* 0 if there is none */
    uint64_t bytes;
    struct sp_slices slices;
};

struct sp_timeline {
    int error;      /* the first errno value; nothing is written after it */
    uint64_t bytes; /* before compression */

    struct sp_gzip gzip;
    struct sp_slices slices;
    sp_throttle_history throttles;
    struct sp_draft draft;
    bool unsynced;
};

/* What is known of a window when its first event is written. */
struct sp_opening {
    enum sp_phase phase;
    uint64_t first_step, start_ns;
    const char *tool;
    bool discrete, timed;
    unsigned omitted; /* see base/collectable.h */
};

/* Creates the partial file in the run's folder. The timeline must not move, and is always freed. */
void sp_timeline_open(struct sp_timeline *timeline, const struct sp_opening *opening);

/* A PUSH or START event is a whole range here, with its `end` set. */
void sp_timeline_event(struct sp_timeline *timeline, const struct sp_event *event, uint64_t step);
void sp_timeline_sample(struct sp_timeline *timeline, const struct sp_sample *sample);
void sp_timeline_step(struct sp_timeline *timeline, struct sp_recorded_step step);
/* Adds it to the draft, unless it is there. The draft goes when more of the trace is written. */
void sp_timeline_draft(struct sp_timeline *timeline, struct sp_event *event, uint64_t step);
/* Makes what was added or drafted so far recoverable from the partial file. */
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
