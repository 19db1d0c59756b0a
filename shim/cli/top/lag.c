#include "cli/top/lag.h"

#include "analysis/compare/straggler.h"
#include "base/clock.h"
#include "cli/report/phrases.h"

#define FEWEST_STEPS 5
#define LONGER_PERCENT 20
#define NOTABLE_NS (50 * SP_US)

static uint64_t usual_step(const sp_top_rows *rows)
{
    SP_VEC(uint64_t) lengths = {0};
    SP_VEC_EACH (row, rows)
        SP_APPEND(&lengths, (*row)->dur_ns);
    SP_SORT(&lengths, sp_by_size);
    uint64_t usual = lengths.count ? lengths.items[(lengths.count - 1) / 2] : 0;
    SP_VEC_FREE(&lengths);
    return usual;
}

/* Ranks that do not wait for each other: in three steps of four, it takes clearly longer. */
static bool find_long_steps(const sp_top_rows *rows)
{
    uint64_t usual = usual_step(rows);
    uint64_t limit = usual + SP_MAX(usual / 100 * LONGER_PERCENT, NOTABLE_NS);
    bool found = false;
    SP_VEC_EACH (row, rows) {
        size_t count = SP_MIN((*row)->steps->count, SP_TOP_RECENT);
        size_t longer = 0;
        for (size_t age = 0; age < count; age++)
            longer += sp_live_step((*row)->steps, age)->dur_ns > limit;
        if (longer * 4 >= count * 3) {
            (*row)->lag = SP_LAG_LONG_STEPS;
            found = true;
        }
    }
    return found;
}

/*
 * The same steps of all ranks are the best to compare. Ledgers are read at different moments,
 * though, so with short steps they may share none: each rank's latest are then taken.
 */
static uint64_t last_shared_step(const sp_top_rows *rows, size_t count)
{
    uint64_t last = UINT64_MAX;
    SP_VEC_EACH (row, rows)
        last = SP_MIN(last, (*row)->step);
    SP_VEC_EACH (row, rows) {
        if ((*row)->step - last > (*row)->steps->count - count)
            return UINT64_MAX;
    }
    return last;
}

/* The report's rule for the rank that comes last to collectives, with syncs in their place. */
static void find_short_waits(const sp_top_rows *rows)
{
    size_t count = SP_TOP_RECENT;
    SP_VEC_EACH (row, rows)
        count = SP_MIN(count, (*row)->steps->count);
    uint64_t last = last_shared_step(rows, count);
    struct sp_contender *contenders = calloc(rows->count, sizeof *contenders);
    struct sp_step_analysis *steps = calloc(rows->count * SP_TOP_RECENT, sizeof *steps);
    if (!contenders || !steps)
        sp_out_of_memory();
    for (size_t i = 0; i < rows->count; i++) {
        const struct sp_top_row *row = rows->items[i];
        size_t ahead = row->step - SP_MIN(row->step, last);
        contenders[i] = (struct sp_contender){i, row->host, steps + i * count, count};
        for (size_t age = 0; age < count; age++) {
            const struct sp_live_step *step = sp_live_step(row->steps, ahead + age);
            steps[i * count + age] = (struct sp_step_analysis){.number = age,
                                                               .time.wall_ns = step->dur_ns,
                                                               .collectives = 1,
                                                               .collective_ns = step->sync_ns};
        }
    }
    struct sp_straggler found;
    if (!sp_straggler_find(contenders, rows->count, &found))
        sp_out_of_memory();
    SP_VEC_EACH (late, &found.late) {
        if (found.verdict == SP_VERDICT_FOUND)
            rows->items[late->rank]->lag = SP_LAG_SHORT_WAITS;
    }
    sp_straggler_free(&found);
    free(steps);
    free(contenders);
}

void sp_top_find_lag(const sp_top_rows *group)
{
    /* Steps of long ago are not compared with those of now. */
    bool is_running = false;
    SP_VEC_EACH (row, group)
        is_running |= (*row)->state == SP_TOP_RUNNING;
    sp_top_rows rows = {0};
    SP_VEC_EACH (row, group) {
        bool is_comparable =
            is_running ? (*row)->state == SP_TOP_RUNNING : !sp_top_is_in_trouble(*row);
        if (is_comparable && (*row)->steps->count >= FEWEST_STEPS)
            SP_APPEND(&rows, *row);
    }
    if (rows.count > 1 && !find_long_steps(&rows))
        find_short_waits(&rows);
    SP_VEC_FREE(&rows);
}
