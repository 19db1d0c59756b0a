#include "steps/auto/view.h"

#include <string.h>

enum {
    MAX_PROBES = 8, /* a crowded index drops grams rather than slow down */
    MAX_COUNT = (1 << 15) - 1,
    VARIETY_LOG_BITS = 8,
};

struct lane_survey {
    uint64_t kernels[(1 << VARIETY_LOG_BITS) / 64];
    uint16_t variety; /* distinct kernels, set-up aside */
    bool present;
    bool backward;
    bool optimizer;
};

static void survey_launch(struct lane_survey *lane, const struct sp_launch *launch)
{
    uint32_t bit = sp_spread(launch->id, VARIETY_LOG_BITS);
    lane->backward |= launch->flags & SP_LAUNCH_BACKWARD_THREAD;
    if ((launch->traits & SP_TRAIT_SETUP) || (lane->kernels[bit / 64] >> (bit % 64) & 1))
        return;
    lane->kernels[bit / 64] |= 1ULL << (bit % 64);
    lane->variety += launch->flags & SP_LAUNCH_GRAPH ? SP_GRAPH_VARIETY : 1;
    lane->optimizer |= launch->traits & SP_TRAIT_OPTIMIZER;
}

/*
 * Loaders and monitors launch few distinct kernels, so variety marks the main thread. The autograd
 * thread has more still, but starts later. The oldest eighth is left out, so that a thread which
 * only set things up is forgotten in time.
 */
uint8_t sp_view_choose_lane(const struct sp_history *history, uint64_t from, uint64_t to)
{
    struct lane_survey lanes[SP_HISTORY_THREADS] = {0};
    uint8_t by_age[SP_HISTORY_THREADS] = {0};
    unsigned count = 0;
    for (uint64_t position = from; position < to; position++) {
        const struct sp_launch *launch = sp_history_at(history, position);
        if (launch->lane == SP_LANE_NONE)
            continue;
        if (!lanes[launch->lane].present)
            by_age[count++] = launch->lane;
        lanes[launch->lane].present = true;
        if (position - from >= (to - from) / 8)
            survey_launch(&lanes[launch->lane], launch);
    }

    const struct lane_survey *richest = &lanes[by_age[0]];
    for (unsigned i = 1; i < count; i++) {
        if (lanes[by_age[i]].variety > richest->variety)
            richest = &lanes[by_age[i]];
    }
    bool autograd = richest->backward && !richest->optimizer;
    uint8_t chosen = (uint8_t)(richest - lanes);
    unsigned needed = autograd ? richest->variety / 6 : richest->variety / 2;
    bool ages_known = from == 0 || !autograd || needed == 0;
    for (unsigned i = 0; i < count && !(ages_known && &lanes[by_age[i]] == richest); i++) {
        if (&lanes[by_age[i]] != richest && lanes[by_age[i]].variety > needed) {
            chosen = by_age[i];
            needed = lanes[chosen].variety;
        }
    }
    return chosen;
}

void sp_view_fill(struct sp_view *view, const struct sp_history *history, uint8_t lane,
                  uint64_t from, uint64_t to)
{
    if (from < sp_history_oldest(history))
        from = sp_history_oldest(history);
    if (to > from + SP_VIEW_LAUNCHES) {
        uint64_t start = to;
        for (uint32_t taken = 0; start > from && taken < SP_VIEW_LAUNCHES; start--)
            taken += sp_history_at(history, start - 1)->lane == lane;
        from = start;
    }

    uint32_t length = 0;
    uint8_t carried = 0;
    for (uint64_t position = from; position < to; position++) {
        const struct sp_launch *launch = sp_history_at(history, position);
        if (launch->lane == lane) {
            view->launches[length++] = (struct sp_view_launch){
                launch->id, (uint16_t)(position - from), launch->traits, launch->flags | carried};
            carried = 0;
        } else if (launch->flags & SP_LAUNCH_BACKWARD_THREAD) {
            carried = SP_LAUNCH_AFTER_BACKWARD;
        }
    }
    view->base = from;
    view->length = length;
    view->lane = lane;
}

/* The slot that holds `key` or is free for it; -1 if there is neither. */
static int find_slot(const struct sp_view *view, uint32_t key)
{
    uint32_t slot = sp_spread(key, view->log_grams);
    for (int probe = 0; probe < MAX_PROBES; probe++) {
        if (view->grams[slot].key == key || !view->grams[slot].key)
            return (int)slot;
        slot = (slot + 1) & ((1U << view->log_grams) - 1);
    }
    return -1;
}

static inline void record(struct sp_view *view, uint32_t key, uint16_t index, bool paused)
{
    int slot = find_slot(view, key);
    if (slot < 0)
        return;
    struct sp_gram_record *gram = &view->grams[slot];
    if (!gram->key)
        *gram = (struct sp_gram_record){.key = key, .first = index, .paused = paused};
    gram->count += gram->count < MAX_COUNT;
    for (int i = SP_GRAM_RECENT - 1; i > 0; i--)
        gram->recent[i] = gram->recent[i - 1];
    gram->recent[0] = index;
}

void sp_view_index(struct sp_view *view)
{
    view->log_grams = 4;
    while (view->log_grams < SP_VIEW_LOG_GRAMS && 1U << view->log_grams < 4 * view->length)
        view->log_grams++;
    memset(view->grams, 0, sizeof *view->grams << view->log_grams);
    for (uint32_t i = 0; i < view->length; i++) {
        if (i >= 2)
            record(view, sp_view_gram(view, i - 2), (uint16_t)i, false);
        if (view->launches[i].flags & SP_LAUNCH_AFTER_PAUSE)
            record(view, sp_gram(UINT32_MAX, 1, view->launches[i].id), (uint16_t)i, true);
    }
}

uint32_t sp_view_occurrences(const struct sp_view *view, uint32_t gram)
{
    int slot = find_slot(view, gram);
    return slot >= 0 ? view->grams[slot].count : 0;
}

uint32_t sp_view_first_start(const struct sp_view *view, uint32_t gram)
{
    int slot = find_slot(view, gram);
    bool known = slot >= 0 && view->grams[slot].key && !view->grams[slot].paused;
    return known ? view->grams[slot].first - 2U : view->length;
}
