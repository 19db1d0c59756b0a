#include "window/router.h"

#include "base/clock.h"
#include "base/log.h"
#include "collect/tool.h"
#include "trace/output.h"
#include "window/replies.h"
#include "window/state.h"
#include "window/stepper.h"
#include "window/window.h"

#include <stdatomic.h>

#define MOST_LOSSES 256
#define MOST_OPEN_RANGES 4096
#define MOST_NAMED_STRAYS 256

/* A kind of call outside every window that had no API record, so that its work has no step. */
struct stray {
    uint8_t op;
    const char *kernel; /* NULL for any */
};

static SP_VEC(struct sp_window *) windows; /* oldest first */
static SP_VEC(struct sp_event) open_ranges;
/* Kept for the whole collection: a window can be back-dated into either. */
static SP_VEC(struct sp_notice) gaps;
static SP_VEC(struct sp_loss) losses;
static SP_VEC(struct stray) strays;
static uint64_t attached_at;
static _Atomic uint32_t windows_over;
static struct sp_window *unsettled; /* takes the drafts while there is no window */
static bool unsettled_is_needed;

static struct sp_window *window_with_id(uint32_t id)
{
    SP_VEC_EACH (window, &windows) {
        if ((*window)->id == id)
            return *window;
    }
    return NULL;
}

static void begin_step(const struct sp_notice *notice)
{
    SP_VEC_EACH (window, &windows) {
        if (!(*window)->timed)
            sp_window_end_step(*window, notice->ns);
    }
    if (notice->window == 0)
        return;
    struct sp_window *window = window_with_id(notice->window);
    if (window) {
        sp_window_begin_step(window, notice->number, notice->ns);
        return;
    }
    window = sp_window_open(notice->window, notice->phase, notice->number, notice->ns);
    if (window && SP_VEC_PUSH(&windows, window)) {
        window->request = notice->request;
        window->timed = notice->timed;
        return;
    }
    sp_reply(notice->request, SP_REPLY_REFUSED, "memory ran out");
    if (window)
        sp_window_discard(window);
    windows_over++;
    sp_log(SP_LOG_INFO, "a step could not be captured: memory ran out");
}

static void count_launches(const struct sp_notice *notice)
{
    struct sp_window *window = window_with_id(notice->window);
    if (window && !window->ended && !window->full)
        window->steps.items[window->steps.count - 1].launches = notice->number;
}

static void end_window(const struct sp_notice *notice)
{
    struct sp_window *window = window_with_id(notice->window);
    if (!window)
        return;
    if (sp_window_end(window) == SP_NEVER) {
        window->ended_by_exit = notice->at_exit;
        window->ended_by_cap = notice->at_cap;
    }
    sp_window_end_step(window, notice->ns);
    window->ended = true;
    if (!window->reason)
        window->reason = notice->reason;
}

/* All but the timed ones, which no count has a part in. */
static void discard_windows(void)
{
    size_t kept = 0;
    SP_VEC_EACH (entry, &windows) {
        if ((*entry)->timed) {
            windows.items[kept++] = *entry;
            continue;
        }
        sp_reply((*entry)->request, SP_REPLY_RECOUNTED, sp_reply_shortfall(SP_END_RECOUNT, 0));
        /* What it took early, for want of room, is gone for the window that replaces it. */
        const struct sp_summary *taken = &(*entry)->summary;
        sp_router_loss(&(struct sp_loss){taken->kernels + taken->copies + taken->memsets,
                                         sp_window_start(*entry), (*entry)->host_end});
        sp_window_discard(*entry);
        windows_over++;
    }
    SP_VEC_TRUNCATE(&windows, kept);
}

void sp_router_notice(const struct sp_notice *notice)
{
    if (notice->kind == SP_NOTICE_STEP)
        begin_step(notice);
    else if (notice->kind == SP_NOTICE_LAUNCHES)
        count_launches(notice);
    else if (notice->kind == SP_NOTICE_WINDOW_END)
        end_window(notice);
    else if (notice->kind == SP_NOTICE_RECOUNT)
        discard_windows();
    else if (notice->kind == SP_NOTICE_ATTACHED)
        attached_at = notice->ns;
    else
        (void)SP_VEC_PUSH(&gaps, *notice);
}

