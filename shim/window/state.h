/* The one word that every hook reads, and the settings of this process. */
#ifndef SP_WINDOW_STATE_H
#define SP_WINDOW_STATE_H

#include "settings/settings.h"

#include <stdatomic.h>

/* 0 is off for good: hooks only forward. */
enum sp_state_bit {
    SP_ON = 1 << 0,
    SP_JOURNAL_ALL = 1 << 1,   /* the marker needs every launch, not only a count */
    SP_MATCH_KERNELS = 1 << 2, /* the marker needs the launches of some kernels */
    SP_UNSTARTED = 1 << 3,     /* no CUDA or marker call yet: no thread, file or message */
    SP_FIRST_LAUNCH = 1 << 4,  /* the first launch is still to come */
    SP_NOTE_NEXT = 1 << 5,     /* the next launch or upload may start a step */
    SP_CAPTURING = 1 << 6,     /* a stream capture is open */
    SP_RECORDING = 1 << 7,     /* collection is on, so calls become events */
    SP_SITES_WANTED = 1 << 8,  /* with SP_JOURNAL_ALL: it needs their Python sites too */
    SP_GATING = 1 << 9,        /* an outside tool is on, or a window is near */
    SP_TAPING = 1 << 10,       /* SLOW is set, so every call goes on its thread's tape */
};

/* With any of these set, a launch leaves the idle path. */
#define SP_ATTENTION \
    (SP_UNSTARTED | SP_FIRST_LAUNCH | SP_NOTE_NEXT | SP_CAPTURING | SP_RECORDING | SP_GATING)

extern SP_HIDDEN _Atomic unsigned sp_state_word;
/* Read-only once sp_lifecycle_configure() has returned. */
extern SP_HIDDEN struct sp_settings sp_config;

/* Acquire: a bit vouches for what was set up before it changed, and Arm would read that early. */
SP_INLINE unsigned sp_state(void)
{
    return atomic_load_explicit(&sp_state_word, memory_order_acquire);
}

/* Does nothing once the state is off. */
void sp_state_set(unsigned bits);
void sp_state_clear(unsigned bits);

#endif
