/* Whether one set of steps is slower than another. */
#ifndef SP_ANALYSIS_COMPARE_CHANGE_H
#define SP_ANALYSIS_COMPARE_CHANGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The standard deviation of a sample; 0 for fewer than two. */
uint64_t sp_spread_of(const uint64_t *times, size_t count);
/* Of the difference between two steps, one from each sample. */
uint64_t sp_spread_joined(uint64_t a, uint64_t b);

/* A share of the earlier time, or a length of time: one of the two is 0. */
struct sp_allowance {
    uint64_t millionths, ns;
};

/* As in 5%, 0.5%, 2ms, 300us or 1s. */
bool sp_allowance_parse(const char *text, struct sp_allowance *allowance);
bool sp_allowance_is_exceeded(struct sp_allowance allowance, uint64_t before_ns, uint64_t after_ns);

#endif
