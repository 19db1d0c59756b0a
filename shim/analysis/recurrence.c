#include "analysis/recurrence.h"

/* So much worse, and a stall is news again. */
#define WORSE 2

static struct sp_known_stall *find(struct sp_recurrence *recurrence, const struct sp_stall *stall,
                                   enum sp_phase phase)
{
    struct sp_known_stall *stalest = recurrence->known;
    for (size_t i = 0; i < SP_KNOWN_STALLS; i++) {
        struct sp_known_stall *known = &recurrence->known[i];
        if (known->occurrences && known->phase == phase &&
            sp_stalls_are_alike(&known->latest, stall))
            return known;
        if (known->seen_ns < stalest->seen_ns)
            stalest = known;
    }
    *stalest = (struct sp_known_stall){.phase = phase};
    return stalest;
}

struct sp_known_stall *sp_recurrence_note(struct sp_recurrence *recurrence,
                                          const struct sp_stall *stall, enum sp_phase phase,
                                          uint64_t step, uint64_t ns)
{
    struct sp_known_stall *known = find(recurrence, stall, phase);
    /* After a recount, the number may have gone back. */
    uint64_t interval = known->occurrences && step > known->step ? step - known->step : 0;
    uint64_t change = SP_MAX(interval, known->interval) - SP_MIN(interval, known->interval);
    known->every_steps = change * 10 <= interval ? interval : 0;
    known->interval = interval;
    known->occurrences++;
    known->latest = *stall;
    known->step = step;
    known->seen_ns = ns;
    return known;
}

const char *sp_recurrence_admit(struct sp_recurrence *recurrence, struct sp_known_stall *known,
                                uint64_t cooldown_ns)
{
    uint64_t lost_ns = known->latest.lost_ns;
    if (known->was_saved && lost_ns <= WORSE * known->saved_lost_ns)
        return "recurring";
    if (known->seen_ns < recurrence->cools_until_ns &&
        lost_ns <= WORSE * recurrence->cooling_lost_ns)
        return "cool-down";
    known->was_saved = true;
    known->saved_lost_ns = recurrence->cooling_lost_ns = lost_ns;
    recurrence->cools_until_ns = known->seen_ns + cooldown_ns;
    return NULL;
}
