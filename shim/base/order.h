/* Sorting numbers, their median, and searching what is sorted by time. */
#ifndef SP_BASE_ORDER_H
#define SP_BASE_ORDER_H

#include "base/compiler.h"

#include <stddef.h>
#include <stdint.h>

/* For qsort() and bsearch() on an array of uint64_t. */
int sp_by_size(const void *a, const void *b);

void sp_sort_unsigned(uint64_t *values, size_t count);
void sp_sort_signed(int64_t *values, size_t count);

/* The lower of two middle values. It sorts them, and there is at least one. */
uint64_t sp_median_of(uint64_t *values, size_t count);
int64_t sp_median_of_signed(int64_t *values, size_t count);

/* How many of `items` have a uint64_t `member` of at most `limit`. They are sorted by it. */
#define SP_COUNT_UNTIL(items, count, member, limit) \
    sp_count_until((count) ? &(items)->member : NULL, count, sizeof *(items), limit)

SP_INLINE size_t sp_count_until(const uint64_t *first, size_t count, size_t stride, uint64_t limit)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)first + middle * stride) <= limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif
