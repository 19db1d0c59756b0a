#include "cli/diff/diff.h"

#include "cli/message.h"
#include "cli/report/phrases.h"
#include "cli/report/stages.h"
#include "trace/read/json_stream.h"

#include <inttypes.h>

static const char *const letters[SP_SIDES] = {"A", "B"};

typedef SP_VEC(struct sp_report_window *) window_list;

/* The last detailed window of each role and phase. */
static window_list candidates_of(const struct sp_report *report)
{
    window_list windows = {0};
    SP_VEC_EACH (window, &report->windows) {
        if (!window->is_detailed || window->members.count == 0)
            continue;
        if (windows.count > 0 &&
            sp_is_same_loop(&windows.items[windows.count - 1]->id, &window->id))
            windows.count--;
        SP_APPEND(&windows, window);
    }
    if (windows.count == 0)
        sp_fail("%s has no window to compare. 'stepprof report' says why",
                sp_shown(report->inputs.title));
    return windows;
}

static bool has_steps(const struct sp_member *member)
{
    return member->has_figures && member->figures.step_count > 0 && !member->host_only;
}

/* Ranks keep step with each other, so one rank's steps show the spread. */
static void measure_spread(struct sp_side *side)
{
    SP_VEC(uint64_t) times = {0};
    SP_VEC_EACH (step, &side->window->shown->figures.steps)
        SP_APPEND(&times, step->time.wall_ns);
    side->has_spread = times.count > 1;
    side->spread_ns = sp_spread_of(times.items, times.count);
    SP_VEC_FREE(&times);
}

static void measure(struct sp_side *side, bool by_parts)
{
    const struct sp_report_window *window = side->window;
    side->steps = window->shown->has_figures ? window->shown->figures.step_count
                                             : window->id.last_step - window->id.first_step + 1;
    side->ranks = window->members.count;
    side->usual_ns = window->shown->usual.ns;
    measure_spread(side);
    if (!by_parts) {
        side->mean.wall_ns = sp_step_span_mean(&window->step_times);
        return;
    }
    uint64_t count = 0;
    SP_VEC_EACH (member, &window->members) {
        if (!has_steps(member))
            continue;
        struct sp_breakdown mean = sp_figures_mean(&member->figures).time;
        side->mean.wall_ns += mean.wall_ns;
        for (enum sp_part part = 0; part < SP_PART_COUNT; part++)
            side->mean.parts[part] += mean.parts[part];
        count++;
    }
    count = SP_MAX(count, 1);
    side->mean.wall_ns /= count;
    for (enum sp_part part = 0; part < SP_PART_COUNT; part++)
        side->mean.parts[part] /= count;
}

static void doubt_side(struct sp_diff *diff, const struct sp_side *side, const char *letter)
{
    const struct sp_report_window *window = side->window;
    if (window->complete < window->processes)
        sp_words_add(&diff->doubts, sp_format("%s is incomplete: %s", letter, window->why));
    if (window->attendance.missing.count > 0)
        sp_words_add(&diff->doubts, sp_format("%s lacks %s", letter,
                                              sp_ranks_phrase(&window->attendance.missing)));
    if (side->mean.wall_ns == 0 || window->is_stepless)
        sp_words_add(
            &diff->doubts,
            sp_format("%s has no steps, so its length depends on what was recorded", letter));
}

static bool differ(const char *a, const char *b)
{
    return *a && *b && strcmp(a, b) != 0;
}

static void doubt_pair(struct sp_diff *diff, const struct sp_side *a, const struct sp_side *b)
{
    const struct sp_input_window *ids[] = {&a->window->id, &b->window->id};
    /* An explicit marker calls any loop `loop`. */
    if (differ(ids[SP_A]->role, ids[SP_B]->role) ||
        (differ(ids[SP_A]->phase, ids[SP_B]->phase) && strcmp(ids[SP_A]->phase, "loop") != 0 &&
         strcmp(ids[SP_B]->phase, "loop") != 0))
        sp_words_add(&diff->doubts, sp_format("A and B are of different loops, %s and %s",
                                              ids[SP_A]->name, ids[SP_B]->name));
    uint64_t worlds[] = {a->window->world_size, b->window->world_size};
    if (worlds[SP_A] && worlds[SP_B] && worlds[SP_A] != worlds[SP_B])
        sp_words_add(&diff->doubts, sp_format("A is of a job with %s, and B of one with %" PRIu64,
                                              sp_counted(worlds[SP_A], "rank"), worlds[SP_B]));
    if (differ(a->window->tool, b->window->tool) ||
        a->window->shown->host_only != b->window->shown->host_only)
        sp_words_add(&diff->doubts, "A and B were recorded by tools that cost differently");
    else if (!*a->window->tool != !*b->window->tool)
        sp_words_add(&diff->notes,
                     "A and B come from different profilers, whose own costs differ.");
}

