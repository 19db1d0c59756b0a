#include "steps/auto/cruise.h"

enum {
    MAX_STRIDE = SP_HISTORY_LAUNCHES / 4, /* bounds the time to catch up */
    SETTLE_INTERVAL = 128, /* launches between advances of settled_ns within a pass */
    MAX_SETTLE_SCAN = 8,
};

static void schedule(struct sp_cruise *cruise, uint64_t position)
{
    uint64_t offset = position - cruise->start;
    uint64_t next = cruise->stride + cruise->head_offset;
    if (cruise->backward_offset > offset && cruise->backward_offset < next)
        next = cruise->backward_offset;
    cruise->next_event =
        cruise->start + (next < offset + SETTLE_INTERVAL ? next : offset + SETTLE_INTERVAL);
}

void sp_cruise_start(struct sp_cruise *cruise, const struct sp_tracker *tracker)
{
    const struct sp_open_pass *pass = &tracker->pass;
    const struct sp_last_pass *last = &tracker->last;
    uint64_t position = tracker->history->end - 1;
    uint64_t stride = pass->start - last->start;
    if (pass->head_end != position || !last->faithful || stride > MAX_STRIDE ||
        last->head_end + stride != position || pass->first_backward != SP_NEVER ||
        (last->flags & SP_PASS_FRAGMENT))
        return;
    *cruise = (struct sp_cruise){.stride = stride,
                                 .start = pass->start,
                                 .head_offset = position - pass->start,
                                 .backward_offset = last->flags & SP_PASS_BACKWARD
                                                        ? last->first_backward - last->start
                                                        : SP_NEVER,
                                 .settled = tracker->tally->open.start};
    schedule(cruise, position);
}

void sp_cruise_stop(struct sp_cruise *cruise, struct sp_tracker *tracker, uint64_t position)
{
    uint64_t shift = cruise->start - tracker->pass.start;
    tracker->pass.start += shift;
    tracker->pass.head_end += shift;
    if (tracker->pass.first_optimizer != SP_NEVER)
        tracker->pass.first_optimizer += shift;
    tracker->last.start += shift;
    tracker->positions[0] += shift;
    tracker->positions[1] += shift;
    cruise->stride = 0;
    sp_tracker_keep_promise(tracker, &cruise->settled);
    sp_tracker_replay(tracker, tracker->pass.head_end + 1, position);
}

/* The next pass could begin, at the earliest, with the lead thread's last launch but one. */
static void settle(struct sp_cruise *cruise, const struct sp_tracker *tracker)
{
    const struct sp_history *history = tracker->history;
    unsigned found = 0;
    for (uint64_t at = history->end - 1; at + MAX_SETTLE_SCAN >= history->end && at > cruise->start;
         at--) {
        if (sp_history_at(history, at)->lane == tracker->lane && ++found == SP_HEAD_LENGTH - 1) {
            cruise->settled = sp_history_start(history, at);
            return;
        }
    }
}

bool sp_cruise_take_event(struct sp_cruise *cruise, const struct sp_tracker *tracker)
{
    struct sp_tally *tally = tracker->tally;
    uint64_t position = cruise->next_event;
    uint64_t offset = position - cruise->start;
    bool changed = true;
    if (offset == cruise->stride + cruise->head_offset) {
        cruise->start += cruise->stride;
        cruise->settled = sp_history_start(tracker->history, cruise->start);
        sp_tally_repeat(tally, tracker->last.flags, &cruise->settled);
    } else if (offset == cruise->backward_offset) {
        sp_tally_backward(tally);
    } else {
        changed = false;
        if (!tally->undecided)
            settle(cruise, tracker);
    }
    schedule(cruise, position);
    return changed;
}
