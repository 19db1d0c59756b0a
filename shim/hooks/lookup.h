/* Decides what a lookup of a hooked function returns: our wrapper, or what the host would have got.
 */
#ifndef SP_HOOKS_LOOKUP_H
#define SP_HOOKS_LOOKUP_H

#include "base/loader.h"
#include "hooks/entry.h"

/* For dlsym.S: the function that is to answer this call. It may be reached before anything else. */
sp_dlsym_function sp_dlsym_choose(void *handle, const char *name);

/* `found` is what the lookup gave `caller`. Returns what to give it instead. */
void *sp_lookup_wrap(const struct sp_entry *entry, void *found, const void *caller);

/* Whether the code at `address` is CUPTI's, whose calls are never the host's. */
bool sp_lookup_is_cupti(const void *address);

#endif
