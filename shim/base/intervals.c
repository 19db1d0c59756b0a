#include "base/intervals.h"

#include "base/compiler.h"
#include "base/mishap.h"

#include <string.h>

#define BLOCK_CAPACITY 255
/* A program may use a new stream, and so a new set, for each kernel. */
#define FIRST_CAPACITY 3
#define MOST_BLOCKS 512

struct interval {
    uint64_t start, end;
};

struct sp_interval_block {
    size_t count;
    size_t capacity;
    struct interval items[];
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

static struct sp_interval_block *resize(struct sp_interval_block *block, size_t capacity)
{
    block = sp_allocated(realloc(block, sizeof *block + capacity * sizeof block->items[0]));
    if (block)
        block->capacity = capacity;
    return block;
}

static struct sp_interval_block *add_block(struct sp_intervals *set, size_t position)
{
    struct sp_interval_block *block =
        resize(NULL, set->blocks.count ? BLOCK_CAPACITY : FIRST_CAPACITY);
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
    if (block->count == block->capacity && block->capacity < BLOCK_CAPACITY) {
        block = resize(block, block->capacity * 2 + 1);
        if (!block)
            return false;
        set->blocks.items[place.block] = block;
    } else if (block->count == BLOCK_CAPACITY) {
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

static void forget_oldest_gaps(struct sp_intervals *set)
{
    struct sp_interval_block *oldest = set->blocks.items[0];
    set->blocks.items[1]->items[0].start = oldest->items[0].start;
    SP_VEC_REMOVE(&set->blocks, 0, 1);
    free(oldest);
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
        if (set->blocks.count > MOST_BLOCKS)
            forget_oldest_gaps(set);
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
