/*
 * A hooked function. Each has several wrappers, because the routes can lead to different code: our
 * exported symbol forwards to the next definition, and the pointer that we hand out from a lookup
 * forwards to what that lookup found.
 */
#ifndef SP_HOOKS_ENTRY_H
#define SP_HOOKS_ENTRY_H

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum sp_route_kind {
    SP_LINKED,
    SP_LOOKED_UP,
    SP_SPARE, /* nothing promises that dlsym and cuGetProcAddress give the same pointer */
    SP_ROUTES
};

struct sp_entry {
    const char *symbol;
    const char *base; /* for cuGetProcAddress; NULL for CUPTI's functions */
    int since;
    bool per_thread;
    void *wrappers[SP_ROUTES]; /* CUPTI's functions have no spare */
    void *_Atomic *targets;    /* by route; NULL until known */
};

struct sp_entry_table {
    const struct sp_entry *entries;
    size_t count;
};

extern SP_HIDDEN const struct sp_entry_table sp_driver_entries, sp_resolver_entries,
    sp_cupti_entries;

/*
 * The function that `caller` would have reached by this name without us, or NULL. For a wrapper
 * that is called before it has a target.
 */
void *sp_entry_resolve(const char *symbol, const void *caller);

#endif
