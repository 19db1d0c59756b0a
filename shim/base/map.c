#include "base/map.h"

#include "base/mishap.h"
#include "base/pages.h"

#include <stdlib.h>
#include <string.h>

struct slot {
    uint64_t tag; /* key + 1, so that zeroed memory is empty */
    unsigned char value[];
};

static size_t slot_size(const struct sp_map *map)
{
    return sizeof(struct slot) + (map->value_size + 7) / 8 * 8;
}

static struct slot *slot_at(const struct sp_map *map, size_t index)
{
    return (struct slot *)(map->slots + index * slot_size(map));
}

/* The slot that holds `tag`, or the empty one where it belongs. */
static struct slot *probe(const struct sp_map *map, uint64_t tag)
{
    for (size_t index = sp_hash_number(tag);; index++) {
        struct slot *slot = slot_at(map, index & (map->capacity - 1));
        if (slot->tag == tag || slot->tag == 0)
            return slot;
    }
}

static bool rebuild(struct sp_map *map, size_t capacity)
{
    struct sp_map fresh = {map->value_size, 0, capacity, calloc(capacity, slot_size(map))};
    if (!sp_allocated(fresh.slots))
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        struct slot *slot = slot_at(map, i);
        if (slot->tag != 0) {
            memcpy(probe(&fresh, slot->tag), slot, slot_size(map));
            fresh.count++;
        }
    }
    sp_pages_free(map->slots, map->capacity * slot_size(map));
    *map = fresh;
    return true;
}

void *sp_map_get(const struct sp_map *map, uint64_t key)
{
    if (map->count == 0)
        return NULL;
    struct slot *slot = probe(map, key + 1);
    return slot->tag ? slot->value : NULL;
}

void *sp_map_put(struct sp_map *map, uint64_t key)
{
    bool crowded = (map->count + 1) * 4 > map->capacity * 3;
    if (crowded && !rebuild(map, map->capacity ? map->capacity * 2 : 16))
        return sp_map_get(map, key);
    struct slot *slot = probe(map, key + 1);
    if (slot->tag == 0) {
        slot->tag = key + 1;
        map->count++;
    }
    return slot->value;
}

void *sp_map_next(const struct sp_map *map, size_t *cursor)
{
    while (*cursor < map->capacity) {
        struct slot *slot = slot_at(map, (*cursor)++);
        if (slot->tag != 0)
            return slot->value;
    }
    return NULL;
}

/* Later members of the run move up into the hole, unless that lies before their own place. */
static void remove_at(struct sp_map *map, size_t hole)
{
    size_t mask = map->capacity - 1;
    for (size_t at = (hole + 1) & mask; slot_at(map, at)->tag != 0; at = (at + 1) & mask) {
        size_t strayed = (at - sp_hash_number(slot_at(map, at)->tag)) & mask;
        if (strayed >= ((at - hole) & mask)) {
            memcpy(slot_at(map, hole), slot_at(map, at), slot_size(map));
            hole = at;
        }
    }
    memset(slot_at(map, hole), 0, slot_size(map));
    map->count--;
}

void sp_map_filter(struct sp_map *map, bool (*keep)(uint64_t key, void *value, void *context),
                   void *context)
{
    if (map->count == 0)
        return;
    /* From an empty slot, so that no member moves into the part already seen. */
    size_t first = 0;
    while (slot_at(map, first)->tag != 0)
        first++;
    for (size_t i = 1; i < map->capacity; i++) {
        size_t index = (first + i) & (map->capacity - 1);
        struct slot *slot = slot_at(map, index);
        while (slot->tag != 0 && !keep(slot->tag - 1, slot->value, context))
            remove_at(map, index);
    }
}

void sp_map_clear(struct sp_map *map)
{
    sp_pages_free(map->slots, map->capacity * slot_size(map));
    *map = (struct sp_map){.value_size = map->value_size};
}

uint64_t sp_hash_text(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}
