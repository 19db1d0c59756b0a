/* The capture of the steps after a slow one. Only for the ledger thread. */
#ifndef SP_WINDOW_SLOW_FOLLOW_UP_H
#define SP_WINDOW_SLOW_FOLLOW_UP_H

#include "steps/slowness.h"

/* Returns the id of its request, or 0 if there will be none. */
uint64_t sp_follow_up_begin(const struct sp_slow_step *slow);

/* Ends it if its steps are not coming, since nobody waits for it and CUPTI would stay on. */
void sp_follow_up_attend(uint64_t now);
/* Ends it now, if it is under way. */
void sp_follow_up_withdraw(void);

#endif
