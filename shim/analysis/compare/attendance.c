#include "analysis/compare/attendance.h"

#include "settings/processes.h"

#include <inttypes.h>

/* Larger ones come only from damaged files. */
#define LARGEST_WORLD (UINT64_C(1) << 20)
#define MOST_SPANS 10

bool sp_attendance_take(const struct sp_roll_call *call, struct sp_attendance *attendance)
{
    *attendance = (struct sp_attendance){0};
    const uint64_t *ranks = call->present->items;
    size_t count = call->present->count;
    for (size_t i = 1; i < count; i++) {
        bool is_second = ranks[i] == ranks[i - 1] && (i == 1 || ranks[i] != ranks[i - 2]);
        if (is_second && !SP_VEC_PUSH(&attendance->duplicates, ranks[i]))
            return false;
    }
    uint64_t world = call->world_size || count == 0 ? call->world_size : ranks[count - 1] + 1;
    size_t at = 0;
    for (uint64_t rank = 0; rank < world && world <= LARGEST_WORLD; rank++) {
        while (at < count && ranks[at] < rank)
            at++;
        if (at < count && ranks[at] == rank)
            continue;
        if (!sp_ranks_include(call->profiled, rank) || !sp_ranks_include(call->asked_for, rank))
            attendance->left_out++;
        else if (!SP_VEC_PUSH(&attendance->missing, rank))
            return false;
    }
    return true;
}

void sp_text_ranks(struct sp_text *text, const sp_rank_list *ranks)
{
    sp_text_add(text, ranks->count == 1 ? "rank " : "ranks ");
    size_t at = 0;
    for (int spans = 0; at < ranks->count && spans < MOST_SPANS; spans++) {
        size_t last = at;
        while (last + 1 < ranks->count && ranks->items[last + 1] == ranks->items[last] + 1)
            last++;
        sp_text_format(text, "%s%" PRIu64, spans ? ", " : "", ranks->items[at]);
        if (last > at)
            sp_text_format(text, "-%" PRIu64, ranks->items[last]);
        at = last + 1;
    }
    if (at < ranks->count)
        sp_text_format(text, " and %zu more", ranks->count - at);
}
