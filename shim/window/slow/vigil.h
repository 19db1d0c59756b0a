/* The ledger thread's part in SLOW. Without that setting, these do nothing. */
#ifndef SP_WINDOW_SLOW_VIGIL_H
#define SP_WINDOW_SLOW_VIGIL_H

#include <stdbool.h>

/* Before the first call is taped, on any thread. False if memory has run out. */
bool sp_vigil_start(void);

/* On each tick, and once more when the last step has ended. */
void sp_vigil_attend(bool is_last_time);

#endif
