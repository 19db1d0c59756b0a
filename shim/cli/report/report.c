#include "cli/arguments.h"
#include "cli/message.h"
#include "cli/paths.h"
#include "cli/report/phrases.h"
#include "cli/report/stages.h"
#include "trace/read/json_stream.h"

#include <inttypes.h>

#define MOST_SAID 10

void sp_report_add_problem(struct sp_report *report, const char *problem)
{
    sp_meter_end(&report->meter);
    if (report->problems.count <= MOST_SAID)
        sp_say("%s", report->problems.count < MOST_SAID
                         ? problem
                         : "more files cannot be read; 'stepprof report --json' names each");
    sp_words_add(&report->problems, problem);
}

struct sp_series *sp_report_series(struct sp_report *report, const char *role, const char *phase)
{
    SP_VEC_EACH (series, &report->series) {
        if (strcmp(series->role, role) == 0 && strcmp(series->phase, phase) == 0)
            return series;
    }
    SP_APPEND(&report->series, ((struct sp_series){.role = role, .phase = phase}));
    return &report->series.items[report->series.count - 1];
}

void sp_report_count_in(struct sp_report_window *window, bool complete, const char *why,
                        uint64_t step_ns)
{
    window->processes++;
    window->complete += complete;
    if (!complete && !*window->why)
        window->why = sp_format("%s", why);
    struct sp_step_span mean = sp_step_span_of(&(struct sp_step_time){.dur_ns = step_ns});
    if (step_ns > 0)
        sp_step_span_join(&window->step_times, &mean);
}

const char *sp_member_name(const struct sp_member *member)
{
    if (member->rank != SP_ABSENT)
        return sp_format("rank %" PRIu64, member->rank);
    return member->trace.path ? sp_file_name(member->trace.path) : "a process";
}

static const char *title_of(const struct sp_report_window *window)
{
    const struct sp_input_window *id = &window->id;
    const char *steps = window->is_stepless ? "" : sp_steps_phrase(id->first_step, id->last_step);
    const char *owner = *id->phase ? id->role : id->name;
    if (window->is_loose && window->members.count == 1 && window->members.items->trace.path)
        owner = sp_file_name(window->members.items->trace.path);
    if (!*owner && !*steps)
        return "traces without steps";
    return sp_format("%s%s%s%s%s", owner, *owner && *steps ? ", " : "", id->phase,
                     *id->phase ? " " : "", steps);
}

static void detail(struct sp_report *report, struct sp_report_window *window, bool all_traces)
{
    sp_report_read_traces(report, window, all_traces);
    sp_report_compare_ranks(report, window);
    window->processes = window->complete = 0;
    window->step_times = (struct sp_step_span){0};
    window->why = "";
    uint64_t timed = 0;
    SP_VEC_EACH (member, &window->members) {
        sp_report_count_in(window, member->complete, member->why, member->step_ns);
        window->wall_ns += sp_figures_mean(&member->figures).time.wall_ns;
        timed += member->has_figures;
    }
    window->wall_ns /= SP_MAX(timed, 1);
    sp_report_note_window(window);
}

/* With no ledger, the steps in the traces are all that is known of the run. */
static void add_series_of_traces(struct sp_report *report, const struct sp_report_window *window)
{
    SP_VEC_EACH (member, &window->members) {
        struct sp_phase_steps phase = {0};
        SP_VEC_EACH (step, &member->figures.steps)
            SP_APPEND(&phase.steps,
                      ((struct sp_step_time){step->number, step->host_ns, step->sync_ns, 0, 0}));
        if (phase.steps.count > 0)
            sp_series_add(sp_report_series(report, window->id.role, window->id.phase), &phase);
        SP_VEC_FREE(&phase.steps);
    }
}

static int by_role_and_phase(const void *left, const void *right)
{
    const struct sp_series *a = left;
    const struct sp_series *b = right;
    int order = strcmp(a->role, b->role);
    return order ? order : strcmp(b->phase, a->phase);
}

static void require_content(const struct sp_report *report)
{
    const struct sp_inputs *inputs = &report->inputs;
    bool has_content = report->processes.count > 0 || inputs->partials.count > 0;
    SP_VEC_EACH (window, &report->windows)
        has_content = has_content || !window->is_detailed || window->members.count > 0;
    if (has_content)
        return;
    if (report->problems.count > 0)
        exit(SP_STATUS_FAILED);
    sp_fail("%s has no ledger or trace%s", sp_shown(inputs->title),
            inputs->ranks ? sp_format(" for --ranks=%s", sp_shown(inputs->ranks)) : "");
}

/* `report` has only its wishes. */
static struct sp_report make(const struct sp_invocation *invocation, const sp_words *operands,
                             struct sp_report report)
{
    bool all_traces = sp_argument_switch(invocation, "traces");
    report.inputs = sp_inputs_find(invocation, operands);
    sp_report_read_ledgers(&report);
    sp_report_find_hangs(&report);
    sp_report_find_stalls(&report);
    sp_report_choose_windows(&report);
    SP_VEC_EACH (window, &report.windows) {
        if (window->is_detailed)
            detail(&report, window, all_traces);
        window->title = title_of(window);
    }
    require_content(&report);

    if (report.processes.count == 0 && report.windows.count == 1)
        add_series_of_traces(&report, report.windows.items);
    SP_VEC_EACH (series, &report.series)
        sp_series_finish(series);
    SP_SORT(&report.series, by_role_and_phase);
    sp_report_note_run(&report);
    return report;
}

struct sp_report sp_report_make(const struct sp_invocation *invocation, const sp_words *operands,
                                size_t recent)
{
    return make(invocation, operands, (struct sp_report){.recent = recent});
}

struct sp_report sp_report_make_for_diff(const struct sp_invocation *invocation,
                                         const sp_words *operands)
{
    return make(invocation, operands, (struct sp_report){.is_exhaustive = true});
}

const char *sp_report_command(const struct sp_report *report)
{
    return report->processes.count > 0 ? report->processes.items[0]->command : "";
}

enum sp_status sp_report_status(const struct sp_report *report)
{
    return report->problems.count > 0 || report->inputs.is_unread ? SP_STATUS_FAILED : SP_STATUS_OK;
}
