#include "cli/paths.h"
#include "cli/report/phrases.h"
#include "cli/report/stages.h"
#include "settings/processes.h"
#include "trace/read/json_stream.h"

/* How far back, in one phase of one process, a complete window is looked for. */
#define MOST_CANDIDATES 8

struct gathering {
    struct sp_report *report;
    struct sp_names names; /* name N is that of window N - 1 */
};

static struct sp_report_window *window_of(struct gathering *gathering,
                                          const struct sp_window_line *line)
{
    struct sp_report *report = gathering->report;
    sp_name number = sp_names_add(&gathering->names, sp_text_string(&line->name));
    if (number == 0)
        sp_out_of_memory();
    if (number > report->windows.count) {
        struct sp_report_window window = {
            .id = sp_input_window_named(sp_copy(&line->name)),
            .tool = sp_copy(&line->tool),
            .why = "",
        };
        window.is_stepless = !*window.id.phase;
        SP_APPEND(&report->windows, window);
    }
    return &report->windows.items[number - 1];
}

/* Those outside all windows. The first includes set-up, so it is left out. */
struct other_steps {
    const struct sp_phase_steps *all;
    SP_VEC(uint64_t) times; /* sorted */
    uint64_t launches;      /* the median */
};

static struct other_steps other_steps(const struct sp_history *history,
                                      const struct sp_phase_steps *phase)
{
    SP_VEC(struct sp_step_span) windows = {0};
    SP_VEC_EACH (line, &history->windows) {
        struct sp_step_span span = {.first_step = line->first_step, .last_step = line->last_step};
        if (sp_text_is(&line->phase, phase->phase))
            SP_APPEND(&windows, span);
    }
    SP_SORT(&windows, sp_by_first_step);
    struct other_steps others = {.all = phase};
    SP_VEC(uint64_t) launches = {0};
    for (size_t i = phase->older.count == 0, next = 0; i < phase->steps.count; i++) {
        const struct sp_step_time *step = &phase->steps.items[i];
        while (next < windows.count && windows.items[next].last_step < step->step)
            next++;
        if (next < windows.count && step->step >= windows.items[next].first_step)
            continue;
        SP_APPEND(&others.times, step->dur_ns);
        SP_APPEND(&launches, step->launches);
    }
    SP_SORT(&others.times, sp_by_size);
    others.launches = sp_median(launches.items, launches.count);
    SP_VEC_FREE(&launches);
    SP_VEC_FREE(&windows);
    return others;
}

static struct sp_member member_of(const struct sp_process *process,
                                  const struct sp_window_line *line)
{
    struct sp_member member = {
        .rank = process->rank,
        .pid = process->pid,
        .world_size = process->world_size,
        .host = process->host,
        .process = process,
        .complete = line->complete,
        .host_only = line->host_only,
        .why = sp_copy(&line->why),
        .step_ns = line->step_ns,
    };
    if (line->trace.length > 0) {
        const char *folder = sp_folder_of(process->ledger->path);
        member.trace = (struct sp_input_file){
            sp_run_in(folder, line->trace.data).path,
            process->ledger->output ? process->ledger->output : folder, process->rank};
    }
    const char *analysis = sp_copy(&line->analysis);
    member.has_figures = sp_figures_read(analysis, false, &member.figures);
    member.analysis = member.has_figures ? analysis : NULL;
    return member;
}

