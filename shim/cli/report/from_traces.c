/* One recording is held at a time. */
#include "analysis/render.h"
#include "cli/load.h"
#include "cli/paths.h"
#include "cli/report/phrases.h"
#include "cli/report/stages.h"
#include "settings/processes.h"

#include <inttypes.h>

/* Beyond this, the trace of the rank that is shown is read a second time. */
#define MOST_KEPT_BYTES ((size_t)16 << 20)

/* What a trace says of the window that it is part of. */
struct loose_trace {
    struct sp_member member;
    const char *role, *phase, *tool;
    bool has_steps;
    uint64_t first_step, last_step;
};

static const char *name_in(const struct sp_recording *recording, sp_name name)
{
    return sp_format("%s", sp_names_text(&recording->names, name));
}

static void take_identity(struct loose_trace *trace, const struct sp_recording *recording,
                          const struct sp_origin *origin)
{
    struct sp_member *member = &trace->member;
    if (!member->process) {
        member->rank = recording->rank == SP_NO_RANK ? member->trace.rank : recording->rank;
        member->world_size = recording->world_size ? recording->world_size : SP_ABSENT;
        member->pid = origin->pid;
        member->host = name_in(recording, recording->host);
    }
    member->host_only = recording->host_only;
    if (recording->gaps || origin->shortfall) {
        member->complete = false;
        member->why = name_in(recording, recording->gaps ? recording->gaps : origin->shortfall);
    }
    trace->role = name_in(recording, origin->role);
    trace->phase = name_in(recording, recording->phase);
    trace->tool = name_in(recording, origin->tool);
    trace->has_steps = recording->steps.count > 0;
    trace->first_step = trace->has_steps ? UINT64_MAX : 0;
    SP_VEC_EACH (step, &recording->steps) {
        trace->first_step = SP_MIN(trace->first_step, step->number);
        trace->last_step = SP_MAX(trace->last_step, step->number);
    }
}

static void take_analysis(struct sp_member *member, struct sp_recording *recording,
                          enum sp_detail detail, bool must_keep)
{
    static size_t kept_bytes;
    struct sp_analysis analysis;
    struct sp_text json = {0};
    if (!sp_analyse(recording, &analysis))
        sp_out_of_memory();
    sp_text_add(&json, "{\"format\":1");
    sp_analysis_json(&analysis, recording, detail, &json);
    sp_text_add(&json, "}");
    sp_analysis_free(&analysis);

    sp_figures_free(&member->figures);
    if (json.failed || !sp_figures_read(json.data, false, &member->figures))
        sp_out_of_memory();
    member->has_figures = member->is_from_trace = true;
    if (!member->process)
        member->step_ns = sp_figures_mean(&member->figures).host_ns;
    kept_bytes += json.length;
    member->analysis = must_keep || kept_bytes <= MOST_KEPT_BYTES ? sp_keep(&json) : NULL;
    sp_text_free(&json);
}

static bool load(struct sp_report *report, struct loose_trace *trace, bool must_keep)
{
    struct sp_recording recording;
    struct sp_origin origin;
    const char *problem = sp_load(&trace->member.trace, &recording, &origin);
    if (problem) {
        sp_report_add_problem(report, problem);
        trace->member.trace.path = NULL;
        return false;
    }
    take_identity(trace, &recording, &origin);
    bool is_wanted = trace->member.rank == SP_ABSENT ||
                     sp_ranks_include(report->inputs.ranks, trace->member.rank);
    if (is_wanted)
        take_analysis(&trace->member, &recording, report->is_exhaustive ? SP_EXHAUSTIVE : SP_FULL,
                      must_keep);
    sp_recording_free(&recording);
    return is_wanted;
}

static bool load_member(struct sp_report *report, struct sp_member *member, bool must_keep)
{
    struct loose_trace trace = {.member = *member};
    bool is_loaded = load(report, &trace, must_keep);
    *member = trace.member;
    return is_loaded;
}

static struct sp_member member_for(const struct sp_input_file *trace)
{
    return (struct sp_member){.rank = trace->rank,
                              .pid = SP_ABSENT,
                              .world_size = SP_ABSENT,
                              .host = "",
                              .trace = *trace,
                              .complete = true,
                              .why = ""};
}

static void add_unnamed_traces(struct sp_report_window *window)
{
    struct sp_names named = {0};
    SP_VEC_EACH (member, &window->members) {
        if (member->trace.path)
            sp_names_add(&named, sp_file_name(member->trace.path));
    }
    size_t count = named.texts.count;
    SP_VEC_EACH (trace, &window->id.traces) {
        if (sp_names_add(&named, sp_file_name(trace->path)) > count)
            SP_APPEND(&window->members, member_for(trace));
    }
    if (named.failed)
        sp_out_of_memory();
    sp_names_free(&named);
}

/* A run's ledgers may have been copied without its traces. */
static bool is_listed(const struct sp_report_window *window, const struct sp_member *member)
{
    SP_VEC_EACH (trace, &window->id.traces) {
        if (strcmp(sp_file_name(trace->path), sp_file_name(member->trace.path)) == 0)
            return true;
    }
    return false;
}

