/* Makes one entry of the incidents that have the same cause at the same place. */
#include "cli/report/incidents.h"
#include "cli/report/phrases.h"
#include "cli/report/stages.h"

#include <inttypes.h>

/* Intervals within this part of their median are alike. */
#define ALIKE 10

static int by_stall(const struct sp_slow_line *a, const struct sp_slow_line *b)
{
    int order = strcmp(a->phase, b->phase);
    order = order ? order : SP_ORDER(a->is_at_fault, b->is_at_fault);
    order = order ? order : strcmp(a->cause, b->cause);
    return order ? order : strcmp(a->place, b->place);
}

static int by_stall_and_step(const void *left, const void *right)
{
    const struct sp_slow_line *a = ((const struct sp_incident *)left)->chief;
    const struct sp_slow_line *b = ((const struct sp_incident *)right)->chief;
    int order = by_stall(a, b);
    return order ? order : SP_ORDER(a->step, b->step);
}

/* If at least three in four of two or more intervals are alike. */
static uint64_t period_of(const struct sp_incident *incidents, size_t count)
{
    SP_VEC(uint64_t) intervals = {0};
    for (size_t i = 1; i < count; i++)
        SP_APPEND(&intervals, incidents[i].chief->step - incidents[i - 1].chief->step);
    uint64_t median = sp_median(intervals.items, intervals.count);
    size_t alike = 0;
    SP_VEC_EACH (interval, &intervals)
        alike += SP_MAX(*interval, median) - SP_MIN(*interval, median) <= median / ALIKE;
    SP_VEC_FREE(&intervals);
    return median > 0 && alike >= 2 && alike * 4 >= (count - 1) * 3 ? median : SP_ABSENT;
}

static const char *blame(const struct sp_stall *stall, size_t processes)
{
    size_t count = stall->at_fault.count;
    const char *waited = sp_format("%s waited", stall->waiting.count == 1
                                                    ? sp_ranks_phrase(&stall->waiting)
                                                    : sp_counted(stall->waiting.count, "rank"));
    if (processes == 1)
        return "";
    if (count == 0)
        return sp_format(": %s, and none shows a cause on its host", waited);
    if (count == processes && stall->waiting.count == 0)
        return ", with the same cause on every rank";
    return sp_format(": %s %s at fault%s%s", sp_ranks_phrase(&stall->at_fault),
                     count == 1 ? "is" : "are", stall->waiting.count ? ", and " : "",
                     stall->waiting.count ? waited : "");
}

static void word(struct sp_stall *stall, size_t processes, size_t listed)
{
    const struct sp_slow_line *line = stall->longest;
    const char *role = line->process->role;
    stall->headline =
        sp_format("%s%s%s step %" PRIu64 " took %s against %s%s", role, *role ? " " : "",
                  line->phase, line->step, sp_duration(line->dur_ns), sp_duration(line->usual_ns),
                  blame(stall, processes));
    const char *period = stall->every_steps == SP_ABSENT
                             ? ""
                             : sp_format(", every %s", sp_counted(stall->every_steps, "step"));
    const char *which =
        listed < stall->occurrences ? sp_format("The %zu that still have lines", listed) : "They";
    stall->repeats = stall->occurrences == 1
                         ? ""
                         : sp_format("%s%s. %s lie in %s, and lost %s in all.",
                                     sp_counted(stall->occurrences, "time"), period, which,
                                     sp_steps_phrase(stall->first_step, stall->last_step),
                                     sp_duration(stall->lost_ns));
}

/* Only the first of a recurring stall has a trace and a window. The longest's are preferred. */
static void take_files(struct sp_stall *stall, const struct sp_slow_line *line)
{
    if (line->is_at_fault != stall->longest->is_at_fault)
        return;
    if (*line->trace && !*stall->trace)
        stall->trace = sp_path_in_run(line->process, line->trace);
    if (*line->window && !*stall->window)
        stall->window = line->window;
}

