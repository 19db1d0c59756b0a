/* A set of disjoint half-open time intervals that may be added in any order. */
#ifndef SP_BASE_INTERVALS_H
#define SP_BASE_INTERVALS_H

#include "base/vec.h"

#include <stdint.h>

/*
 * All zeros is the empty set. Sorted in blocks, so that a late arrival moves little memory. At 2 MB
 * its oldest gaps are forgotten: they count as taken from then on, and `total` stays as it is.
 */
struct sp_intervals {
    SP_VEC(struct sp_interval_block *) blocks;
    uint64_t total; /* the length of the union */
};

bool sp_intervals_overlap(const struct sp_intervals *set, uint64_t start, uint64_t end);
/* Adds the parts of [start, end) that the set lacks. False if memory has run out. */
bool sp_intervals_add(struct sp_intervals *set, uint64_t start, uint64_t end);
void sp_intervals_free(struct sp_intervals *set);

#endif
