/* A small lossy set of kernel ids or of grams: it may hold a member that was never added. */
#ifndef SP_STEPS_AUTO_KERNEL_SET_H
#define SP_STEPS_AUTO_KERNEL_SET_H

#include <stdbool.h>
#include <stdint.h>

enum {
    SP_KERNEL_SET_LOG_BITS = 12,
    SP_KERNEL_SET_WORDS = (1 << SP_KERNEL_SET_LOG_BITS) / 64
};

struct sp_kernel_set {
    uint64_t words[SP_KERNEL_SET_WORDS];
};

/* Fibonacci hashing: the top `bits` bits of the product are well mixed. */
static inline uint32_t sp_spread(uint32_t key, unsigned bits)
{
    return (key * 0x9e3779b1U) >> (32 - bits);
}

/* A gram stands for three successive launches of one thread. It is never 0. */
static inline uint32_t sp_gram(uint32_t first, uint32_t second, uint32_t third)
{
    return ((first * 0x85ebca6bU + second) * 0xc2b2ae35U + third) * 2 + 1;
}

static inline bool sp_kernel_set_has(const struct sp_kernel_set *set, uint32_t id)
{
    uint32_t bit = sp_spread(id, SP_KERNEL_SET_LOG_BITS);
    return set->words[bit / 64] >> (bit % 64) & 1;
}

/* Returns whether it is new. */
static inline bool sp_kernel_set_add(struct sp_kernel_set *set, uint32_t id)
{
    uint32_t bit = sp_spread(id, SP_KERNEL_SET_LOG_BITS);
    bool is_new = !sp_kernel_set_has(set, id);
    set->words[bit / 64] |= 1ULL << (bit % 64);
    return is_new;
}

/* Whether a third or more of `part` is also in `whole`. */
static inline bool sp_kernel_set_draws_on(const struct sp_kernel_set *part,
                                          const struct sp_kernel_set *whole)
{
    int size = 0;
    int shared = 0;
    for (int i = 0; i < SP_KERNEL_SET_WORDS; i++) {
        size += __builtin_popcountll(part->words[i]);
        shared += __builtin_popcountll(part->words[i] & whole->words[i]);
    }
    return 3 * shared >= size;
}

#endif
