/* The explicit markers: every marker but `auto`. */
#ifndef SP_STEPS_MARKERS_H
#define SP_STEPS_MARKERS_H

#include "settings/settings.h"
#include "steps/signal.h"

/* Set `kind` and `sink`, and zero the rest. */
struct sp_markers {
    enum sp_marker_kind kind;
    struct sp_turn_sink sink;
    uint64_t turns;
    struct sp_moment start; /* of the current turn */
    uint64_t run_end;       /* `kernel:`: the launch that would continue the current run */
    bool ended;             /* `sync`: the turn is over, and the next has not begun */
};

/*
 * Needs only the signals that can be hits. For a sync marker those include the first launch and the
 * first upload, at the start and after each sync.
 */
void sp_markers_feed(struct sp_markers *markers, const struct sp_signal *signal);

bool sp_marker_is_sync(enum sp_marker_kind kind);

#endif
