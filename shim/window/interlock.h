/* What the control thread and the host's threads share. Only control*.c use it. */
#ifndef SP_WINDOW_INTERLOCK_H
#define SP_WINDOW_INTERLOCK_H

#include "base/thread.h"
#include "window/control.h"

/* Flushes cost the host a little, so they are rare until the kept steps are over. */
#define SP_OPEN_POLL (200 * SP_MS)
/* For GPU work in flight, when the host wants CUPTI; and for another thread's capture to end. */
#define SP_SHORT_WAIT (500 * SP_MS)

struct sp_interlock {
    struct sp_bell wake;    /* for the control thread */
    struct sp_bell changed; /* for threads that wait on it */

    /* Counts of collections: asked for, past their attach, no longer waited for, and over. */
    _Atomic uint64_t begun, ready, given_up, ended;
    _Atomic uint64_t given_up_at; /* when a call last went ahead without CUPTI */
    _Atomic uint64_t idle_since;
    _Atomic uint64_t in_cupti_since; /* 0 while we are not inside CUPTI or a tool */
    _Atomic uint64_t patience;       /* with CUPTI, and with a silent GPU */
    atomic_bool has_work, tracing, ever_traced, finishing;
    atomic_bool exiting; /* so an open capture may never end */

    /*
     * A switch of CUPTI excludes captures and the host's CUPTI calls. Each side raises its own flag
     * and then reads the other's, so at least one of them sees the other.
     */
    atomic_bool switching;
    _Atomic int captures, host_calls;
};

extern SP_HIDDEN struct sp_interlock sp_interlock;

/* Takes the switch, without waiting. */
bool sp_interlock_claim(bool despite_captures);
void sp_interlock_release(void);

/* Whether a call into CUPTI or a tool has outlasted our patience. */
bool sp_interlock_has_hung(void);
/* Tries `done` at each change. False after `timeout`, or once a call has hung. */
bool sp_interlock_await(bool (*done)(void), uint64_t timeout);

#endif
