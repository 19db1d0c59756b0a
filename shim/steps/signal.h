/* What step counters consume (signals, in time order) and what they produce (turns). */
#ifndef SP_STEPS_SIGNAL_H
#define SP_STEPS_SIGNAL_H

#include "base/phase.h"

#include <stdbool.h>
#include <stdint.h>

enum sp_signal_kind {
    SP_SIGNAL_KERNEL,      /* a kernel launch outside stream capture */
    SP_SIGNAL_GRAPH,       /* a graph launch outside stream capture */
    SP_SIGNAL_UPLOAD,      /* a host-to-device copy */
    SP_SIGNAL_SYNC_DEVICE, /* syncs are signalled as they return */
    SP_SIGNAL_SYNC_STREAM,
    SP_SIGNAL_SYNC_EVENT,
    SP_SIGNAL_SYNC_COPY, /* a blocking device-to-host copy */
    SP_SIGNAL_CAPTURED,  /* a stream capture has ended */
    SP_SIGNAL_MARK,      /* an NVTX mark that matches a marker */
    SP_SIGNAL_ENTRY,     /* so does a range that begins, or the host has started the profiler */
    SP_SIGNAL_EXIT,      /* from the latest entry */
    SP_SIGNAL_ENTRY_DUE, /* the host is about to start the profiler */
    SP_SIGNAL_ENTRY_FAILED,
    SP_SIGNAL_SITE, /* its thread's next launch or upload is from another site */
};

/* A point in the process's life. Every field is a running total, so none ever decreases. */
struct sp_moment {
    uint64_t launch;  /* launches before this point */
    uint64_t ns;      /* monotonic clock */
    uint64_t sync_ns; /* time spent in syncs that returned before this point */
};

struct sp_signal {
    struct sp_moment at;
    uint32_t id;     /* KERNEL: a hash of its name. GRAPH: of its handle. SITE: its number */
    uint16_t thread; /* a small index, reused after a thread exits */
    uint8_t kind;    /* enum sp_signal_kind */
    uint8_t traits;  /* KERNEL: bits from steps/kernel_traits.h. CAPTURED: of all it held */
};

static inline bool sp_signal_is_launch(const struct sp_signal *signal)
{
    return signal->kind <= SP_SIGNAL_GRAPH;
}

static inline bool sp_signal_is_sync(const struct sp_signal *signal)
{
    return signal->kind >= SP_SIGNAL_SYNC_DEVICE && signal->kind <= SP_SIGNAL_SYNC_COPY;
}

static inline bool sp_signal_is_mark(const struct sp_signal *signal)
{
    return signal->kind >= SP_SIGNAL_MARK && signal->kind <= SP_SIGNAL_ENTRY_FAILED;
}

/* Under explicit markers, a kernel's or mark's id is topped by the bit of the phase that it
 * matches. */
#define SP_MATCH_SHIFT (32 - SP_PHASE_COUNT)

static inline uint32_t sp_id_with_match(uint32_t id, unsigned phases)
{
    return id % (1U << SP_MATCH_SHIFT) | phases << SP_MATCH_SHIFT;
}

static inline unsigned sp_matched_phases(const struct sp_signal *signal)
{
    return signal->id >> SP_MATCH_SHIFT;
}

/* A turn is one marker hit, or one pass of the detected loop. EVERY and FIRST make steps of them.
 */
struct sp_turn_sink {
    void *context;
    /*
     * Turn `number` (from 1, per phase) began at `at`, and ended the turn before it, whatever its
     * phase. Turns arrive in time order. `at` may lie in the past.
     */
    void (*begin)(void *context, enum sp_phase phase, uint64_t number, const struct sp_moment *at);
    /* Every turn so far, of every phase, is void. The corrected ones follow at once. */
    void (*recount)(void *context, const char *why);
};

/* What a counter expects, so that collection can start in time and records can be released. */
struct sp_outlook {
    /*
     * Per phase, the highest turn that may be running now: the last one reported, or more while a
     * loop is not yet known or a candidate is still being weighed. It may fall again.
     */
    uint64_t reach[SP_PHASE_COUNT];
    /* No turn will begin before this time, short of a recount. 0 while no loop is known. */
    uint64_t settled_ns;
    /* Launches in a usual turn of the running loop or best candidate; 0 if there is none. */
    uint64_t period;
    /* A recount is no longer expected, so watching may stop once the last window is written. */
    bool final;
    /* The reach of evaluation rises with its very first call. */
    bool sees_eval_begin;
};

#endif
