/* A growable array. All zeros is an empty one. */
#ifndef SP_BASE_VEC_H
#define SP_BASE_VEC_H

#include "base/pages.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define SP_VEC(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* Appends `item`; false, with the array unchanged, if memory has run out. */
#define SP_VEC_PUSH(vec, item)                                                           \
    (sp_vec_reserve(&(vec)->items, &(vec)->capacity, (vec)->count + 1, SP_VEC_ITEM(vec)) \
         ? ((vec)->items[(vec)->count++] = (item), true)                                 \
         : false)

#define SP_VEC_REMOVE(vec, first, how_many) \
    sp_vec_remove((vec)->items, &(vec)->count, first, how_many, SP_VEC_ITEM(vec))

#define SP_VEC_FREE(vec)                                                                   \
    (sp_pages_free((vec)->items, (vec)->capacity * SP_VEC_ITEM(vec)), (vec)->items = NULL, \
     (vec)->count = (vec)->capacity = 0)

/* Shortens it to `kept` items. A long array that shrinks by much gives that memory back. */
#define SP_VEC_TRUNCATE(vec, kept) \
    sp_vec_truncate((vec)->items, &(vec)->count, kept, SP_VEC_ITEM(vec))

/* `item` points at each element in turn. */
#define SP_VEC_EACH(item, vec)                           \
    for (__typeof__(*(vec)->items) *item = (vec)->items; \
         (vec)->count && (item) < (vec)->items + (vec)->count; (item)++)

#define SP_VEC_ITEM(vec) sizeof(__typeof__(*(vec)->items))

bool sp_vec_reserve(void *items_field, size_t *capacity, size_t needed, size_t item_size);
void sp_vec_remove(void *items, size_t *count, size_t first, size_t how_many, size_t item_size);
void sp_vec_truncate(void *items, size_t *count, size_t kept, size_t item_size);

#endif
