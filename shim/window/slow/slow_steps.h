/* Looks into a slow step: its ledger line and message, its evidence, and the capture after it. */
#ifndef SP_WINDOW_SLOW_SLOW_STEPS_H
#define SP_WINDOW_SLOW_SLOW_STEPS_H

#include <stdbool.h>

void sp_slow_steps_attend(bool is_last_time);

#endif
