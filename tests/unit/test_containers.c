#include "base/compiler.h"
#include "base/intern.h"
#include "base/intervals.h"
#include "base/map.h"
#include "unit.h"

#include <string.h>

#define TIME_SPAN 200000

START_TEST(intervals_agree_with_a_bitmap)
{
    static bool covered[TIME_SPAN + 64];
    unsigned seed = (unsigned)_i;
    struct sp_intervals set = {0};
    uint64_t total = 0;
    memset(covered, 0, sizeof covered);
    for (unsigned i = 0; i < 8000; i++) {
        /* In order for even seeds, as GPU records mostly are. */
        uint64_t start = _i % 2 ? (unsigned)rand_r(&seed) % TIME_SPAN : i * 25;
        uint64_t end = start + 1 + (unsigned)rand_r(&seed) % 40;
        bool overlaps = false;
        for (uint64_t at = start; at < end; at++) {
            overlaps = overlaps || covered[at];
            total += !covered[at];
            covered[at] = true;
        }
        ck_assert_int_eq(sp_intervals_overlap(&set, start, end), overlaps);
        ck_assert(sp_intervals_add(&set, start, end));
        ck_assert_uint_eq(set.total, total);
    }
    ck_assert_uint_gt(set.blocks.count, 10);
    sp_intervals_free(&set);
}

START_TEST(endless_intervals_keep_their_total_in_bounded_memory)
{
    const uint64_t count = 1000000;
    struct sp_intervals set = {0};
    for (uint64_t i = 0; i < count; i++)
        sp_intervals_add(&set, i * 10, i * 10 + 4);
    ck_assert_uint_eq(set.total, count * 4);
    ck_assert_uint_le(set.blocks.count, 512);
    ck_assert(sp_intervals_overlap(&set, 0, 1));
    uint64_t recent_gap = (count - 100000) * 10 + 4;
    ck_assert(!sp_intervals_overlap(&set, recent_gap, recent_gap + 6));
    sp_intervals_free(&set);
}

static bool is_odd(uint64_t key, void *value, void *context)
{
    (void)value, (void)context;
    return key % 2 == 1;
}

START_TEST(a_map_keeps_its_values_through_growth_and_filtering)
{
    struct sp_map map = SP_MAP_OF(uint32_t);
    ck_assert_ptr_null(sp_map_get(&map, 0));
    for (uint32_t key = 0; key < 1000; key++)
        *(uint32_t *)sp_map_put(&map, key) += key + 1;
    ck_assert_uint_eq(*(uint32_t *)sp_map_get(&map, 0), 1);
    sp_map_filter(&map, is_odd, NULL);
    ck_assert_uint_eq(map.count, 500);
    for (uint32_t key = 0; key < 1000; key++) {
        const uint32_t *value = sp_map_get(&map, key);
        ck_assert_uint_eq(value ? *value : 0, key % 2 ? key + 1 : 0);
    }
    sp_map_clear(&map);
}

/* Random keys in a nearly full table, so that runs of them form and wrap around its end. */
START_TEST(filtering_loses_no_key_that_had_collided)
{
    for (unsigned seed = 0; seed < 500; seed++) {
        struct sp_map map = SP_MAP_OF(uint64_t);
        uint64_t keys[47];
        unsigned state = seed;
        for (size_t i = 0; i < SP_COUNT(keys); i++) {
            keys[i] = (uint64_t)rand_r(&state);
            *(uint64_t *)sp_map_put(&map, keys[i]) = keys[i];
        }
        sp_map_filter(&map, is_odd, NULL);
        for (size_t i = 0; i < SP_COUNT(keys); i++) {
            const uint64_t *value = sp_map_get(&map, keys[i]);
            ck_assert(keys[i] % 2 ? value && *value == keys[i] : !value);
        }
        sp_map_clear(&map);
    }
}

START_TEST(a_large_array_keeps_its_items_as_it_grows_and_shrinks)
{
    SP_VEC(uint32_t) numbers = {0};
    for (uint32_t i = 0; i < 3000000; i++)
        (void)SP_VEC_PUSH(&numbers, i);
    SP_VEC_TRUNCATE(&numbers, 1000001);
    size_t right = 0;
    SP_VEC_EACH (number, &numbers)
        right += *number == (size_t)(number - numbers.items);
    ck_assert_uint_eq(right, 1000001);
    SP_VEC_FREE(&numbers);
}

START_TEST(interned_strings_outlive_their_source)
{
    char name[] = "kernel";
    const char *first = sp_intern(name);
    name[0] = 'K';
    ck_assert_ptr_ne(sp_intern(name), first);
    ck_assert_ptr_eq(sp_intern("kernel"), first);
    ck_assert_str_eq(first, "kernel");
}

Suite *unit_suite(void)
{
    TCase *cases = tcase_create("containers");
    tcase_add_loop_test(cases, intervals_agree_with_a_bitmap, 0, 4);
    tcase_add_test(cases, a_map_keeps_its_values_through_growth_and_filtering);
    tcase_add_test(cases, endless_intervals_keep_their_total_in_bounded_memory);
    tcase_add_test(cases, filtering_loses_no_key_that_had_collided);
    tcase_add_test(cases, a_large_array_keeps_its_items_as_it_grows_and_shrinks);
    tcase_add_test(cases, interned_strings_outlive_their_source);
    Suite *suite = suite_create("containers");
    suite_add_tcase(suite, cases);
    return suite;
}
