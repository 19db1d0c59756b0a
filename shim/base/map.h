/* A hash map from 64-bit keys to fixed-size values. Not thread-safe. */
#ifndef SP_BASE_MAP_H
#define SP_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sp_map {
    size_t value_size;
    size_t count;
    size_t capacity;
    unsigned char *slots;
};

#define SP_MAP_OF(type) ((struct sp_map){.value_size = sizeof(type)})

/* A value's address holds until the next put or filter. UINT64_MAX is not a valid key. */
void *sp_map_get(const struct sp_map *map, uint64_t key);
/* The key's value, zeroed if it is new. NULL if memory has run out. */
void *sp_map_put(struct sp_map *map, uint64_t key);
/* Start with *cursor at 0; NULL after the last value. */
void *sp_map_next(const struct sp_map *map, size_t *cursor);
/* Removes the entries that `keep` refuses. It allocates nothing. */
void sp_map_filter(struct sp_map *map, bool (*keep)(uint64_t key, void *value, void *context),
                   void *context);
/* Leaves the map empty and usable. */
void sp_map_clear(struct sp_map *map);

static inline uint64_t sp_hash_number(uint64_t number)
{
    return (number * UINT64_C(0x9e3779b97f4a7c15)) >> 32;
}

uint64_t sp_hash_text(const char *text);

#endif
