/* One window on its way to disk: its steps, its trace and its figures. For the writer thread. */
#ifndef SP_WINDOW_WINDOW_H
#define SP_WINDOW_WINDOW_H

#include "analysis/summary.h"
#include "base/phase.h"
#include "trace/timeline.h"
#include "window/digest.h"
#include "window/gauges.h"

struct sp_window_step {
    uint64_t number;
    uint64_t start, end;  /* `end` is SP_NEVER while it runs */
    uint64_t shown_start; /* earlier, where the call that opened it began before our hook ran */
    uint64_t launches;    /* by the step counter, once it has ended */
};

struct sp_window {
    uint32_t id;
    enum sp_phase phase;
    uint64_t request; /* of `stepprof capture`, or 0 */
    bool timed;       /* its one step is a stretch of time, and it has no phase */
    SP_VEC(struct sp_window_step) steps; /* never empty; other phases may run between them */
    bool ended;
    bool ended_by_exit, ended_by_cap; /* and so was its last step */
    bool full;                        /* MAX_MB: it takes no more steps or events */
    uint64_t cut_step;                /* the first that lost an event to MAX_MB, or 0 */
    const char *reason;               /* why it is incomplete, or NULL */
    bool reason_was_said;

    uint64_t attached_at; /* when CUPTI was ready for its collection, or 0 */
    uint32_t first_correlation, last_correlation;
    bool lacks_record;             /* one of its calls has had no GPU record */
    uint64_t host_start, host_end; /* of all the calls written */
    size_t steps_written;          /* through the last that has an event */
    SP_VEC(struct sp_event) clipped_ranges;

    struct sp_gauges gauges;
    struct sp_summary summary;
    struct sp_digest digest;
    bool has_timeline;
    struct sp_timeline timeline; /* all zeros until then */
};

/* NULL if memory has run out. */
struct sp_window *sp_window_open(uint32_t id, enum sp_phase phase, uint64_t step, uint64_t ns);
void sp_window_begin_step(struct sp_window *window, uint64_t step, uint64_t ns);
/* Does nothing if no step is running. */
void sp_window_end_step(struct sp_window *window, uint64_t ns);

uint64_t sp_window_start(const struct sp_window *window);
uint64_t sp_window_end(const struct sp_window *window);
/* NULL if the window keeps no step at that time. */
struct sp_window_step *sp_window_step_at(const struct sp_window *window, uint64_t ns);

/* Whether the event went into the trace. If not, it has been counted as lost. */
bool sp_window_add(struct sp_window *window, struct sp_window_step *step,
                   const struct sp_event *event);
/* Keeps a copy in the partial file for now, while the event waits to be sure of its step. */
void sp_window_draft(struct sp_window *window, const struct sp_window_step *step,
                     struct sp_event *event);
/* An NVTX range, which may reach outside the window; `end` is SP_NEVER if it is still open. */
void sp_window_add_range(struct sp_window *window, const struct sp_event *range);

/* Writes the counters, as far as its calls have been written. */
void sp_window_add_counters(struct sp_window *window);

/* Finishes the file and reports it to the ledger and the user. Both free the window. */
void sp_window_close(struct sp_window *window);
void sp_window_discard(struct sp_window *window);

#endif
