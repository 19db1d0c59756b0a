#include "steps/markers.h"

#include "steps/kernel_traits.h"

bool sp_marker_is_sync(enum sp_marker_kind kind)
{
    return kind >= SP_MARKER_SYNC && kind <= SP_MARKER_SYNC_EVENT;
}

static bool ends_turn(enum sp_marker_kind kind, const struct sp_signal *signal)
{
    switch (kind) {
    case SP_MARKER_SYNC_DEVICE:
        return signal->kind == SP_SIGNAL_SYNC_DEVICE;
    case SP_MARKER_SYNC_STREAM:
        return signal->kind == SP_SIGNAL_SYNC_STREAM;
    case SP_MARKER_SYNC_EVENT:
        return signal->kind == SP_SIGNAL_SYNC_EVENT;
    default:
        return sp_signal_is_sync(signal);
    }
}

static bool follows_sync(struct sp_markers *markers, const struct sp_signal *signal)
{
    if (sp_signal_is_launch(signal) || signal->kind == SP_SIGNAL_UPLOAD) {
        bool starts = markers->ended || markers->turns == 0;
        markers->ended = false;
        return starts;
    }
    /* A turn that has launched nothing goes on, so syncs with no launch between count once. */
    if (ends_turn(markers->kind, signal) && signal->at.launch > markers->start.launch)
        markers->ended = true;
    return false;
}

static bool starts_run(struct sp_markers *markers, const struct sp_signal *signal)
{
    if (signal->kind != SP_SIGNAL_KERNEL || !(signal->traits & SP_TRAIT_MARKED))
        return false;
    bool starts = markers->turns == 0 || signal->at.launch > markers->run_end;
    markers->run_end = SP_MAX(markers->run_end, signal->at.launch + 1);
    return starts;
}

static bool starts_turn(struct sp_markers *markers, const struct sp_signal *signal)
{
    switch (markers->kind) {
    case SP_MARKER_KERNEL:
        return starts_run(markers, signal);
    case SP_MARKER_GRAPH:
        return signal->kind == SP_SIGNAL_GRAPH;
    case SP_MARKER_LAUNCH:
        return sp_signal_is_launch(signal);
    case SP_MARKER_NVTX:
        return signal->kind == SP_SIGNAL_MARK;
    default:
        return follows_sync(markers, signal);
    }
}

void sp_markers_feed(struct sp_markers *markers, const struct sp_signal *signal)
{
    if (!starts_turn(markers, signal))
        return;
    /* Hits on two threads at once can arrive out of order; turns never do. */
    markers->start.launch = SP_MAX(markers->start.launch, signal->at.launch);
    markers->start.ns = SP_MAX(markers->start.ns, signal->at.ns);
    markers->start.sync_ns = signal->at.sync_ns;
    markers->sink.begin(markers->sink.context, SP_PHASE_LOOP, ++markers->turns, &markers->start);
}
