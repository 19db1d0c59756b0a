#include "cli/report/layout.h"
#include "cli/report/phrases.h"
#include "cli/report/stages.h"
#include "trace/read/json_stream.h"

#include <inttypes.h>

#define MOST_FINDINGS 8
#define MOST_RANKS 8
#define MOST_WINDOWS 12
#define BAR_COLUMNS 30

static void add_finding(struct sp_text *out, const struct sp_report_window *window,
                        const struct sp_report_finding *finding)
{
    const char *headline = finding->headline;
    if (window->members.count > 1 && strcmp(finding->kind, "straggler") != 0) {
        const char *more = sp_format(", and on %" PRIu64 " more", finding->rank_count - 1);
        headline = sp_format("%s, on %s%s", headline,
                             sp_member_name(&(struct sp_member){.rank = finding->rank}),
                             finding->rank_count > 1 ? more : "");
    }
    sp_layout_paragraph(out, sp_format("  %td. ", finding - window->findings.items + 1), headline);
    sp_layout_paragraph(out, "     Measured: ", finding->evidence);
    sp_layout_paragraph(out, "     Remedy:   ",
                        sp_format("%s It could save up to %s per step.", finding->remedy,
                                  sp_duration(finding->saving_ns)));
}

static void add_findings(struct sp_text *out, const struct sp_report_window *window)
{
    const char *withheld = window->shown->figures.withheld;
    sp_layout_heading(out, "Findings");
    for (size_t i = 0; i < SP_MIN(window->findings.count, MOST_FINDINGS); i++)
        add_finding(out, window, &window->findings.items[i]);
    if (window->findings.count > MOST_FINDINGS)
        sp_text_format(out, "  --json has %zu more.\n", window->findings.count - MOST_FINDINGS);
    if (*withheld)
        sp_layout_paragraph(out, "  ", sp_format("No claim is made: %s.", withheld));
    else if (window->findings.count == 0)
        sp_text_add(out, "  None: nothing was found that a known fix would save much of.\n");
}

static void add_breakdown(struct sp_text *out, const struct sp_report_window *window)
{
    const struct sp_member *shown = window->shown;
    struct sp_breakdown mean = sp_figures_mean(&shown->figures).time;
    const char *whose = "";
    if (window->members.count > 1)
        whose = sp_format(", on %s, the %s", sp_member_name(shown),
                          window->straggler.verdict == SP_VERDICT_FOUND ? "latest" : "median");
    sp_layout_heading(out, sp_format("Where a step's %s go%s", sp_duration(mean.wall_ns), whose));
    for (enum sp_part part = 0; part < SP_PART_COUNT; part++) {
        uint64_t percent = SP_MIN(sp_percent(mean.parts[part], mean.wall_ns), 100);
        int bar = (int)((percent * BAR_COLUMNS + 50) / 100);
        if (mean.parts[part] > 0)
            sp_text_format(out, "  %-26s %9s %3" PRIu64 "%%%s%.*s\n", sp_part_label(part),
                           sp_duration(mean.parts[part]), percent, bar ? "  " : "", bar,
                           "##############################");
    }
}

static const char *bandwidth(const struct sp_table_row *row)
{
    struct sp_text text = {0};
    sp_text_bandwidth(&text, row->bytes, row->dur_ns);
    return sp_keep(&text);
}

static const char *gpu_time(const struct sp_table_row *row, uint64_t steps)
{
    return sp_duration(row->gpu_ns / steps);
}

static void add_table(struct sp_text *out, const struct sp_figures *figures, enum sp_table_id id)
{
    static const struct {
        const char *title, *extra;
        size_t rows;
    } looks[SP_TABLE_COUNT] = {
        [SP_TABLE_KERNELS] = {"Top kernels, per step", NULL, 8},
        [SP_TABLE_COPIES] = {"Copies, per step", "rate", 5},
        [SP_TABLE_SYNCS] = {"Waits in syncs, per step", NULL, 5},
        [SP_TABLE_RANGES] = {"Ranges, per step", "GPU time", 8},
    };
    const sp_table *table = &figures->tables[id];
    uint64_t steps = SP_MAX(figures->step_count, 1);
    if (table->count == 0)
        return;
    sp_layout_heading(out, looks[id].title);
    sp_text_format(out, "  %9s %7s%s\n", "time", "count",
                   looks[id].extra ? sp_format(" %9s", looks[id].extra) : "");
    for (size_t i = 0; i < SP_MIN(table->count, looks[id].rows); i++) {
        const struct sp_table_row *row = &table->items[i];
        sp_text_format(out, "  %9s %7s", sp_duration(row->dur_ns / steps),
                       sp_count_per_step(row->count, steps));
        if (looks[id].extra)
            sp_text_format(out, " %9s",
                           id == SP_TABLE_COPIES ? bandwidth(row) : gpu_time(row, steps));
        sp_text_add(out, "  ");
        sp_layout_row_name(out, id, row->name, row->where);
    }
}

static int by_collectives(const void *left, const void *right)
{
    const struct sp_member *a = *(const struct sp_member *const *)left;
    const struct sp_member *b = *(const struct sp_member *const *)right;
    int order = SP_ORDER(sp_figures_mean(&a->figures).collective_ns,
                         sp_figures_mean(&b->figures).collective_ns);
    return order ? order : SP_ORDER(a, b);
}

