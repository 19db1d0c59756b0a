/*
 * A thread that loses its CPU does so wherever it spends its time. So a long pause is chance, and
 * not work of its own, if the same two calls nearly always follow each other at once, and no other
 * step pauses at that point.
 */
#include "analysis/host.h"

#define OFTEN_A_STEP 5
#define RARE_PERCENT 10
/* A scheduler keeps no runnable thread waiting for longer. */
#define LONGEST_CHANCE_NS (50 * SP_MS)

struct habit {
    uint64_t count, long_pauses;
};

static uint64_t identity_of(const struct sp_study *study, const struct sp_mark *mark)
{
    uint32_t frame = study->own_frames[study->spans[mark->call].stack];
    uint32_t work = study->links[mark->call].partner;
    return frame ? frame | UINT32_C(1) << 30
                 : study->spans[work == SP_NONE ? mark->call : work].name;
}

/* Of the pause before `mark`, which is not the first. */
static uint64_t habit_key(const struct sp_study *study, const struct sp_mark *mark)
{
    return (identity_of(study, mark - 1) << 32 | identity_of(study, mark)) & INT64_MAX;
}

static uint64_t pause_before(const struct sp_mark *mark)
{
    return mark->start - mark[-1].end;
}

/* Counts the marks of a step. 0 for its first, whose pause lies between steps. */
static uint64_t position_of(const struct sp_study *study, const struct sp_mark *mark,
                            uint64_t previous)
{
    return study->links[mark->call].step == study->links[mark[-1].call].step ? previous + 1 : 0;
}

void sp_host_find_habits(struct sp_host *host)
{
    struct sp_study *study = host->study;
    struct sp_map habits = SP_MAP_OF(struct habit);
    struct sp_map pauses = SP_MAP_OF(uint64_t); /* long ones, by position */
    uint64_t position = 0;
    for (size_t i = 1; i < host->marks.count && !study->failed; i++) {
        const struct sp_mark *mark = &host->marks.items[i];
        position = position_of(study, mark, position);
        bool is_long = pause_before(mark) >= SP_LONG_PAUSE_NS;
        struct habit *habit = sp_map_put(&habits, habit_key(study, mark));
        uint64_t *steps = is_long ? sp_map_put(&pauses, position) : NULL;
        if ((study->failed = !habit || (is_long && !steps)))
            break;
        habit->count++;
        habit->long_pauses += is_long;
        if (steps)
            ++*steps;
    }

    position = 0;
    for (size_t i = 1; i < host->marks.count && !study->failed; i++) {
        struct sp_mark *mark = &host->marks.items[i];
        position = position_of(study, mark, position);
        const struct habit *habit = sp_map_get(&habits, habit_key(study, mark));
        const uint64_t *steps = sp_map_get(&pauses, position);
        bool is_hot = study->steps.count > 1 && habit->count >= OFTEN_A_STEP * study->steps.count &&
                      habit->long_pauses * 100 <= habit->count * RARE_PERCENT;
        mark->pause_is_chance = is_hot && position > 0 && steps && *steps == 1 &&
                                pause_before(mark) < LONGEST_CHANCE_NS;
        mark->delay_is_chance = is_hot && mark->end - mark->start < LONGEST_CHANCE_NS;
    }
    sp_map_clear(&habits);
    sp_map_clear(&pauses);
}
