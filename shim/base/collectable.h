/* What a trace can hold besides kernels and steps. A set of them has a bit for each. */
#ifndef SP_BASE_COLLECTABLE_H
#define SP_BASE_COLLECTABLE_H

#include <stdbool.h>

enum sp_collectable {
#define SP_COLLECTABLE(id, ...) SP_COLLECT_##id,
#include "base/collectables.def"
    SP_COLLECT_COUNT
};

static inline const char *sp_collectable_name(enum sp_collectable what)
{
    static const char *const names[] = {
#define SP_COLLECTABLE(id, name, ...) name,
#include "base/collectables.def"
    };
    return names[what];
}

/* `omitted` is the set of what is left out, so that 0 suits a trace that does not say. */
static inline bool sp_is_omitted(unsigned omitted, enum sp_collectable what)
{
    return omitted & 1U << what;
}

#endif