void sp_router_loss(const struct sp_loss *loss)
{
    if (loss->count > 0 && (losses.count == MOST_LOSSES || !SP_VEC_PUSH(&losses, *loss)) &&
        losses.count > 0)
        sp_loss_merge(&losses.items[losses.count - 1], loss);
}

static const struct sp_notice *gap_within(uint64_t start, uint64_t end)
{
    SP_VEC_EACH (gap, &gaps) {
        if (gap->ns <= end && start < gap->until)
            return gap;
    }
    return NULL;
}

static bool wants_gpu_records(void)
{
    return sp_tool(&sp_config)->recorder != NULL;
}

/* While CUPTI is on, its own record of a call is the one to show. */
static bool is_shown_by_cupti(const struct sp_event *event)
{
    return event->kind == SP_EVENT_CALL && wants_gpu_records() &&
           !gap_within(event->start, event->start);
}

struct place {
    struct sp_window *window;
    struct sp_window_step *step;
};

static struct place place_at(uint64_t ns)
{
    SP_VEC_EACH (window, &windows) {
        struct sp_window_step *step = sp_window_step_at(*window, ns);
        if (step)
            return (struct place){*window, step};
    }
    return (struct place){0};
}

static enum sp_route write_event(struct place place, const struct sp_event *event)
{
    if (!place.window)
        return SP_ROUTE_OUTSIDE;
    return sp_window_add(place.window, place.step, event) ? SP_ROUTE_WRITTEN : SP_ROUTE_LOST;
}

static void drop_range(size_t index)
{
    free((char *)open_ranges.items[index].name);
    SP_VEC_REMOVE(&open_ranges, index, 1);
}

static void begin_range(const struct sp_event *event)
{
    if (open_ranges.count == MOST_OPEN_RANGES)
        drop_range(0);
    struct sp_event range = *event;
    range.end = SP_NEVER;
    if (!SP_VEC_PUSH(&open_ranges, range))
        free((char *)range.name);
}

static bool closes(const struct sp_event *event, const struct sp_event *range)
{
    if (event->kind == SP_EVENT_END)
        return range->kind == SP_EVENT_START && range->nvtx.id == event->nvtx.id;
    return range->kind == SP_EVENT_PUSH && range->thread == event->thread &&
           range->nvtx.domain == event->nvtx.domain;
}

/* A range that began before the collection has no start here, and is left out. */
static void end_range(const struct sp_event *event)
{
    for (size_t i = open_ranges.count; i-- > 0;) {
        if (!closes(event, &open_ranges.items[i]))
            continue;
        open_ranges.items[i].end = SP_MAX(event->start, open_ranges.items[i].start);
        SP_VEC_EACH (window, &windows)
            sp_window_add_range(*window, &open_ranges.items[i]);
        drop_range(i);
        return;
    }
}

enum sp_route sp_router_event(const struct sp_event *event)
{
    if (event->kind == SP_EVENT_PUSH || event->kind == SP_EVENT_START) {
        begin_range(event);
        return SP_ROUTE_WRITTEN;
    }
    if (event->kind == SP_EVENT_POP || event->kind == SP_EVENT_END) {
        end_range(event);
        return SP_ROUTE_WRITTEN;
    }
    if (is_shown_by_cupti(event))
        return SP_ROUTE_WRITTEN;
    enum sp_route route = write_event(place_at(event->at), event);
    if (event->kind == SP_EVENT_MARK)
        free((char *)event->name);
    return route;
}

static bool is_stray(uint8_t op, const char *kernel)
{
    SP_VEC_EACH (stray, &strays) {
        if (stray->op == op && (!stray->kernel || stray->kernel == kernel))
            return true;
    }
    return false;
}

static void note_stray_call(const struct sp_event *call)
{
    const char *kernel = strays.count < MOST_NAMED_STRAYS ? call->call.kernel : NULL;
    if (!is_stray(call->op, call->call.kernel))
        (void)SP_VEC_PUSH(&strays, ((struct stray){call->op, kernel}));
}

/* If not, no hooked call made it: NVIDIA's libraries may launch by private means. */
static bool fits_a_stray_call(const struct sp_event *record)
{
    return is_stray(record->gpu.graph ? SP_OP_GRAPH : record->op, record->name);
}

