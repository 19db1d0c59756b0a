/* What our code must leave as it found it when it runs on one of the host's threads. */
#ifndef SP_BASE_GUEST_H
#define SP_BASE_GUEST_H

#include <stdint.h>

struct sp_float_state {
    uint64_t control, status;
};

struct sp_guest {
    int saved_errno;
    int cancel_state;
    struct sp_float_state floats;
};

/*
 * Between these the thread cannot be cancelled, which could leave a lock held, and our arithmetic
 * neither springs the host's traps nor raises its flags. They nest, and are async-signal-safe.
 */
struct sp_guest sp_guest_enter(void);
void sp_guest_leave(const struct sp_guest *guest);

#endif
