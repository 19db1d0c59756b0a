#include "base/vec.h"

#include <string.h>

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
    items = reallocarray(items, grown, item_size);
    if (!items)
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
