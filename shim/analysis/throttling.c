#include "analysis/throttling.h"

/* A GPU under full load sits at its power cap by design, a little below its highest clock. */
#define ROUTINE_REASONS (SP_THROTTLE_POWER_CAP | SP_THROTTLE_CLOCK_SETTING)
#define ROUTINE_PERCENT 80
#define ALARMING_REASONS \
    (SP_THROTTLE_HARDWARE | SP_THROTTLE_HEAT | SP_THROTTLE_OVERHEAT | SP_THROTTLE_POWER_BRAKE)

static int compare_samples(const void *left, const void *right)
{
    const struct sp_sample *a = left;
    const struct sp_sample *b = right;
    return a->ns != b->ns ? (a->ns < b->ns ? -1 : 1) : a->counter - b->counter;
}

static struct sp_throttling at_first_sample(const struct sp_study *study)
{
    const struct sp_sample *samples = study->recording->samples.items;
    size_t count = study->recording->samples.count;
    return (struct sp_throttling){
        samples, count ? samples + count : samples, study->analysis->device, {0}};
}

void sp_throttling_init(struct sp_throttling *throttling, const struct sp_study *study)
{
    struct sp_recording *recording = study->recording;
    if (recording->samples.count > 0)
        qsort(recording->samples.items, recording->samples.count, sizeof(struct sp_sample),
              compare_samples);
    *throttling = at_first_sample(study);
}

static void take_samples(struct sp_throttling *throttling, uint64_t ns)
{
    for (; throttling->next != throttling->end && throttling->next->ns <= ns; throttling->next++) {
        if (throttling->next->device == throttling->device)
            throttling->values[throttling->next->counter] = throttling->next->value;
    }
}

/* The share of the highest clock that is being lost, if that is worth a mention. */
static double lost_share(const struct sp_throttling *throttling)
{
    int64_t clock = throttling->values[SP_COUNTER_SM_CLOCK];
    int64_t limit = throttling->values[SP_COUNTER_SM_CLOCK_MAX];
    int64_t reasons = throttling->values[SP_COUNTER_THROTTLE];
    if (clock <= 0 || clock >= limit)
        return 0;
    double kept = (double)clock / (double)limit;
    bool counts =
        reasons & ALARMING_REASONS || (reasons & ROUTINE_REASONS && kept * 100 < ROUTINE_PERCENT);
    return counts ? 1 - kept : 0;
}

uint64_t sp_throttling_loss(struct sp_throttling *throttling, uint64_t start, uint64_t end)
{
    uint64_t loss = 0;
    while (start < end) {
        take_samples(throttling, start);
        uint64_t until =
            throttling->next == throttling->end ? end : SP_MIN(end, throttling->next->ns);
        loss += (uint64_t)((double)(until - start) * lost_share(throttling));
        start = until;
    }
    return loss;
}

struct sp_throttling_extremes sp_throttling_extremes(const struct sp_study *study)
{
    struct sp_throttling_extremes found = {.lowest_mhz = UINT64_MAX};
    for (struct sp_throttling at = at_first_sample(study); at.next != at.end;) {
        take_samples(&at, at.next->ns);
        if (lost_share(&at) <= 0)
            continue;
        found.lowest_mhz = SP_MIN(found.lowest_mhz, (uint64_t)at.values[SP_COUNTER_SM_CLOCK]);
        found.limit_mhz = (uint64_t)at.values[SP_COUNTER_SM_CLOCK_MAX];
        found.reasons |=
            (unsigned)(at.values[SP_COUNTER_THROTTLE] & (ROUTINE_REASONS | ALARMING_REASONS));
    }
    return found;
}
