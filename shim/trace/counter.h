/* What is sampled on a GPU while a window is open. */
#ifndef SP_TRACE_COUNTER_H
#define SP_TRACE_COUNTER_H

enum sp_counter_id {
#define SP_COUNTER(id, track) SP_COUNTER_##id,
#include "trace/counters.def"
    SP_COUNTER_COUNT
};

/* Bits of SP_COUNTER_THROTTLE. */
enum sp_throttle {
#define SP_THROTTLE(id, bit, words) SP_THROTTLE_##id = (bit),
#include "trace/throttles.def"
};

static inline const char *sp_counter_track(enum sp_counter_id counter)
{
    static const char *const tracks[] = {
#define SP_COUNTER(id, track) track,
#include "trace/counters.def"
    };
    return tracks[counter];
}

#endif
