/*
 * Finalises CUPTI from the one place that NVIDIA calls safe: its own callback, as a CUDA call
 * returns. A host sync is chosen, because finalising synchronises the device too.
 */
#ifndef SP_COLLECT_CUPTI_DETACH_H
#define SP_COLLECT_CUPTI_DETACH_H

#include <stdbool.h>

/* Both run on the host thread that syncs. `release` follows each `claim` that returned true. */
struct sp_detach_guard {
    bool (*claim)(void);
    void (*release)(void);
};

/* On the control thread, holding the guard. NULL, or why CUPTI has to stay. */
const char *sp_cupti_detach_at_next_sync(const struct sp_detach_guard *guard);
/* Likewise. Does nothing if no detach is pending. */
void sp_cupti_detach_cancel(void);
bool sp_cupti_detach_is_pending(void);

#endif
