#include "base/order.h"

#include <stdlib.h>

int sp_by_size(const void *a, const void *b)
{
    return SP_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int compare_signed(const void *a, const void *b)
{
    return SP_ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

void sp_sort_unsigned(uint64_t *values, size_t count)
{
    if (count > 1)
        qsort(values, count, sizeof *values, sp_by_size);
}

void sp_sort_signed(int64_t *values, size_t count)
{
    if (count > 1)
        qsort(values, count, sizeof *values, compare_signed);
}

uint64_t sp_median_of(uint64_t *values, size_t count)
{
    sp_sort_unsigned(values, count);
    return values[(count - 1) / 2];
}

int64_t sp_median_of_signed(int64_t *values, size_t count)
{
    sp_sort_signed(values, count);
    return values[(count - 1) / 2];
}
