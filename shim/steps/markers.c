#include "steps/markers.h"

#include "base/clock.h"

static enum sp_phase phase_in(unsigned bits)
{
    return (enum sp_phase)__builtin_ctz(bits);
}

static void begin_turn(struct sp_markers *markers, enum sp_phase phase, const struct sp_moment *at)
{
    /* Hits on two threads at once can arrive out of order; turns never do. */
    markers->start.launch = SP_MAX(markers->start.launch, at->launch);
    markers->start.ns = SP_MAX(markers->start.ns, at->ns);
    markers->start.sync_ns = SP_MAX(markers->start.sync_ns, at->sync_ns);
    markers->running = true;
    markers->phase = phase;
    markers->sink.begin(markers->sink.context, phase, ++markers->turns[phase], &markers->start);
}

/* Whether the signal's thread is inside the range of one of those phases. */
static bool is_within(const struct sp_markers *markers, unsigned phases,
                      const struct sp_signal *signal)
{
    for (unsigned open = markers->entered & phases; open; open &= open - 1) {
        if (markers->entered_by[phase_in(open)] == signal->thread)
            return true;
    }
    return false;
}

/* Markers that start a step. */

static bool start_turn(struct sp_markers *markers, enum sp_phase phase,
                       const struct sp_signal *signal)
{
    /* Evaluation runs the model's kernels and ranges too, which must not count as training. */
    if (phase != SP_PHASE_EVAL && is_within(markers, 1U << SP_PHASE_EVAL, signal))
        return false;
    markers->next = SP_NEXT_AWAITED;
    markers->matched |= 1U << phase;
    begin_turn(markers, phase, &signal->at);
    return true;
}

static bool starts_run(struct sp_markers *markers, enum sp_phase phase,
                       const struct sp_signal *signal)
{
    bool starts = markers->run_end[phase] == 0 || signal->at.launch > markers->run_end[phase];
    markers->run_end[phase] = SP_MAX(markers->run_end[phase], signal->at.launch + 1);
    return starts;
}

static void enter_range(struct sp_markers *markers, enum sp_phase phase,
                        const struct sp_signal *signal)
{
    if (!start_turn(markers, phase, signal))
        return;
    markers->entered |= 1U << phase;
    markers->entered_by[phase] = signal->thread;
}

static void exit_range(struct sp_markers *markers, enum sp_phase phase,
                       const struct sp_signal *signal)
{
    if (!(markers->entered & 1U << phase))
        return;
    markers->entered &= ~(1U << phase);
    if (markers->phase == phase)
        markers->on_exit(markers->sink.context, phase, markers->turns[phase], &signal->at);
}

static void take_mark(struct sp_markers *markers, const struct sp_marker *marker,
                      const struct sp_signal *signal)
{
    unsigned bit = 1U << marker->phase;
    /* Starting a profiler that runs does nothing, and some programs do it once for each GPU. */
    bool repeats = marker->kind == SP_MARKER_PROFILER && (markers->entered & bit);
    markers->imminent = signal->kind == SP_SIGNAL_ENTRY_DUE && !repeats ? bit : 0;
    if (signal->kind == SP_SIGNAL_MARK)
        start_turn(markers, marker->phase, signal);
    else if (signal->kind == SP_SIGNAL_ENTRY && !repeats)
        enter_range(markers, marker->phase, signal);
    else if (signal->kind == SP_SIGNAL_EXIT)
        exit_range(markers, marker->phase, signal);
}

/* Markers that end a step. */

static void claim_next(struct sp_markers *markers, enum sp_phase phase)
{
    if (markers->next != SP_NEXT_UNCLAIMED)
        return;
    markers->next = SP_NEXT_BEGUN;
    begin_turn(markers, phase, &markers->next_start);
}

static void end_turn(struct sp_markers *markers, enum sp_phase phase)
{
    claim_next(markers, phase);
    markers->next = SP_NEXT_AWAITED;
    markers->matched |= 1U << phase;
}

static void take_work(struct sp_markers *markers, const struct sp_signal *signal)
{
    /* A thread that was held up may report, after a sync, a launch that it began before. */
    if (markers->next != SP_NEXT_AWAITED || signal->at.ns < markers->synced_ns)
        return;
    markers->next = SP_NEXT_UNCLAIMED;
    markers->next_start = signal->at;
    /* Beside another phase's marker, only a step's end shows whose it was. */
    if (markers->list->count == 1 && !markers->updates.updating)
        claim_next(markers, markers->list->items[0].phase);
}

