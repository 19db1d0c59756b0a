/*
 * Gives each of CUPTI's records the time that decides its step. An API record is matched with the
 * call that our hook saw on the same thread at the same time, and takes that call's time; a GPU
 * record takes the time of the API record with its correlation id, however late the work ran.
 */
#ifndef SP_WINDOW_LINKER_H
#define SP_WINDOW_LINKER_H

#include "window/pauses.h"
#include "window/progress.h"

#define SP_MOST_DEVICES 64

struct sp_linker {
    struct sp_progress progress;
    struct sp_pauses pauses;
    struct sp_map threads; /* thread id to its work calls, in order, until they are retired */
    struct sp_map origins; /* correlation id to the call that had it */
    size_t calls;
    bool omits_copies;          /* copies and memsets get no GPU record, so none is waited for */
    uint32_t forgotten_through; /* the latest correlation id that has been pruned, or 0 */
    uint64_t gpu_shift[SP_MOST_DEVICES];
};

void sp_linker_init(struct sp_linker *linker);

/* Takes each call that our hooks saw. */
void sp_linker_add_call(struct sp_linker *linker, const struct sp_event *call);

/*
 * Sets `at` and `stack`. The record's call must have been added by now if it ever will be. False
 * for the second of a runtime record and the driver record inside it, so that a launch is shown
 * once.
 */
bool sp_linker_link_api(struct sp_linker *linker, struct sp_event *record);
/* Sets `at`, unless the API record has yet to come. */
void sp_linker_link_gpu(struct sp_linker *linker, struct sp_event *record);

/*
 * A call during which CUPTI was attached gets no API record. Each such call before `before` is
 * given the unlinked GPU record that fits it; true if any was, so that linking is worth repeating.
 */
bool sp_linker_adopt(struct sp_linker *linker, const struct sp_event *records, size_t count,
                     uint64_t before);

/*
 * Moves a GPU record later by the most that its device has seemed to start work before being given
 * it. Viewers drop an arrow that points back in time. Call it as late as possible.
 */
void sp_linker_correct_clock(const struct sp_linker *linker, struct sp_event *record);

/* This linked GPU record is in the trace. */
void sp_linker_mark_recorded(struct sp_linker *linker, const struct sp_event *record);

/*
 * Hands over the calls before `horizon` that have their records, and those before `delivered`,
 * which never will. `linked` says whether an API record stands for the call.
 */
void sp_linker_retire(struct sp_linker *linker, uint64_t horizon, uint64_t delivered,
                      void (*retired)(const struct sp_event *call, bool linked));

/* Visits the work calls that have not been handed over yet. */
void sp_linker_each_call(struct sp_linker *linker, void (*visit)(struct sp_event *call));

/* Forgets the correlation ids of calls before `before`. */
void sp_linker_prune(struct sp_linker *linker, uint64_t before);
/* Whether a GPU record with this id can no longer be linked. */
bool sp_linker_has_forgotten(const struct sp_linker *linker, uint32_t correlation);
/* A collection is over, and the next one's ids may start again. Later calls stay. */
void sp_linker_reset(struct sp_linker *linker, uint64_t closed_ns);

#endif
