/*
 * A window's counters: turns the sampler's readings, and allocations, into samples. A sample is
 * given where a value changes, and at both ends. For the writer thread.
 */
#ifndef SP_WINDOW_GAUGES_H
#define SP_WINDOW_GAUGES_H

#include "collect/sampler.h"
#include "trace/event.h"
#include "trace/recording.h"

struct sp_gauge {
    uint16_t device;
    struct sp_reading latest; /* its time is 0 if there is none */
    struct sp_gpu_values shown;
    int64_t allocated;
    uint64_t allocated_ns; /* of the last such sample, or 0 */
};

struct sp_memory_change {
    uint64_t ns;
    int64_t bytes;
    uint16_t device;
};

/* Set the first three; the rest is all zeros at first. */
struct sp_gauges {
    uint64_t start;
    void (*take)(void *taker, const struct sp_sample *sample);
    void *taker;

    uint64_t gpu_end; /* of the window's work so far */
    bool has_cursor;
    uint64_t cursor;
    SP_VEC(struct sp_gauge) devices;
    SP_VEC(struct sp_memory_change) changes; /* they come out of order, so they wait */
};

/* Takes each event that the window has written. */
void sp_gauges_note(struct sp_gauges *gauges, const struct sp_event *event);
/* The window is known to last until then. */
void sp_gauges_advance(struct sp_gauges *gauges, uint64_t until);
/* `end` is that of its steps. The counters go on while the GPU does its work. */
void sp_gauges_finish(struct sp_gauges *gauges, uint64_t end);
void sp_gauges_free(struct sp_gauges *gauges);

#endif
