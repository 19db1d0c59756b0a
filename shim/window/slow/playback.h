/* Reads the tapes, and turns their ticks into times. Only for the ledger thread. */
#ifndef SP_WINDOW_SLOW_PLAYBACK_H
#define SP_WINDOW_SLOW_PLAYBACK_H

#include "analysis/passage.h"

/* Reads both clocks, and returns the time. It comes first, and then at least every few seconds. */
uint64_t sp_playback_set_clock(void);
uint64_t sp_playback_time(uint64_t ticks);

/* The calls whose middle lies from `start` to before `end`. The caller frees it. */
struct sp_passage sp_playback(uint64_t start, uint64_t end);

/* False if the lane has none. One that has not returned ends now. */
bool sp_playback_latest(unsigned lane, struct sp_host_call *call, uint64_t *position);

#endif
