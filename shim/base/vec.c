#include "base/vec.h"

#include "base/compiler.h"
#include "base/mishap.h"

#include <stdint.h>
#include <string.h>

/* An array that stays below this is refilled too often to give its pages back. */
#define REUSED_BYTES ((size_t)2 << 20)

bool sp_vec_reserve(void *items_field, size_t *capacity, size_t needed, size_t item_size)
{
    if (needed <= *capacity)
        return true;
    size_t grown = *capacity ? *capacity : 8;
    while (grown < needed)
        grown *= 2;
    /* Copied, not cast: the field is a pointer to some other type. */
    void *items;
    memcpy(&items, items_field, sizeof items);
    bool fits = grown <= SIZE_MAX / item_size;
    items = fits ? sp_pages_grow(items, *capacity * item_size, grown * item_size) : NULL;
    if (!sp_allocated(items))
        return false;
    memcpy(items_field, &items, sizeof items);
    *capacity = grown;
    return true;
}

void sp_vec_remove(void *items, size_t *count, size_t first, size_t how_many, size_t item_size)
{
    if (how_many == 0)
        return;
    char *gap = (char *)items + first * item_size;
    *count -= how_many;
    memmove(gap, gap + how_many * item_size, (*count - first) * item_size);
}

void sp_vec_truncate(void *items, size_t *count, size_t kept, size_t item_size)
{
    size_t from = SP_MAX(kept * item_size, REUSED_BYTES);
    if (*count * item_size > from)
        sp_pages_discard((char *)items + from, *count * item_size - from);
    *count = kept;
}