static void add_rank(struct sp_text *out, const struct sp_member *member)
{
    struct sp_step_analysis mean = sp_figures_mean(&member->figures);
    struct sp_pace pace = sp_pace_of(&mean);
    sp_text_format(out, "  %6s %9s %11s %9s %9s",
                   member->rank == SP_ABSENT ? "?" : sp_format("%" PRIu64, member->rank),
                   sp_duration(pace.wall_ns), sp_duration(pace.collective_ns),
                   sp_duration(pace.work_ns), sp_duration(pace.idle_ns));
    const char *remark = member->complete ? "" : "  (incomplete)";
    sp_layout_name(out, sp_format("%s%s%s", remark, *member->host ? "  " : "", member->host));
}

static void add_ranks(struct sp_text *out, const struct sp_report_window *window)
{
    SP_VEC(const struct sp_member *) sorted = {0};
    SP_VEC_EACH (member, &window->members) {
        if (member->has_figures)
            SP_APPEND(&sorted, member);
    }
    SP_SORT(&sorted, by_collectives);
    sp_layout_heading(out, "Ranks, per step, from the shortest collectives to the longest");
    sp_text_format(out, "  %6s %9s %11s %9s %9s\n", "rank", "step", "collectives", "compute",
                   "idle");
    for (size_t i = 0; i < sorted.count; i++) {
        if (sorted.count <= MOST_RANKS + 1 || i < MOST_RANKS - 2 || i + 2 >= sorted.count)
            add_rank(out, sorted.items[i]);
        else if (i == MOST_RANKS - 2)
            sp_text_format(out, "     ... %zu more\n", sorted.count - MOST_RANKS);
    }
    SP_VEC_FREE(&sorted);
}

static void add_window(struct sp_text *out, const struct sp_report_window *window)
{
    const struct sp_member *shown = window->shown;
    const char *who = "";
    if (window->members.count > 1)
        who = sp_format(", on %s",
                        sp_counted(window->members.count,
                                   window->attendance.duplicates.count ? "process" : "rank"));
    else if (shown && shown->rank != SP_ABSENT && window->world_size > 1)
        who = sp_format(", on rank %" PRIu64 " of %" PRIu64, shown->rank, window->world_size);
    uint64_t step_ns = window->wall_ns ? window->wall_ns : sp_step_span_mean(&window->step_times);
    const char *time = step_ns ? sp_format(": %s per step", sp_duration(step_ns)) : "";
    sp_text_add(out, "\n");
    sp_layout_paragraph(out, "== ", sp_format("%s%s%s", window->title, who, time));
    SP_VEC_EACH (note, &window->notes)
        sp_layout_paragraph(out, "  ", *note);
    bool has_figures = shown && shown->has_figures;
    if (has_figures)
        add_findings(out, window);
    sp_words context = {0};
    if (window->members.count > 1 && window->straggler.verdict < SP_VERDICT_VARIES)
        sp_words_add(&context,
                     sp_format("%s. %s", window->verdict.headline, window->verdict.evidence));
    if (*window->typical)
        sp_words_add(&context, window->typical);
    if (*window->cost)
        sp_words_add(&context, window->cost);
    sp_text_add(out, context.count > 0 ? "\n" : "");
    SP_VEC_EACH (sentence, &context)
        sp_layout_paragraph(out, "  ", *sentence);
    if (!has_figures)
        return;
    add_breakdown(out, window);
    if (window->members.count > 1)
        add_ranks(out, window);
    for (enum sp_table_id table = 0; table < SP_TABLE_COUNT; table++)
        add_table(out, &shown->figures, table);
    if (!shown->is_from_trace && shown->trace.path && window->id.traces.count > 0)
        sp_layout_heading(out, sp_format("That is from the ledgers. For one rank's copies, syncs "
                                         "and ranges, add --ranks %" PRIu64 ".",
                                         shown->rank));
}

static void add_window_list(struct sp_text *out, const struct sp_report *report)
{
    sp_layout_heading(out, sp_format("%s. --window NAME shows another, and --window all each",
                                     sp_counted(report->windows.count, "window")));
    sp_text_format(out, "  %9s %6s  %-10s  %s\n", "host step", "ranks", "", "name");
    size_t hidden = report->windows.count - SP_MIN(report->windows.count, MOST_WINDOWS);
    if (hidden > 0)
        sp_text_format(out, "        ... %zu before these; --json has all\n", hidden);
    for (size_t i = hidden; i < report->windows.count; i++) {
        const struct sp_report_window *window = &report->windows.items[i];
        const char *state = window->is_detailed ? "shown" : "";
        sp_text_format(
            out, "  %9s %6" PRIu64 "  %-10s  ",
            window->step_times.count ? sp_duration(sp_step_span_mean(&window->step_times)) : "?",
            window->processes ? window->processes : window->id.traces.count,
            window->complete < window->processes ? "incomplete" : state);
        sp_layout_name(out, *window->id.name ? window->id.name : window->title);
    }
}

void sp_report_text(const struct sp_report *report, struct sp_text *out)
{
    sp_layout_paragraph(out, "", report->inputs.title);
    if (*sp_report_command(report)) {
        sp_text_add(out, "  ");
        sp_layout_name(out, sp_report_command(report));
    }
    SP_VEC_EACH (note, &report->notes)
        sp_layout_paragraph(out, "  ", *note);
    if (report->problems.count > 0)
        sp_text_format(out, "  Not in this report: %s that could not be read.\n",
                       sp_counted(report->problems.count, "file"));
    sp_alarms_text(&report->alarms, out);
    bool has_others = false;
    SP_VEC_EACH (window, &report->windows) {
        has_others = has_others || !window->is_detailed;
        if (window->is_detailed)
            add_window(out, window);
    }
    if (report->processes.count > 0) {
        SP_VEC_EACH (series, &report->series)
            sp_series_text(out, series);
    }
    if (has_others)
        add_window_list(out, report);
}
