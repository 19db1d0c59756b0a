/* Knows a stall that has been seen before, and decides which ones deserve evidence. */
#ifndef SP_ANALYSIS_RECURRENCE_H
#define SP_ANALYSIS_RECURRENCE_H

#include "analysis/stall.h"
#include "base/phase.h"

#define SP_KNOWN_STALLS 64

struct sp_known_stall {
    struct sp_stall latest;
    enum sp_phase phase;
    uint64_t occurrences, step, interval, seen_ns;
    uint64_t every_steps;   /* 0 unless its last two intervals were alike */
    uint64_t saved_lost_ns; /* of its worst with evidence */
    bool was_saved, was_called_recurring;
};

/* All zeros is a new one. When it is full, the stall that was seen longest ago is forgotten. */
struct sp_recurrence {
    struct sp_known_stall known[SP_KNOWN_STALLS];
    uint64_t cools_until_ns, cooling_lost_ns;
};

struct sp_known_stall *sp_recurrence_note(struct sp_recurrence *recurrence,
                                          const struct sp_stall *stall, enum sp_phase phase,
                                          uint64_t step, uint64_t ns);

/*
 * NULL if its latest occurrence is to have evidence, and then a cool-down begins. Otherwise the
 * ledger's word for why not.
 */
const char *sp_recurrence_admit(struct sp_recurrence *recurrence, struct sp_known_stall *known,
                                uint64_t cooldown_ns);

#endif
