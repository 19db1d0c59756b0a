/* The first names that the marker did not match, for the message if it never matches. */
#ifndef SP_WINDOW_SEEN_H
#define SP_WINDOW_SEEN_H

#include "base/text.h"

/* Any thread. It takes a lock only for a name that is new and for which there is room. */
void sp_seen_add(const char *name);
/* The marker has matched, so nothing more need be kept. */
void sp_seen_stop(void);

/* Adds "a, b, c"; false if there are none. */
bool sp_text_seen(struct sp_text *text, bool are_kernels);

#endif
