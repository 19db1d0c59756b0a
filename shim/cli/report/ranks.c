/* What one window's ranks say together. */
#include "base/phase.h"
#include "cli/report/phrases.h"
#include "cli/report/stages.h"
#include "settings/processes.h"
#include "trace/read/json_stream.h"

#include <inttypes.h>

#define MOST_KINDS 64

static int by_rank_and_time(const void *left, const void *right)
{
    const struct sp_member *a = left;
    const struct sp_member *b = right;
    int order = SP_ORDER(a->rank, b->rank);
    order = order ? order : SP_ORDER(a->figures.start_ns, b->figures.start_ns);
    return order ? order : SP_ORDER(a->pid, b->pid);
}

/* What became of the first missing rank, as far as the run's folder tells. */
static const char *fate_of(const struct sp_report *report, const struct sp_report_window *window)
{
    uint64_t rank = window->attendance.missing.items[0];
    const char *who = sp_format(" Rank %" PRIu64, rank);
    SP_VEC_EACH (partial, &report->inputs.partials) {
        if (partial->rank == rank)
            return sp_format("%s has a partial file.", who);
    }
    SP_VEC_EACH (process, &report->processes) {
        if ((*process)->rank != rank || strcmp((*process)->role, window->id.role) != 0)
            continue;
        return *(*process)->ending
                   ? sp_format("%s ended without this window: %s.", who, (*process)->ending)
                   : sp_format("%s has a ledger with no end: it was killed, or still runs.", who);
    }
    return report->processes.count > 0 ? sp_format("%s has no ledger here.", who) : "";
}

/* Each rank decides for itself whether to save evidence, and which steps to capture after it. */
static bool is_by_own_choice(const struct sp_report_window *window)
{
    const char *path = window->members.count > 0 ? window->members.items->trace.path : NULL;
    return window->is_follow_up || (path && sp_is_evidence_trace(path));
}

static void take_attendance(const struct sp_report *report, struct sp_report_window *window)
{
    sp_rank_list present = {0};
    struct sp_roll_call call = {.present = &present, .asked_for = report->inputs.ranks};
    SP_VEC_EACH (member, &window->members) {
        if (member->rank != SP_ABSENT)
            SP_APPEND(&present, member->rank);
        if (member->world_size != SP_ABSENT)
            call.world_size = SP_MAX(call.world_size, member->world_size);
        if (member->process && *member->process->ranks_setting)
            (void)sp_parse_ranks(member->process->ranks_setting, &call.profiled);
    }
    window->world_size = call.world_size;
    if (window->is_follow_up)
        sp_words_add(&window->notes,
                     "This window follows a slow step. Each rank chooses such steps "
                     "for itself, so others may have other steps, or none.");
    else if (is_by_own_choice(window))
        sp_words_add(&window->notes,
                     "This is evidence: a slow step beside a normal one, or the calls before a "
                     "hang. Means over it are not those of the run.");
    if (!report->inputs.is_one_file && !is_by_own_choice(window) &&
        !sp_attendance_take(&call, &window->attendance))
        sp_out_of_memory();
    SP_VEC_FREE(&present);

    const struct sp_attendance *found = &window->attendance;
    const char *world = call.world_size ? sp_format(" of %" PRIu64, call.world_size) : "";
    if (found->missing.count > 0)
        sp_words_add(&window->notes, sp_format("Missing: %s%s.%s", sp_ranks_phrase(&found->missing),
                                               world, fate_of(report, window)));
    if (found->left_out > 0 && call.profiled)
        sp_words_add(&window->notes,
                     sp_format("Only PROFILE_STEP_RANKS=%s%s was profiled.", call.profiled, world));
    if (found->duplicates.count > 0)
        sp_words_add(&window->notes,
                     sp_format("Duplicates: more than one process or file claims %s. Only the "
                               "latest of each is compared.",
                               sp_ranks_phrase(&found->duplicates)));
}

/* A rank that lost records would seem to have short collectives. */
static bool is_comparable(const struct sp_member *member)
{
    return member->has_figures && !member->host_only && member->rank != SP_ABSENT &&
           (member->complete || !*member->figures.withheld);
}