static bool is_that_sync(enum sp_marker_kind kind, const struct sp_signal *signal)
{
    switch (kind) {
    case SP_MARKER_SYNC_DEVICE:
        return signal->kind == SP_SIGNAL_SYNC_DEVICE;
    case SP_MARKER_SYNC_STREAM:
        return signal->kind == SP_SIGNAL_SYNC_STREAM;
    case SP_MARKER_SYNC_EVENT:
        return signal->kind == SP_SIGNAL_SYNC_EVENT;
    default:
        return kind == SP_MARKER_SYNC && sp_signal_is_sync(signal);
    }
}

static void take_sync(struct sp_markers *markers, enum sp_phase phase,
                      const struct sp_signal *signal)
{
    /* A turn that has launched nothing goes on, so syncs with no launch between count once. */
    if (markers->next == SP_NEXT_AWAITED || signal->at.launch <= markers->next_start.launch)
        return;
    end_turn(markers, phase);
    markers->synced_ns = signal->at.ns;
}

static void follow_updates(struct sp_markers *markers, const struct sp_signal *launch)
{
    struct sp_updates *updates = &markers->updates;
    enum sp_update_news news = sp_updates_take_launch(updates, markers->list, launch);
    if (news == SP_UPDATE_BEGINS)
        end_turn(markers, updates->phase);
    else if (news == SP_UPDATE_GOES_ON)
        markers->next = SP_NEXT_AWAITED;
    else if (news == SP_UPDATE_IS_OVER && markers->list->count == 1)
        claim_next(markers, updates->phase);
}

static void feed_ending_markers(struct sp_markers *markers, const struct sp_signal *signal)
{
    const struct sp_marker_list *list = markers->list;
    if (sp_signal_is_launch(signal) || signal->kind == SP_SIGNAL_UPLOAD)
        take_work(markers, signal);
    if (sp_signal_is_launch(signal) && sp_has_marker(list, SP_MARKER_OPTIMIZER))
        follow_updates(markers, signal);
    for (size_t i = 0; i < list->count; i++) {
        if (is_that_sync(list->items[i].kind, signal))
            take_sync(markers, list->items[i].phase, signal);
    }
}

static void feed_starting_marker(struct sp_markers *markers, const struct sp_marker *marker,
                                 const struct sp_signal *signal)
{
    bool matches = sp_matched_phases(signal) & 1U << marker->phase;
    bool starts = false;
    if (marker->kind == SP_MARKER_LAUNCH)
        starts = sp_signal_is_launch(signal);
    else if (marker->kind == SP_MARKER_GRAPH)
        starts = signal->kind == SP_SIGNAL_GRAPH;
    else if (marker->kind == SP_MARKER_KERNEL)
        starts = signal->kind == SP_SIGNAL_KERNEL && matches &&
                 starts_run(markers, marker->phase, signal);
    else if (sp_signal_is_mark(signal) && matches)
        take_mark(markers, marker, signal);
    if (starts)
        start_turn(markers, marker->phase, signal);
}

void sp_markers_feed(struct sp_markers *markers, const struct sp_signal *signal)
{
    const struct sp_marker_list *list = markers->list;
    if (signal->kind == SP_SIGNAL_SITE &&
        sp_updates_take_site(&markers->updates, signal) == SP_UPDATE_WAS_NONE)
        markers->next = SP_NEXT_BEGUN;
    /* What happens inside a range is that range's step's. */
    if (list->by_style[SP_ENDS_STEP] && !is_within(markers, list->phases, signal))
        feed_ending_markers(markers, signal);
    for (size_t i = 0; i < list->count; i++)
        feed_starting_marker(markers, &list->items[i], signal);
}

/* The phases of which one more turn may have begun, or is about to. */
static unsigned unreported_phases(const struct sp_markers *markers)
{
    return markers->imminent |
           (markers->next == SP_NEXT_UNCLAIMED ? markers->list->by_style[SP_ENDS_STEP] : 0);
}

void sp_markers_outlook(const struct sp_markers *markers, struct sp_outlook *outlook)
{
    *outlook = (struct sp_outlook){
        .settled_ns = markers->next == SP_NEXT_UNCLAIMED ? markers->next_start.ns : SP_NEVER,
        .period = 1,
        .final = true,
    };
    for (enum sp_phase phase = 0; phase < SP_PHASE_COUNT; phase++)
        outlook->reach[phase] = markers->turns[phase] + (unreported_phases(markers) >> phase & 1);
}

bool sp_markers_may_be_in(const struct sp_markers *markers, enum sp_phase phase)
{
    /* Until the first step, the program is taken to be on its way to its main loop. */
    if (!markers->running)
        return phase != SP_PHASE_EVAL || markers->list->count == 1;
    return markers->phase == phase || (unreported_phases(markers) & 1U << phase);
}