void sp_router_orphan(const struct sp_event *record)
{
    SP_VEC_EACH (entry, &windows) {
        struct sp_window *window = *entry;
        /* Ids are handed out before our hook runs, so those of other steps mingle with its own. */
        if (!window->lacks_record && losses.count == 0 && fits_a_stray_call(record))
            continue;
        if (record->correlation < window->first_correlation ||
            record->correlation > window->last_correlation)
            continue;
        struct sp_window_step *step = sp_window_step_at(window, record->start);
        struct sp_event unlinked = *record;
        unlinked.correlated = false;
        sp_window_add(window, step ? step : &window->steps.items[window->steps.count - 1],
                      &unlinked);
        return;
    }
}

enum sp_route sp_router_call(const struct sp_event *call, bool linked)
{
    struct place place = place_at(call->start);
    if (place.window && !call->recorded)
        place.window->lacks_record = true;
    if (!place.window && !linked && !call->correlated)
        note_stray_call(call);
    if (place.window && sp_op_is_launch(call->op)) {
        place.window->summary.launches++;
        /* A graph may hold nothing but copies. */
        bool may_be_silent =
            linked && call->op == SP_OP_GRAPH && !sp_collects(&sp_config, SP_COLLECT_COPIES);
        place.window->summary.launches_recorded += call->recorded || may_be_silent;
    }
    return linked && place.window ? SP_ROUTE_WRITTEN : write_event(place, call);
}

static void close_window(struct sp_window *window)
{
    uint64_t start = sp_window_start(window);
    uint64_t end = sp_window_end(window);
    SP_VEC_EACH (range, &open_ranges)
        sp_window_add_range(window, range);
    SP_VEC_EACH (loss, &losses) {
        if (loss->from < end && start <= loss->to)
            window->summary.dropped += loss->count;
    }
    const struct sp_notice *gap = gap_within(start, end);
    struct sp_summary *summary = &window->summary;
    summary->host_only = summary->host_only_by_choice = !wants_gpu_records();
    if (gap) {
        summary->host_only = summary->devices.count == 0;
        if (!window->reason || summary->host_only) {
            window->reason = gap->reason;
            window->reason_was_said = gap->said;
        }
    }
    window->attached_at = attached_at;
    sp_window_close(window);
    windows_over++;
}

void sp_router_close_until(uint64_t ns)
{
    for (size_t i = 0; i < windows.count;) {
        struct sp_window *window = windows.items[i];
        sp_window_add_counters(window);
        if (window->full && !window->ended)
            sp_stepper_cut(window->id);
        if (window->ended && sp_window_end(window) <= ns) {
            SP_VEC_REMOVE(&windows, i, 1);
            close_window(window);
        } else {
            i++;
        }
    }
}

static void discard_unsettled(void)
{
    if (unsettled)
        sp_window_discard(unsettled);
    unsettled = NULL;
}

void sp_router_reset(uint64_t closed_ns)
{
    discard_unsettled();
    for (size_t i = open_ranges.count; i-- > 0;) {
        if (open_ranges.items[i].start < closed_ns)
            drop_range(i);
    }
    SP_VEC_FREE(&gaps);
    SP_VEC_FREE(&losses);
    SP_VEC_FREE(&strays);
}

void sp_router_draft(struct sp_event *event, uint64_t ns)
{
    /* A file would fix the rank before its time. */
    if (!sp_identity_is_fixed() || is_shown_by_cupti(event))
        return;
    struct place place = place_at(ns);
    if (windows.count == 0) {
        if (!unsettled)
            unsettled = sp_window_open(0, SP_PHASE_LOOP, SP_UNKNOWN_STEP, ns);
        place = (struct place){unsettled, unsettled ? unsettled->steps.items : NULL};
        unsettled_is_needed = true;
    }
    if (place.window)
        sp_window_draft(place.window, place.step, event);
}

void sp_router_sync(void)
{
    SP_VEC_EACH (window, &windows)
        sp_timeline_sync(&(*window)->timeline);
    if (unsettled && unsettled_is_needed)
        sp_timeline_sync(&unsettled->timeline);
    else
        discard_unsettled();
    unsettled_is_needed = false;
}

uint32_t sp_router_drafts(void)
{
    uint32_t drafts = 0;
    SP_VEC_EACH (window, &windows)
        drafts += (*window)->timeline.draft.number != 0;
    return drafts;
}

uint32_t sp_router_windows_over(void)
{
    return windows_over;
}
