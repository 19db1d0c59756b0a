/* What a reader has to know before trusting the figures. */
#include "base/phase.h"
#include "cli/paths.h"
#include "cli/quote.h"
#include "cli/report/phrases.h"
#include "cli/report/stages.h"
#include "trace/read/json_stream.h"

#include <ctype.h>

#define MOST_REASONS 6

static void note_incomplete(struct sp_report_window *window)
{
    sp_rank_list ranks = {0};
    SP_VEC_EACH (member, &window->members) {
        if (!member->complete && member->rank != SP_ABSENT && window->members.count > 1)
            SP_APPEND(&ranks, member->rank);
    }
    if (window->complete < window->processes)
        sp_words_add(&window->notes, sp_format("Incomplete%s%s: %s.", ranks.count ? " on " : "",
                                               ranks.count ? sp_ranks_phrase(&ranks) : "",
                                               *window->why ? window->why : "no reason is given"));
    SP_VEC_FREE(&ranks);
}

static void note_what_is_lacking(struct sp_report_window *window)
{
    uint64_t lacking = 0;
    SP_VEC_EACH (member, &window->members)
        lacking += !member->has_figures;
    const struct sp_member *shown = window->shown;
    const char *note = NULL;
    if (sp_is_choice("nsys|ncu", window->tool))
        note = sp_format("This window was recorded by %s, so its GPU work is in that tool's own "
                         "report. stepprof has only its step times.",
                         window->tool);
    else if (lacking == window->members.count)
        note = "There is no trace that can be read, so only the step times are known.";
    else if (lacking > 0)
        note = sp_format("For %s there is no trace that can be read.", sp_counted(lacking, "rank"));
    else if (strcmp(window->id.phase, SP_TIMED) == 0)
        note = "This window went by the clock, so the whole of it is taken as one step.";
    else if (window->is_stepless)
        note = "No step is marked, so the whole of a trace is taken as one step.";
    if (note)
        sp_words_add(&window->notes, note);
    if (!shown || !shown->has_figures)
        return;
    const struct sp_figures *figures = &shown->figures;
    bool is_cut =
        shown->complete && figures->step_count <= window->id.last_step - window->id.first_step;
    if (!shown->is_from_trace &&
        (is_cut || (figures->steps.count < figures->step_count && window->processes > 1)))
        sp_words_add(
            &window->notes,
            sp_format("The ledgers have only its first %s one by one. --traces reads them all.",
                      sp_counted(shown->figures.steps.count, "step")));
}

static const char *as_sentence(const char *clause)
{
    return *clause ? sp_format("%c%s.", toupper((unsigned char)*clause), clause + 1) : "";
}

static void word_circumstances(struct sp_report_window *window)
{
    const struct sp_member *shown = window->shown;
    const struct sp_process *process = shown ? shown->process : NULL;
    struct sp_text text = {0};
    window->typical = window->cost = "";
    if (!process || shown->usual.window_ns == 0)
        return;
    const struct sp_usual_step *usual = &shown->usual;
    uint64_t busy_ns = shown->figures.gpu_busy_ns / SP_MAX(shown->figures.step_count, 1);
    if (usual->steps >= SP_FEWEST_OTHER_STEPS &&
        sp_text_why_times_mislead(&text, usual->window_launches, usual->launches, usual->steps,
                                  SP_MIN(usual->ns, usual->window_ns), busy_ns)) {
        window->typical = as_sentence(sp_keep(&text));
        return;
    }
    if (process->during_ns > 0)
        sp_text_cost(&text, process->before_ns, process->during_ns, process->after_ns);
    window->cost = as_sentence(sp_keep(&text));
    window->typical = as_sentence(usual->comparison);
}

void sp_report_note_window(struct sp_report_window *window)
{
    note_incomplete(window);
    note_what_is_lacking(window);
    word_circumstances(window);
}

static void add_reason(struct sp_report *report, size_t first, const char *reason)
{
    for (size_t i = first; i < report->notes.count; i++) {
        if (strcmp(report->notes.items[i], reason) == 0)
            return;
    }
    if (report->notes.count - first < MOST_REASONS)
        sp_words_add(&report->notes, reason);
}

static void note_why_no_window(struct sp_report *report)
{
    sp_words_add(&report->notes, "This run has no window.");
    /* Their messages would only say the same again. */
    if (report->alarms.hangs.count > 0 || report->alarms.stalls.count > 0)
        return;
    size_t first = report->notes.count;
    SP_VEC_EACH (process, &report->processes) {
        SP_VEC_EACH (note, &(*process)->notes)
            add_reason(report, first, sp_format("It said: %s", *note));
    }
    SP_VEC_EACH (process, &report->processes) {
        add_reason(report, first,
                   *(*process)->ending
                       ? sp_format("A ledger ends: %s.", (*process)->ending)
                       : "A ledger has no end: its process was killed, or still runs.");
    }
}

static void note_partial_files(struct sp_report *report)
{
    const sp_input_files *partials = &report->inputs.partials;
    sp_words_add(&report->notes,
                 sp_format("Not in this report: %s, of a window that is still open or whose "
                           "process was killed. For a trace, run: stepprof recover %s",
                           sp_counted(partials->count, "partial file"),
                           sp_quote_for_sh(sp_folder_of(partials->items->path))));
}

static void note_damaged_ledgers(struct sp_report *report)
{
    uint64_t lines = 0;
    const char *first = "";
    SP_VEC_EACH (process, &report->processes) {
        first = lines == 0 ? (*process)->first_damage : first;
        lines += (*process)->damaged_lines;
    }
    if (lines > 0)
        sp_words_add(&report->notes,
                     sp_format("Not in this report: %s, cut short or not a JSON object with a "
                               "type. %s %s.",
                               sp_counted(lines, "damaged ledger line"),
                               lines == 1 ? "It is" : "The first is", first));
}

void sp_report_note_run(struct sp_report *report)
{
    if (report->windows.count == 0)
        note_why_no_window(report);
    if (report->inputs.partials.count > 0)
        note_partial_files(report);
    note_damaged_ledgers(report);
}
