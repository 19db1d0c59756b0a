#include "steps/edges.h"

#include "steps/selection.h"

/* One step is no evidence that the next is as long. */
#define FEWEST_TO_FORESEE 2

void sp_edges_step(struct sp_edges *edges, enum sp_phase phase, uint64_t step,
                   uint64_t first_launch)
{
    /* A first step includes set-up. */
    if (edges->reported.number != 0 && !edges->reported_is_first) {
        struct sp_pace *pace = &edges->pace[edges->reported.phase];
        pace->lengths[pace->measured++ % SP_PACE_STEPS] = first_launch - edges->reported_start;
    }
    edges->reported = (struct sp_step_name){phase, step};
    edges->reported_is_first = edges->pace[phase].last_step == 0;
    edges->reported_start = first_launch;
    edges->pace[phase].last_step = step;
    edges->reported_is_over = edges->next_is_wanted = false;
    edges->foreseen.number = 0;
}

void sp_edges_recount(struct sp_edges *edges)
{
    *edges = (struct sp_edges){.is_early = edges->is_early};
}

/* All that is known as a call is made. */
struct view {
    const struct sp_edges *edges;
    const struct sp_counter *counter;
    uint64_t elapsed;                     /* launches since the reported step began */
    uint64_t measured, shortest, longest; /* the recent steps of its phase */
};

static struct view view_at(const struct sp_edges *edges, const struct sp_counter *counter,
                           uint64_t launches)
{
    const struct sp_pace *pace = &edges->pace[edges->reported.phase];
    struct view view = {
        .edges = edges,
        .counter = counter,
        .elapsed = launches - SP_MIN(launches, edges->reported_start),
        .measured = SP_MIN(pace->measured, SP_PACE_STEPS),
        .shortest = UINT64_MAX,
    };
    for (size_t i = 0; i < view.measured; i++) {
        view.shortest = SP_MIN(view.shortest, pace->lengths[i]);
        view.longest = SP_MAX(view.longest, pace->lengths[i]);
    }
    return view;
}

static bool may_have_begun(const struct view *view, enum sp_phase phase, uint64_t step)
{
    return sp_counter_turns_until(view->counter, phase, step) == 0;
}

static uint64_t next_step(const struct view *view, enum sp_phase phase)
{
    uint64_t last = view->edges->pace[phase].last_step;
    return last ? last + 1 : sp_counter_first_step(view->counter, phase);
}

static bool is_reported_phase(const struct view *view, enum sp_phase phase)
{
    return view->edges->reported.number != 0 && view->edges->reported.phase == phase;
}

/* Whether there has been room for the steps before `step`, at `length` launches each. */
static bool has_had_room(const struct view *view, uint64_t step, uint64_t length)
{
    return view->elapsed / (step - view->edges->reported.number) >= length;
}

/* Whether the step may begin with this very call, before `auto` can suspect it. */
static bool may_begin_unseen(const struct view *view, struct sp_step_name step)
{
    if (!view->counter->automatic || !may_have_begun(view, step.phase, step.number - 1))
        return false;
    /* Training resumes soon after an evaluation, but the next evaluation may be hours away. */
    if (!is_reported_phase(view, step.phase))
        return step.phase != SP_PHASE_EVAL ||
               may_have_begun(view, SP_PHASE_EVAL, next_step(view, SP_PHASE_EVAL));
    if (view->measured < FEWEST_TO_FORESEE || view->edges->is_early)
        return true;
    /* Steps that vary may be shorter than any so far, by as much again. */
    uint64_t spread = view->longest - view->shortest;
    return has_had_room(view, step.number, view->shortest - SP_MIN(view->shortest, spread));
}

static bool has_probably_begun(const struct view *view, struct sp_step_name step)
{
    bool suspected = may_have_begun(view, step.phase, step.number);
    if (!is_reported_phase(view, step.phase) || view->measured == 0)
        return false;
    bool steady = view->measured >= FEWEST_TO_FORESEE && view->shortest == view->longest;
    return (suspected || steady) && has_had_room(view, step.number, view->shortest);
}

static bool reported_step_seems_over(const struct view *view)
{
    enum sp_phase phase = view->edges->reported.phase;
    /* `auto` reports a plain loop's steps within a few launches, so they need no guess. */
    if (view->measured == 0 || view->elapsed < view->longest ||
        (view->counter->automatic && phase == SP_PHASE_LOOP))
        return false;
    if (!view->counter->automatic)
        return view->counter->markers.next == SP_NEXT_UNCLAIMED;
    return may_have_begun(view, phase, next_step(view, phase)) ||
           may_have_begun(view, SP_PHASE_TRAIN, next_step(view, SP_PHASE_TRAIN));
}

static void foresee(struct sp_edges *edges, const struct view *view, enum sp_phase phase)
{
    struct sp_range window;
    uint64_t next = next_step(view, phase);
    if (!sp_next_window(view->counter->settings, phase, next, &window))
        return;
    struct sp_step_name wanted = {phase, SP_MAX(next, window.first)};
    if (!may_have_begun(view, phase, wanted.number) && !may_begin_unseen(view, wanted))
        return;
    edges->next_is_wanted = true;
    if (has_probably_begun(view, wanted))
        edges->foreseen = wanted;
}

/* Whether the time cap has ended the window that the settings would keep the next step for. */
static bool was_cut(const struct sp_plan *plan, const struct view *view, enum sp_phase phase)
{
    uint64_t next = next_step(view, phase);
    struct sp_range window;
    if (!sp_next_window(plan->settings, phase, next, &window) || window.first >= next)
        return false;
    for (size_t i = plan->undone; i < plan->entries.count; i++) {
        const struct sp_plan_entry *entry = &plan->entries.items[i];
        if (entry->state != SP_RANGE_DONE && (entry->range.phases & 1U << phase) &&
            entry->range.end == window.end)
            return false;
    }
    return true;
}

struct sp_aim sp_edges_aim(struct sp_edges *edges, const struct sp_plan *plan,
                           const struct sp_counter *counter, uint64_t launches)
{
    const struct sp_marker_list *markers = &plan->settings->markers;
    struct sp_aim aim = {0};
    if (!sp_markers_back_date(markers))
        return plan->keeping ? (struct sp_aim){plan->keeping->window, edges->reported} : aim;

    struct view view = view_at(edges, counter, launches);
    if (plan->keeping && reported_step_seems_over(&view))
        edges->reported_is_over = true;
    for (enum sp_phase phase = 0; phase < SP_PHASE_COUNT; phase++) {
        if ((markers->phases & 1U << phase) && !was_cut(plan, &view, phase))
            foresee(edges, &view, phase);
    }
    bool keeps_reported = plan->keeping && !edges->reported_is_over;
    aim.stretch = keeps_reported || (edges->next_is_wanted && !sp_plan_done(plan));
    edges->is_early = aim.stretch && !plan->keeping;
    if (aim.stretch && edges->foreseen.number != 0)
        aim.step = edges->foreseen;
    else if (keeps_reported)
        aim.step = edges->reported;
    return aim;
}
