/* The explicit markers: those that are told what a step is, each for one phase. */
#ifndef SP_STEPS_MARKERS_H
#define SP_STEPS_MARKERS_H

#include "settings/marker.h"
#include "steps/updates.h"

/* Set the first three members, and zero the rest. */
struct sp_markers {
    const struct sp_marker_list *list;
    struct sp_turn_sink sink;
    /* The running turn's range has closed, or its profiler has stopped. The turn goes on. */
    void (*on_exit)(void *context, enum sp_phase phase, uint64_t turn, const struct sp_moment *at);

    uint64_t turns[SP_PHASE_COUNT];
    unsigned matched; /* the phases whose marker has had a hit */
    bool running;
    enum sp_phase phase; /* of the running turn */
    struct sp_moment start;

    uint64_t run_end[SP_PHASE_COUNT]; /* `kernel:`: the launch that would continue the run */
    unsigned entered;                 /* the phases whose range is open */
    uint16_t entered_by[SP_PHASE_COUNT];
    unsigned imminent; /* the phase whose profiler is being started */

    /* Markers that end a step. The next starts with the first work after that, or after an exit. */
    enum {
        SP_NEXT_AWAITED,
        SP_NEXT_UNCLAIMED, /* it has come, but whose step it starts, if any, is not known yet */
        SP_NEXT_BEGUN,
    } next;
    struct sp_moment next_start;
    uint64_t synced_ns; /* when a sync last ended a turn */
    struct sp_updates updates;
};

/*
 * Unless they back-date, the markers need only the signals that can be hits. For a sync marker
 * those include the first launch or upload, at the start and after each sync.
 */
void sp_markers_feed(struct sp_markers *markers, const struct sp_signal *signal);
void sp_markers_outlook(const struct sp_markers *markers, struct sp_outlook *outlook);

/* Whether the program is in that phase, or may be. */
bool sp_markers_may_be_in(const struct sp_markers *markers, enum sp_phase phase);

#endif