static struct sp_stall stall_of(const struct sp_incident *incidents, size_t count, size_t processes)
{
    struct sp_stall stall = {
        .longest = incidents->chief,
        .first_step = incidents->chief->step,
        .last_step = incidents[count - 1].chief->step,
        .occurrences = count,
        .every_steps = period_of(incidents, count),
        .trace = "",
        .window = "",
    };
    for (const struct sp_incident *each = incidents; each < incidents + count; each++) {
        const struct sp_slow_line *chief = each->chief;
        stall.lost_ns += sp_lost_ns(chief);
        if (sp_lost_ns(chief) > sp_lost_ns(stall.longest))
            stall.longest = chief;
        /* Rotation may have dropped the earlier lines. */
        if (chief->is_at_fault)
            stall.occurrences = SP_MAX(stall.occurrences, chief->occurrence);
    }
    take_files(&stall, stall.longest);
    for (const struct sp_incident *each = incidents; each < incidents + count; each++) {
        take_files(&stall, each->chief);
        SP_VEC_EACH (line, &each->lines) {
            if ((*line)->is_at_fault)
                SP_APPEND(&stall.at_fault, (*line)->process->rank);
            else if (each->chief == stall.longest)
                SP_APPEND(&stall.waiting, (*line)->process->rank);
        }
    }
    sp_rank_list_settle(&stall.at_fault);
    sp_rank_list_settle(&stall.waiting);
    word(&stall, processes, count);
    return stall;
}

/* Where windows are chosen, only the stalls of a chosen role, or that led to a chosen window. */
static bool is_wanted(const struct sp_report *report, const struct sp_stall *stall)
{
    struct sp_input_window window = sp_input_window_named(stall->window);
    window.role = stall->longest->process->role;
    window.phase = *window.phase ? window.phase : stall->longest->phase;
    return sp_report_wants(report, &window);
}

static void add_role(struct sp_report *report, const char *role)
{
    sp_slow_lines lines = {0};
    sp_rank_list ranks = {0};
    SP_VEC_EACH (process, &report->processes) {
        if (strcmp((*process)->role, role) != 0)
            continue;
        SP_APPEND(&ranks, (*process)->rank);
        SP_VEC_EACH (line, &(*process)->slow_lines) {
            line->process = *process;
            SP_APPEND(&lines, line);
        }
    }
    sp_rank_list_settle(&ranks);
    /* One rank of a larger job may have waited for another. */
    size_t processes = ranks.count;
    SP_VEC_EACH (line, &lines) {
        if ((*line)->process->world_size != SP_ABSENT)
            processes = SP_MAX(processes, (*line)->process->world_size);
    }
    sp_incidents incidents = sp_incidents_of(&lines, processes);
    SP_SORT(&incidents, by_stall_and_step);
    for (size_t first = 0, next = 0; first < incidents.count; first = next) {
        while (next < incidents.count &&
               by_stall(incidents.items[first].chief, incidents.items[next].chief) == 0)
            next++;
        struct sp_stall stall = stall_of(incidents.items + first, next - first, processes);
        if (is_wanted(report, &stall))
            SP_APPEND(&report->alarms.stalls, stall);
    }
    SP_VEC_EACH (incident, &incidents)
        SP_VEC_FREE(&incident->lines);
    SP_VEC_FREE(&incidents);
    SP_VEC_FREE(&lines);
    SP_VEC_FREE(&ranks);
}

static int by_time_lost(const void *left, const void *right)
{
    const struct sp_stall *a = left;
    const struct sp_stall *b = right;
    return a->lost_ns != b->lost_ns ? SP_ORDER(b->lost_ns, a->lost_ns)
                                    : strcmp(a->headline, b->headline);
}

void sp_report_find_stalls(struct sp_report *report)
{
    struct sp_names roles = {0};
    SP_VEC_EACH (process, &report->processes) {
        size_t known = roles.texts.count;
        if ((*process)->slow_lines.count > 0 &&
            sp_names_add(&roles, sp_format("/%s", (*process)->role)) > known)
            add_role(report, (*process)->role);
        report->alarms.passed_over = SP_MAX(report->alarms.passed_over, (*process)->passed_over);
    }
    if (roles.failed)
        sp_out_of_memory();
    sp_names_free(&roles);
    SP_SORT(&report->alarms.stalls, by_time_lost);
}