/* The same rank on both sides, if they have one. */
static void choose_members(struct sp_diff *diff, struct sp_side *sides)
{
    sides[SP_B].member = sides[SP_B].window->shown;
    sides[SP_A].member = sides[SP_A].window->shown;
    SP_VEC_EACH (member, &sides[SP_A].window->members) {
        if (member->rank == sides[SP_B].member->rank && has_steps(member))
            sides[SP_A].member = member;
    }
    for (enum sp_side_id id = 0; id < SP_SIDES; id++) {
        if (!sp_report_open_member(&diff->reports[id], sides[id].window, sides[id].member)) {
            sp_words_add(&diff->notes, sp_format("%s has no trace that can be read, so kernels, "
                                                 "copies and syncs are not compared.",
                                                 letters[id]));
            sides[SP_A].member = sides[SP_B].member = NULL;
            return;
        }
    }
}

static void compare(struct sp_diff *diff, struct sp_report_window *a, struct sp_report_window *b)
{
    struct sp_comparison comparison = {.sides = {{.window = a}, {.window = b}}};
    struct sp_side *sides = comparison.sides;
    comparison.has_parts = has_steps(a->shown) && has_steps(b->shown);
    for (enum sp_side_id id = 0; id < SP_SIDES; id++) {
        measure(&sides[id], comparison.has_parts);
        doubt_side(diff, &sides[id], letters[id]);
    }
    doubt_pair(diff, &sides[SP_A], &sides[SP_B]);

    uint64_t before = sides[SP_A].mean.wall_ns;
    uint64_t after = sides[SP_B].mean.wall_ns;
    comparison.has_spread = sides[SP_A].has_spread && sides[SP_B].has_spread;
    comparison.spread_ns = sp_spread_joined(sides[SP_A].spread_ns, sides[SP_B].spread_ns);
    comparison.is_within_spread =
        comparison.has_spread &&
        SP_MAX(before, after) - SP_MIN(before, after) <= comparison.spread_ns;
    comparison.is_over = diff->limit && sp_allowance_is_exceeded(diff->allowance, before, after);
    diff->is_over |= comparison.is_over;
    if (comparison.has_parts)
        choose_members(diff, sides);
    if (sides[SP_A].member && sides[SP_B].member && !sp_diff_compare_tables(&comparison))
        sp_words_add(&diff->notes, "A and B have no kernel in common. Are they of one program?");
    /* A side that makes no claim would seem to have lost all its findings. */
    if (comparison.has_parts && !*a->shown->figures.withheld && !*b->shown->figures.withheld)
        sp_diff_compare_findings(&comparison);
    SP_APPEND(&diff->comparisons, comparison);
}

static struct sp_report_window *partner_of(const struct sp_report_window *window,
                                           const window_list *others)
{
    SP_VEC_EACH (other, others) {
        if (sp_is_same_loop(&window->id, &(*other)->id))
            return *other;
    }
    return NULL;
}

static void doubt_the_rest(struct sp_diff *diff, const window_list *lists, bool is_paired)
{
    for (enum sp_side_id id = 0; id < SP_SIDES; id++) {
        const struct sp_report *report = &diff->reports[id];
        SP_VEC_EACH (window, &lists[id]) {
            if (!is_paired && !partner_of(*window, &lists[!id]))
                sp_words_add(&diff->doubts, sp_format("only %s has a window such as %s",
                                                      letters[id], (*window)->title));
        }
        if (sp_report_status(report) != SP_STATUS_OK)
            sp_words_add(&diff->doubts, sp_format("some of %s could not be read", letters[id]));
        if (report->inputs.partials.count > 0)
            sp_words_add(&diff->doubts,
                         sp_format("%s has %s, of a window that was never finished", letters[id],
                                   sp_counted(report->inputs.partials.count, "partial file")));
    }
}

void sp_diff_compare(struct sp_diff *diff)
{
    window_list lists[SP_SIDES] = {candidates_of(&diff->reports[SP_A]),
                                   candidates_of(&diff->reports[SP_B])};
    bool is_paired = lists[SP_A].count == 1 && lists[SP_B].count == 1;
    SP_VEC_EACH (window, &lists[SP_A]) {
        struct sp_report_window *partner =
            is_paired ? lists[SP_B].items[0] : partner_of(*window, &lists[SP_B]);
        if (partner)
            compare(diff, *window, partner);
    }
    if (diff->comparisons.count == 0)
        sp_fail("A and B have no role and phase in common. Name a window's folder for each");
    doubt_the_rest(diff, lists, is_paired);
    SP_VEC_FREE(&lists[SP_A]);
    SP_VEC_FREE(&lists[SP_B]);
}

const char *sp_diff_outcome(const struct sp_diff *diff)
{
    if (diff->doubts.count > 0)
        return sp_format("UNDECIDED: --fail-over %s cannot be judged, because %s.", diff->limit,
                         diff->doubts.items[0]);
    return diff->is_over
               ? sp_format("FAILED: B's step is slower by more than %s.", diff->limit)
               : sp_format("PASSED: B's step is not slower by more than %s.", diff->limit);
}
