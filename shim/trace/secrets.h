/* Keeps what looks like a secret out of the recorded command. */
#ifndef SP_TRACE_SECRETS_H
#define SP_TRACE_SECRETS_H

#include "base/text.h"

#define SP_MASK "***"

/*
 * Adds the arguments, parted by spaces, each secret as SP_MASK, safe for a terminal and cut to
 * about `limit` bytes. They end at `count` or at a NULL.
 */
void sp_secrets_add_command(struct sp_text *text, int count, char *const *arguments, size_t limit);

#endif
