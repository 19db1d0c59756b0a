#include "base/intervals.h"

#include "base/compiler.h"

#include <string.h>

#define BLOCK_CAPACITY 255

struct interval {
    uint64_t start, end;
};

struct sp_interval_block {
    size_t count;
    struct interval items[BLOCK_CAPACITY];
};

struct place {
    size_t block, index;
};

/* The first interval that ends after `time`; past the end of the last block if there is none. */
static struct place locate(const struct sp_intervals *set, uint64_t time)
{
    size_t low = 0;
    for (size_t high = set->blocks.count - 1; low < high;) {
        size_t middle = (low + high) / 2;
        const struct sp_interval_block *block = set->blocks.items[middle];
        if (block->items[block->count - 1].end > time)
            high = middle;
        else
            low = middle + 1;
    }
    const struct sp_interval_block *block = set->blocks.items[low];
    size_t index = 0;
    for (size_t high = block->count; index < high;) {
        size_t middle = (index + high) / 2;
        if (block->items[middle].end > time)
            high = middle;
        else
            index = middle + 1;
    }
    return (struct place){low, index};
}

static const struct interval *interval_at(const struct sp_intervals *set, struct place place)
{
    const struct sp_interval_block *block = set->blocks.items[place.block];
    return place.index < block->count ? &block->items[place.index] : NULL;
}

static struct sp_interval_block *add_block(struct sp_intervals *set, size_t position)
{
    struct sp_interval_block *block = malloc(sizeof *block);
    if (!block || !SP_VEC_PUSH(&set->blocks, block)) {
        free(block);
        return NULL;
    }
    for (size_t i = set->blocks.count - 1; i > position; i--)
        set->blocks.items[i] = set->blocks.items[i - 1];
    set->blocks.items[position] = block;
    block->count = 0;
    return block;
}

static bool insert(struct sp_intervals *set, struct place place, struct interval interval)
{
    struct sp_interval_block *block = set->blocks.items[place.block];
    if (block->count == BLOCK_CAPACITY) {
        struct sp_interval_block *upper = add_block(set, place.block + 1);
        if (!upper)
            return false;
        /* Appending, the usual case, leaves the block full; anything else halves it. */
        size_t kept = place.index == BLOCK_CAPACITY ? BLOCK_CAPACITY : BLOCK_CAPACITY / 2;
        upper->count = BLOCK_CAPACITY - kept;
        memcpy(upper->items, block->items + kept, upper->count * sizeof interval);
        block->count = kept;
        if (place.index >= kept) {
            block = upper;
            place.index -= kept;
        }
    }
    memmove(block->items + place.index + 1, block->items + place.index,
            (block->count - place.index) * sizeof interval);
    block->items[place.index] = interval;
    block->count++;
    set->total += interval.end - interval.start;
    return true;
}

bool sp_intervals_overlap(const struct sp_intervals *set, uint64_t start, uint64_t end)
{
    const struct interval *next = set->blocks.count ? interval_at(set, locate(set, start)) : NULL;
    return next && next->start < end;
}

bool sp_intervals_add(struct sp_intervals *set, uint64_t start, uint64_t end)
{
    if (set->blocks.count == 0 && !add_block(set, 0))
        return false;
    while (start < end) {
        struct place place = locate(set, start);
        const struct interval *next = interval_at(set, place);
        if (next && next->start <= start) {
            start = next->end;
            continue;
        }
        struct interval gap = {start, next ? SP_MIN(next->start, end) : end};
        if (!insert(set, place, gap))
            return false;
        start = gap.end;
    }
    return true;
}

void sp_intervals_free(struct sp_intervals *set)
{
    SP_VEC_EACH (block, &set->blocks)
        free(*block);
    SP_VEC_FREE(&set->blocks);
    set->total = 0;
}
