/* The first names that a marker did not match, for the message if it never matches. */
#ifndef SP_WINDOW_SEEN_H
#define SP_WINDOW_SEEN_H

#include "base/text.h"

enum sp_seen_kind {
    SP_SEEN_KERNELS,
    SP_SEEN_RANGES,
    SP_SEEN_RAY_CALLS,
    SP_SEEN_KINDS
};

/* Any thread. It takes a lock only for a name that is new and for which there is room. */
void sp_seen_add(enum sp_seen_kind kind, const char *name);
/* The marker has matched, so nothing more need be kept. */
void sp_seen_stop(enum sp_seen_kind kind);

/* Adds "a, b, c"; false if there are none. */
bool sp_text_seen(struct sp_text *text, enum sp_seen_kind kind);

#endif
