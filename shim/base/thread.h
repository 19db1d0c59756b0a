/* Our own threads, and the one way in which any thread waits for another. */
#ifndef SP_BASE_THREAD_H
#define SP_BASE_THREAD_H

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Set on our threads, and on a host thread inside a hook: its CUDA calls are not the host's. */
extern SP_HIDDEN SP_TLS bool sp_thread_inside;
extern SP_HIDDEN SP_TLS bool sp_thread_is_ours;

#define SP_THREAD_PREFIX "stepprof-"

/* At load, before the host has pinned its threads. */
void sp_thread_prepare(void);

/*
 * Starts a detached thread, whose name begins with SP_THREAD_PREFIX. No host signal handler runs on
 * it, and it takes over neither a real-time priority nor a pin to one CPU, with which it would
 * compete with the caller. Returns 0 or an errno value.
 */
int sp_thread_start(const char *name, void (*run)(void));

/* The kernel's id for the calling thread. One system call per thread. */
uint32_t sp_thread_id(void);

bool sp_thread_has_stack(size_t bytes);

/*
 * Take a ticket, test the condition, then wait with the ticket: a ring in between is not missed.
 * Unlike a condition variable, a bell is async-signal-safe and is no cancellation point.
 */
struct sp_bell {
    _Atomic uint32_t rings;
};

uint32_t sp_bell_ticket(struct sp_bell *bell);
void sp_bell_ring(struct sp_bell *bell);
/* May return early. `deadline` is an sp_now() time or SP_NEVER; false once it has passed. */
bool sp_bell_wait(struct sp_bell *bell, uint32_t ticket, uint64_t deadline);

void sp_sleep(uint64_t ns);

#endif