static void find_straggler(struct sp_report_window *window)
{
    SP_VEC(struct sp_contender) contenders = {0};
    uint64_t ranks = 0;
    bool is_timed = strcmp(window->id.phase, SP_TIMED) == 0;
    /* A rank that attaches CUPTI in other steps holds up those that record these. */
    bool is_apart = window->is_follow_up && window->members.count < window->world_size;
    SP_VEC_EACH (member, &window->members) {
        bool is_last = member == &window->members.items[window->members.count - 1];
        if (!is_last && member[1].rank == member->rank)
            continue;
        ranks++;
        struct sp_contender contender = {member->rank, member->host, member->figures.steps.items,
                                         member->figures.steps.count};
        if (is_comparable(member) && !is_timed && !is_apart)
            SP_APPEND(&contenders, contender);
    }
    if (!sp_straggler_find(contenders.items, contenders.count, &window->straggler))
        sp_out_of_memory();
    if (contenders.count < 2 && ranks >= 2)
        window->straggler.why_unknown =
            is_timed ? "a timed window does not hold the same work on each rank"
                     : "fewer than two ranks have complete GPU records";
    if (is_apart)
        window->straggler.why_unknown = "not all ranks captured these steps";
    SP_VEC_FREE(&contenders);

    ranks += window->attendance.missing.count + window->attendance.left_out;
    ranks = SP_MAX(ranks, window->world_size);
    sp_report_word_verdict(window, ranks - window->straggler.compared);
}

/* Members with sound figures come first, and among them the median by step time is taken. */
static struct sp_member *median_member(struct sp_report_window *window)
{
    int best = -1;
    SP_VEC(uint64_t) times = {0};
    SP_VEC_EACH (member, &window->members) {
        int grade = member->has_figures + is_comparable(member);
        times.count = grade > best ? 0 : times.count;
        best = SP_MAX(best, grade);
        if (grade == best)
            SP_APPEND(&times, member->step_ns);
    }
    uint64_t median = sp_median(times.items, times.count);
    SP_VEC_FREE(&times);
    SP_VEC_EACH (member, &window->members) {
        if (member->has_figures + is_comparable(member) == best && member->step_ns == median)
            return member;
    }
    return NULL;
}

static int by_saving(const void *left, const void *right)
{
    const struct sp_report_finding *a = left;
    const struct sp_report_finding *b = right;
    int order = SP_ORDER(b->saving_ns, a->saving_ns);
    return order ? order : strcmp(a->headline, b->headline);
}

static bool is_first_of_its_kind(const struct sp_member *member,
                                 const struct sp_report_finding *finding)
{
    const struct sp_report_finding *first = member->figures.findings.items;
    while (strcmp(first->kind, finding->kind) != 0)
        first++;
    return first == finding;
}

/* The shown rank's findings stand for their kinds; for any other kind, the gravest does. */
static void merge_finding(struct sp_report_window *window, struct sp_report_finding finding)
{
    bool is_known = false;
    SP_VEC_EACH (known, &window->findings) {
        if (strcmp(known->kind, finding.kind) != 0)
            continue;
        is_known = true;
        finding.rank_count = ++known->rank_count;
        if (known >= window->findings.items + window->shown->figures.findings.count &&
            finding.saving_ns > known->saving_ns)
            *known = finding;
    }
    if (!is_known && window->findings.count < MOST_KINDS)
        SP_APPEND(&window->findings, finding);
}

/* Beside a straggler, a gain on another rank would only lengthen that rank's wait. */
static bool sets_the_pace(const struct sp_report_window *window, const struct sp_member *member)
{
    const sp_rank_list *late = &window->late_ranks;
    return window->straggler.verdict != SP_VERDICT_FOUND ||
           bsearch(&member->rank, late->items, late->count, sizeof *late->items, sp_by_size);
}

static void merge_findings(struct sp_report_window *window)
{
    SP_VEC_EACH (member, &window->members) {
        SP_VEC_EACH (finding, &member->figures.findings) {
            finding->rank = member->rank;
            finding->rank_count = 1;
        }
    }
    SP_VEC_EACH (finding, &window->shown->figures.findings)
        SP_APPEND(&window->findings, *finding);
    SP_VEC_EACH (member, &window->members) {
        SP_VEC_EACH (finding, &member->figures.findings) {
            if (member != window->shown && sets_the_pace(window, member) &&
                is_first_of_its_kind(member, finding))
                merge_finding(window, *finding);
        }
    }
    SP_SORT(&window->findings, by_saving);
    sp_report_word_collectives(window);
    if (window->straggler.verdict < SP_VERDICT_VARIES)
        return;
    SP_APPEND(&window->findings, window->verdict);
    memmove(window->findings.items + 1, window->findings.items,
            (window->findings.count - 1) * SP_VEC_ITEM(&window->findings));
    window->findings.items[0] = window->verdict;
}

void sp_report_compare_ranks(struct sp_report *report, struct sp_report_window *window)
{
    SP_SORT(&window->members, by_rank_and_time);
    take_attendance(report, window);
    find_straggler(window);
    if (!window->shown)
        window->shown = median_member(window);
    if (!window->shown)
        return;
    sp_report_show_member(report, window->shown);
    merge_findings(window);
}
