/* docs/report.md lists the fields. */
#include "base/version.h"
#include "cli/report/report.h"
#include "cli/report/values.h"

static void add_figures(struct sp_text *out, const struct sp_member *member)
{
    const struct sp_figures *figures = &member->figures;
    struct sp_step_analysis mean = sp_figures_mean(figures);
    sp_json_known(out, "gpu_busy_ns", member->has_figures ? figures->gpu_busy_ns : SP_ABSENT);
    sp_json_known(out, "wall_ns", member->has_figures ? mean.time.wall_ns : SP_ABSENT);
    sp_json_known(out, "collective_ns", member->has_figures ? mean.collective_ns : SP_ABSENT);
    sp_json_key(out, "parts");
    sp_text_add(out, member->has_figures ? "{" : "null");
    for (enum sp_part part = 0; member->has_figures && part < SP_PART_COUNT; part++) {
        sp_json_separate(out);
        sp_text_format(out, "\"%s\":", sp_part_key(part));
        sp_text_number(out, mean.time.parts[part]);
    }
    sp_text_add(out, member->has_figures ? "}" : "");
    sp_json_open_array(out, "steps");
    SP_VEC_EACH (step, &figures->steps) {
        struct sp_pace pace = sp_pace_of(step);
        sp_json_open_object(out, "step", step->number);
        sp_json_number(out, "host_ns", step->host_ns);
        sp_json_number(out, "wall_ns", pace.wall_ns);
        sp_json_number(out, "collective_ns", pace.collective_ns);
        sp_json_number(out, "compute_ns", pace.work_ns);
        sp_json_number(out, "idle_ns", pace.idle_ns);
        sp_text_add(out, "}");
    }
    sp_text_add(out, "]");
}

static void add_member(struct sp_text *out, const struct sp_member *member)
{
    sp_json_open_object(out, "rank", member->rank);
    sp_json_text(out, "host", member->host);
    sp_json_known(out, "pid", member->pid);
    sp_json_string(out, "trace", member->trace.path);
    sp_json_bool(out, "complete", member->complete);
    sp_json_text(out, "why", member->why);
    sp_json_known(out, "step_ns", member->step_ns ? member->step_ns : SP_ABSENT);
    add_figures(out, member);
    sp_text_add(out, "}");
}

static void add_straggler(struct sp_text *out, const struct sp_report_window *window)
{
    static const char *const verdicts[] = {"unknown", "none", "varies", "found"};
    static const char *const faults[] = {"unclear", "host", "gpu", "both"};
    const struct sp_straggler *straggler = &window->straggler;
    bool is_late = straggler->verdict >= SP_VERDICT_VARIES;
    sp_text_format(out, ",\"straggler\":{\"verdict\":\"%s\"", verdicts[straggler->verdict]);
    sp_json_ranks(out, "ranks", &window->late_ranks);
    sp_json_string(out, "fault", is_late ? faults[straggler->fault] : NULL);
    sp_json_known(out, "cost_ns", is_late ? straggler->cost_ns : SP_ABSENT);
    sp_json_number(out, "compared", straggler->compared);
    sp_json_string(out, "headline", window->verdict.headline);
    sp_json_string(out, "evidence", window->verdict.evidence);
    sp_text_add(out, "}");
}

static void add_details(struct sp_text *out, const struct sp_report_window *window)
{
    const struct sp_member *shown = window->shown;
    sp_json_known(out, "wall_ns", window->wall_ns ? window->wall_ns : SP_ABSENT);
    sp_json_texts(out, "notes", &window->notes);
    sp_json_text(out, "typical", window->typical);
    sp_json_text(out, "cost", window->cost);
    sp_json_findings(out, "findings", &window->findings);
    sp_json_known(out, "world_size", window->world_size ? window->world_size : SP_ABSENT);
    sp_json_ranks(out, "missing_ranks", &window->attendance.missing);
    sp_json_ranks(out, "duplicate_ranks", &window->attendance.duplicates);
    add_straggler(out, window);
    sp_json_known(out, "shown", shown ? (uint64_t)(shown - window->members.items) : SP_ABSENT);
    sp_json_key(out, "analysis");
    sp_text_add(out, shown && shown->analysis ? shown->analysis : "null");
    sp_json_open_array(out, "ranks");
    SP_VEC_EACH (member, &window->members)
        add_member(out, member);
    sp_text_add(out, "]");
}

static void add_window(struct sp_text *out, const struct sp_report_window *window)
{
    const struct sp_input_window *id = &window->id;
    bool has_steps = !window->is_stepless;
    sp_json_open_object(out, "first_step", has_steps ? id->first_step : SP_ABSENT);
    sp_json_known(out, "last_step", has_steps ? id->last_step : SP_ABSENT);
    sp_json_string(out, "name", id->name);
    sp_json_string(out, "title", window->title);
    sp_json_text(out, "role", id->role);
    sp_json_text(out, "phase", id->phase);
    sp_json_text(out, "tool", window->tool);
    sp_json_number(out, "processes", window->processes ? window->processes : id->traces.count);
    if (window->processes > 0)
        sp_json_bool(out, "complete", window->complete == window->processes);
    else
        sp_json_string(out, "complete", NULL);
    sp_json_text(out, "why", window->why);
    sp_json_known(out, "step_ns",
                  window->step_times.count ? sp_step_span_mean(&window->step_times) : SP_ABSENT);
    sp_json_bool(out, "follow_up", window->is_follow_up);
    sp_json_bool(out, "detailed", window->is_detailed);
    if (window->is_detailed)
        add_details(out, window);
    sp_text_add(out, "}");
}

void sp_report_json(const struct sp_report *report, struct sp_text *out)
{
    const struct sp_report_window *only = report->windows.count == 1 ? report->windows.items : NULL;
    bool is_one_trace = only && only->members.count == 1 && only->shown->has_figures;
    sp_text_add(out, "{\"format\":1,\"version\":\"" SP_VERSION "\"");
    sp_json_string(out, "source", report->inputs.title);
    sp_json_text(out, "command", sp_report_command(report));
    sp_json_number(out, "processes", report->processes.count);
    sp_json_known(out, "gpu_busy_ns", is_one_trace ? only->shown->figures.gpu_busy_ns : SP_ABSENT);
    sp_json_texts(out, "notes", &report->notes);
    sp_json_texts(out, "problems", &report->problems);
    sp_alarms_json(&report->alarms, out);
    sp_json_open_array(out, "windows");
    SP_VEC_EACH (window, &report->windows)
        add_window(out, window);
    sp_text_add(out, "]");
    sp_json_open_array(out, "step_times");
    SP_VEC_EACH (series, &report->series)
        sp_series_json(out, series);
    sp_text_add(out, "]}\n");
}
