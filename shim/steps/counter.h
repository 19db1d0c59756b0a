/* Counts steps by whichever marker is set, and numbers them by EVERY and FIRST. */
#ifndef SP_STEPS_COUNTER_H
#define SP_STEPS_COUNTER_H

#include "settings/settings.h"
#include "steps/automatic.h"
#include "steps/markers.h"

struct sp_counter {
    const struct sp_settings *settings;
    struct sp_turn_sink steps;      /* gets steps, not turns */
    struct sp_automatic *automatic; /* `auto` and `sequence` */
    struct sp_markers markers;      /* any other marker */
    struct sp_outlook outlook;      /* as of the last feed, in turns */
    /* Optional, and set after sp_counter_init(): the running step of a discrete phase has exited.
     */
    void (*on_exit)(enum sp_phase phase, const struct sp_moment *at);
};

/* The counter must not move afterwards. False if memory has run out. */
bool sp_counter_init(struct sp_counter *counter, const struct sp_settings *settings,
                     const struct sp_turn_sink *steps);
void sp_counter_free(struct sp_counter *counter);

void sp_counter_feed(struct sp_counter *counter, const struct sp_signal *signals, size_t count);
void sp_counter_finish(struct sp_counter *counter);

/* The fewest turns that must still begin before `step` of `phase` can be running; 0 if it may be.
 */
uint64_t sp_counter_turns_until(const struct sp_counter *counter, enum sp_phase phase,
                                uint64_t step);

/* The same for the warm-up of a window that begins with `step`. */
uint64_t sp_counter_turns_until_warmup(const struct sp_counter *counter, enum sp_phase phase,
                                       uint64_t step);

/* The first step with which a window can still begin, after its whole warm-up. */
uint64_t sp_counter_earliest_window(const struct sp_counter *counter, enum sp_phase phase);

/* The number that the phase's first step has. */
uint64_t sp_counter_first_step(const struct sp_counter *counter, enum sp_phase phase);

#endif
