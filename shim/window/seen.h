/* The first names that a marker did not match, for the message if it never matches. */
#ifndef SP_WINDOW_SEEN_H
#define SP_WINDOW_SEEN_H

#include "base/compiler.h"
#include "base/text.h"

#include <stdatomic.h>

enum sp_seen_kind {
    SP_SEEN_KERNELS,
    SP_SEEN_RANGES,
    SP_SEEN_RAY_CALLS,
    SP_SEEN_KINDS
};

/* Any thread. It takes a lock only for a name that is new and for which there is room. */
void sp_seen_add(enum sp_seen_kind kind, const char *name);
/* Whether adding that name would change anything. Never takes a lock. */
bool sp_seen_wants(enum sp_seen_kind kind, const char *name);
/* The marker has matched, so nothing more need be kept. */
void sp_seen_stop(enum sp_seen_kind kind);

extern SP_HIDDEN atomic_bool sp_seen_closed[SP_SEEN_KINDS];

/* It is stopped or full. */
SP_INLINE bool sp_seen_is_closed(enum sp_seen_kind kind)
{
    return atomic_load_explicit(&sp_seen_closed[kind], memory_order_relaxed);
}

/* Adds "a, b, c"; false if there are none. */
bool sp_text_seen(struct sp_text *text, enum sp_seen_kind kind);

#endif