void sp_report_read_traces(struct sp_report *report, struct sp_report_window *window, bool all)
{
    add_unnamed_traces(window);
    bool is_alone = window->members.count == 1;
    report->meter = sp_meter_start("the traces", window->members.count);
    size_t kept = 0;
    SP_VEC_EACH (member, &window->members) {
        bool is_due = member->trace.path && !member->is_from_trace &&
                      (all || !member->has_figures || (is_alone && is_listed(window, member)));
        if (!is_due || load_member(report, member, is_alone) || member->process)
            window->members.items[kept++] = *member;
        sp_meter_show(&report->meter, kept);
    }
    window->members.count = kept;
    sp_meter_end(&report->meter);
}

void sp_report_show_member(struct sp_report *report, struct sp_member *member)
{
    if (member->has_figures && !member->analysis)
        load_member(report, member, true);
    /* The JSON report repeats it, and yajl lets some bad UTF-8 pass. */
    if (member->analysis && !sp_is_utf8(member->analysis))
        member->analysis = NULL;
    if (member->analysis) {
        sp_figures_free(&member->figures);
        if (!sp_figures_read(member->analysis, true, &member->figures))
            sp_out_of_memory();
    }
}

bool sp_report_open_member(struct sp_report *report, const struct sp_report_window *window,
                           struct sp_member *member)
{
    if (!member->is_from_trace && member->trace.path && is_listed(window, member))
        load_member(report, member, true);
    sp_report_show_member(report, member);
    return member->is_from_trace && member->analysis;
}

static bool is_of_a_job(const struct loose_trace *trace)
{
    return trace->member.rank != SP_ABSENT && trace->member.world_size != 1;
}

static int by_job(const struct loose_trace *a, const struct loose_trace *b)
{
    int order = SP_ORDER(is_of_a_job(b), is_of_a_job(a));
    order = order ? order : SP_ORDER(a->member.world_size, b->member.world_size);
    order = order ? order : strcmp(a->role, b->role);
    return order ? order : strcmp(b->phase, a->phase);
}

static int by_job_and_steps(const void *left, const void *right)
{
    const struct loose_trace *a = left;
    const struct loose_trace *b = right;
    int order = by_job(a, b);
    order = order ? order : SP_ORDER(a->first_step, b->first_step);
    return order ? order : strverscmp(a->member.trace.path, b->member.trace.path);
}

/* How many, from `first` on, are the ranks of one window. */
static size_t window_size(const struct loose_trace *first, const struct loose_trace *end)
{
    const struct loose_trace *next = first + 1;
    const struct loose_trace *stepped = first; /* a trace that was cut short may have no step */
    bool has_other_rank = false;
    for (; next < end && is_of_a_job(first) && by_job(first, next) == 0; next++) {
        stepped = stepped->has_steps ? stepped : next;
        if (next->first_step > stepped->last_step)
            break;
        has_other_rank = has_other_rank || next->member.rank != first->member.rank;
    }
    return has_other_rank ? (size_t)(next - first) : 1;
}

static void add_loose_window(struct sp_report *report, const char *folder,
                             const struct loose_trace *traces, size_t count)
{
    const struct loose_trace *last = &traces[count - 1];
    struct sp_report_window window = {
        .id = {folder, last->role, last->phase, last->first_step, last->last_step, {0}},
        .tool = last->tool,
        .why = "",
        .is_loose = true,
        .is_stepless = true,
    };
    for (size_t i = 0; i < count; i++) {
        SP_APPEND(&window.members, traces[i].member);
        window.is_stepless &= !traces[i].has_steps;
        window.id.last_step = SP_MAX(window.id.last_step, traces[i].last_step);
    }
    if (!*folder && *last->phase)
        window.id.name =
            sp_format("%s%s%s-%" PRIu64 "-%" PRIu64, last->role, *last->role ? "/" : "",
                      last->phase, window.id.first_step, window.id.last_step);
    SP_APPEND(&report->windows, window);
}

void sp_report_add_loose_traces(struct sp_report *report, const struct sp_input_window *folder)
{
    SP_VEC(struct loose_trace) traces = {0};
    report->meter = sp_meter_start("the traces", folder->traces.count);
    SP_VEC_EACH (file, &folder->traces) {
        struct loose_trace trace = {.member = member_for(file)};
        /* A pipe cannot be read twice. */
        if (load(report, &trace, !file->output && !sp_is_file(file->path)))
            SP_APPEND(&traces, trace);
        sp_meter_show(&report->meter, (uint64_t)(file - folder->traces.items));
    }
    sp_meter_end(&report->meter);
    SP_SORT(&traces, by_job_and_steps);
    for (size_t first = 0, count = 0; first < traces.count; first += count) {
        count = window_size(traces.items + first, traces.items + traces.count);
        add_loose_window(report, folder->name, traces.items + first, count);
    }
    SP_VEC_FREE(&traces);
}