static size_t count_steps_before(const struct sp_phase_steps *phase, uint64_t number)
{
    size_t low = 0;
    for (size_t high = phase->steps.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (phase->steps.items[middle].step < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/*
 * By the window's step lines, not by its own step time: a discrete window times only a part of each
 * step. A step that the exit ended includes the program's shutdown.
 */
static struct sp_usual_step compare_with_others(const struct sp_window_line *line,
                                                const struct other_steps *others)
{
    size_t count = others->times.count;
    struct sp_usual_step usual = {.steps = count, .launches = others->launches, .comparison = ""};
    if (count > 0)
        usual.ns = others->times.items[(count - 1) / 2];
    if (!others->all)
        return usual;
    size_t first = count_steps_before(others->all, line->first_step);
    size_t end = count_steps_before(others->all, line->last_step + !line->ended_by_exit);
    if (end <= first)
        return usual;
    for (size_t i = first; i < end; i++) {
        usual.window_ns += others->all->steps.items[i].dur_ns;
        usual.window_launches += others->all->steps.items[i].launches;
    }
    usual.window_ns /= end - first;
    usual.window_launches /= end - first;
    struct sp_text text = {0};
    sp_text_typical_of_sorted(&text, usual.window_ns, others->times.items, count);
    usual.comparison = sp_keep(&text);
    return usual;
}

/* Of one phase of one process. */
struct candidates {
    struct other_steps others;
    size_t count, follow_ups;
    bool has_complete;
};

static void add_windows(struct gathering *gathering, const struct sp_history *history,
                        const struct sp_process *process)
{
    const struct sp_report *report = gathering->report;
    bool is_chosen = report->inputs.window || report->inputs.parts.count > 0;
    /* The last is for a phase with no step line. */
    struct candidates *by_phase = calloc(history->phases.count + 1, sizeof *by_phase);
    if (!by_phase)
        sp_out_of_memory();
    for (size_t i = 0; i < history->phases.count; i++)
        by_phase[i].others = other_steps(history, &history->phases.items[i]);

    for (size_t left = history->windows.count; left > 0; left--) {
        const struct sp_window_line *line = &history->windows.items[left - 1];
        struct sp_report_window *window = window_of(gathering, line);
        sp_report_count_in(window, line->complete, sp_text_string(&line->why), line->step_ns);
        struct candidates *phase = by_phase;
        SP_VEC_EACH (steps, &history->phases) {
            if (sp_text_is(&line->phase, steps->phase))
                break;
            phase++;
        }
        bool is_candidate = phase->count < report->recent ||
                            (!phase->has_complete && phase->count < MOST_CANDIDATES);
        /* Other ranks lack it, so it must not displace a window that all have. */
        if (line->is_follow_up)
            is_candidate = phase->follow_ups++ < SP_MAX(MOST_CANDIDATES, report->recent);
        window->is_follow_up |= line->is_follow_up;
        if (is_chosen ? !sp_report_wants(report, &window->id) : !is_candidate)
            continue;
        phase->count += !line->is_follow_up;
        phase->has_complete |= line->complete && !line->is_follow_up;
        struct sp_member member = member_of(process, line);
        member.usual = compare_with_others(line, &phase->others);
        SP_APPEND(&window->members, member);
    }
    for (size_t i = 0; i < history->phases.count; i++)
        SP_VEC_FREE(&by_phase[i].others.times);
    free(by_phase);
}

static void take_history(void *context, const struct sp_history *history)
{
    struct gathering *gathering = context;
    struct sp_report *report = gathering->report;
    if (history->process.rank != SP_ABSENT &&
        !sp_ranks_include(report->inputs.ranks, history->process.rank))
        return;
    struct sp_process *process = malloc(sizeof *process);
    if (!process)
        sp_out_of_memory();
    *process = history->process;
    SP_APPEND(&report->processes, process);
    SP_VEC_EACH (phase, &history->phases) {
        if (phase->steps.count > 0 || phase->older.count > 0)
            sp_series_add(sp_report_series(report, process->role, phase->phase), phase);
    }
    add_windows(gathering, history, process);
}

static void take_problem(void *context, const char *problem)
{
    sp_report_add_problem(((struct gathering *)context)->report, problem);
}

/* The windows that have a folder, with or without a ledger's line. */
static void add_folders(struct gathering *gathering)
{
    struct sp_report *report = gathering->report;
    size_t in_ledgers = report->windows.count;
    SP_VEC_EACH (folder, &report->inputs.windows) {
        sp_name number = sp_names_add(&gathering->names, folder->name);
        if (number > 0 && number <= in_ledgers) {
            report->windows.items[number - 1].id.traces = folder->traces;
        } else if (*folder->phase) {
            struct sp_report_window window = {.id = *folder, .tool = "", .why = ""};
            SP_APPEND(&report->windows, window);
        } else {
            sp_report_add_loose_traces(report, folder);
        }
    }
}

void sp_report_read_ledgers(struct sp_report *report)
{
    struct gathering gathering = {.report = report};
    sp_histories_read(&report->inputs.ledgers,
                      &(struct sp_history_visitor){take_history, take_problem, &gathering});
    add_folders(&gathering);
    sp_names_free(&gathering.names);
}
