/* Under WATCH, the ledger's `gpu` lines: utilisation and memory, outside windows too. */
#ifndef SP_WINDOW_VITALS_H
#define SP_WINDOW_VITALS_H

#include "window/state.h"

static inline bool sp_vitals_are_wanted(void)
{
    return sp_config.watch && sp_collects(&sp_config, SP_COLLECT_GPU);
}

/* For the ledger's thread, several times a second. It never waits for NVML. */
void sp_vitals_attend(void);

#endif
