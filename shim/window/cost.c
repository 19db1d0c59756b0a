#include "window/cost.h"

#include "base/clock.h"
#include "base/order.h"
#include "trace/json.h"
#include "trace/ledger.h"

#include <string.h>

#define FEWEST_BEFORE 3
/* A difference smaller than either of these is not worth a user's attention. */
#define NOTABLE_PERCENT 10
#define NOTABLE_NS (500 * SP_US)

void sp_cost_add(struct sp_cost *cost, enum sp_cost_period period, uint64_t ns)
{
    cost->ns[period][cost->count[period]++ % SP_COST_SAMPLES] = ns;
}

static size_t sort_samples(const struct sp_cost *cost, enum sp_cost_period period,
                           uint64_t sorted[SP_COST_SAMPLES])
{
    size_t count = SP_MIN(cost->count[period], SP_COST_SAMPLES);
    memcpy(sorted, cost->ns[period], count * sizeof *sorted);
    sp_sort_unsigned(sorted, count);
    return count;
}

uint64_t sp_cost_median(const struct sp_cost *cost, enum sp_cost_period period)
{
    uint64_t sorted[SP_COST_SAMPLES];
    size_t count = sort_samples(cost, period, sorted);
    return count ? sorted[(count - 1) / 2] : 0;
}

bool sp_cost_lingers(const struct sp_cost *cost)
{
    uint64_t after[SP_COST_SAMPLES];
    if (sort_samples(cost, SP_COST_AFTER, after) < SP_COST_SAMPLES ||
        cost->count[SP_COST_BEFORE] < FEWEST_BEFORE)
        return false;
    uint64_t before = sp_cost_median(cost, SP_COST_BEFORE);
    return after[0] > before + SP_MAX(before * NOTABLE_PERCENT / 100, NOTABLE_NS);
}

void sp_cost_report(const struct sp_cost *cost, bool cupti_attached)
{
    static const char *const keys[] = {"before_ns", "during_ns", "after_ns"};
    if (cost->count[SP_COST_DURING] == 0)
        return;
    struct sp_text text = {0};
    for (enum sp_cost_period period = 0; period < SP_COST_PERIODS; period++) {
        if (cost->count[period] > 0)
            sp_json_number(&text, keys[period], sp_cost_median(cost, period));
    }
    sp_ledger_line("overhead", &text);

    if (cupti_attached && sp_cost_lingers(cost)) {
        sp_text_reset(&text);
        sp_text_duration(&text, sp_cost_median(cost, SP_COST_AFTER));
        sp_text_add(&text, " since the last window, and took ");
        sp_text_duration(&text, sp_cost_median(cost, SP_COST_BEFORE));
        sp_log(SP_LOG_INFO,
               "steps take %s before it. CUPTI is still attached, which may be why; "
               "PROFILE_STEP_DETACH=always removes it",
               sp_text_string(&text));
    }
    sp_text_free(&text);
}
