/* Which windows a report lists, and which it details. */
#include "cli/report/phrases.h"
#include "cli/report/stages.h"

bool sp_report_wants(const struct sp_report *report, const struct sp_input_window *window)
{
    bool is_in_part = report->inputs.parts.count == 0;
    SP_VEC_EACH (part, &report->inputs.parts)
        is_in_part |= strcmp(*part, window->name) == 0 || strcmp(*part, window->role) == 0;
    return is_in_part && sp_input_window_matches(window, report->inputs.window);
}

static int by_window(const void *left, const void *right)
{
    const struct sp_report_window *a = left;
    const struct sp_report_window *b = right;
    int order = sp_input_window_compare(&a->id, &b->id);
    order = order ? order : SP_ORDER(a->id.first_step, b->id.first_step);
    if (order || !a->is_loose || !b->is_loose)
        return order;
    return strverscmp(a->members.items->trace.path, b->members.items->trace.path);
}

static void drop_unwanted_windows(struct sp_report *report)
{
    sp_words names = {0};
    size_t kept = 0;
    SP_VEC_EACH (window, &report->windows) {
        sp_words_add(&names, window->id.name);
        if (sp_report_wants(report, &window->id))
            report->windows.items[kept++] = *window;
    }
    if (kept == 0 && report->inputs.window && names.count > 0)
        sp_refuse_window(report->inputs.title, report->inputs.window, &names);
    report->windows.count = kept;
    SP_VEC_FREE(&names);
}

static void absorb(struct sp_report_window *longer, struct sp_report_window *shorter)
{
    longer->processes += shorter->processes;
    longer->is_follow_up |= shorter->is_follow_up;
    longer->complete += shorter->complete;
    longer->why = *longer->why ? longer->why : shorter->why;
    sp_step_span_join(&longer->step_times, &shorter->step_times);
    SP_VEC_EACH (member, &shorter->members)
        SP_APPEND(&longer->members, *member);
    SP_VEC_FREE(&shorter->members);
    sp_input_files traces = {0}; /* the inputs own the two lists */
    SP_VEC_EACH (trace, &longer->id.traces)
        SP_APPEND(&traces, *trace);
    SP_VEC_EACH (trace, &shorter->id.traces)
        SP_APPEND(&traces, *trace);
    longer->id.traces = traces;
}

/* A kill or a cap ends a window at different steps on different ranks, and so in different folders.
 */
static void join_cut_windows(struct sp_report *report)
{
    size_t kept = 0;
    SP_VEC_EACH (window, &report->windows) {
        struct sp_report_window *last = &report->windows.items[kept - (kept > 0)];
        if (kept > 0 && !last->is_loose && !window->is_loose && !window->is_stepless &&
            sp_is_same_loop(&last->id, &window->id) &&
            last->id.first_step == window->id.first_step) {
            absorb(window, last);
            kept--;
        }
        report->windows.items[kept++] = *window;
    }
    report->windows.count = kept;
}

/* A window that was asked for beats a follow-up, of which that of the gravest stall is best. */
static int merit(const struct sp_report *report, const struct sp_report_window *window)
{
    bool is_known = window->members.count > 0 || window->id.traces.count > 0;
    bool is_gravest = report->alarms.stalls.count > 0 &&
                      strcmp(report->alarms.stalls.items->window, window->id.name) == 0;
    int quality = is_known + (window->members.count > 0 && window->complete > 0);
    return 3 * quality + (window->is_follow_up ? is_gravest : 2);
}

/* Unless the user has chosen, the last of each role and phase that is complete on some rank. */
static void choose_detailed_windows(struct sp_report *report)
{
    bool is_chosen = report->inputs.window || report->inputs.parts.count > 0;
    struct sp_report_window *best = NULL;
    SP_VEC_EACH (window, &report->windows) {
        if (is_chosen || window->is_loose) {
            window->is_detailed = true;
            continue;
        }
        bool is_rival = best && sp_is_same_loop(&best->id, &window->id);
        if (is_rival && merit(report, window) < merit(report, best))
            continue;
        if (is_rival)
            best->is_detailed = false;
        best = window;
        best->is_detailed = true;
    }
    for (size_t i = report->windows.count; i > 0 && report->windows.count - i < report->recent; i--)
        report->windows.items[i - 1].is_detailed = true;
}

void sp_report_choose_windows(struct sp_report *report)
{
    SP_SORT(&report->windows, by_window);
    drop_unwanted_windows(report);
    join_cut_windows(report);
    choose_detailed_windows(report);
}
