/* The straggler, in words. */
#include "analysis/wording.h"
#include "cli/report/phrases.h"
#include "cli/report/stages.h"
#include "trace/read/json_stream.h"

#include <inttypes.h>

#define MOST_DETAILED 3
#define MOST_LATE_STEPS 6

static const char *const faults[][2] = {
    [SP_FAULT_UNCLEAR] = {"neither its host nor its GPU stands out",
                          "neither their hosts nor their GPUs stand out"},
    [SP_FAULT_HOST] = {"its host is at fault", "their hosts are at fault"},
    [SP_FAULT_GPU] = {"its GPU is at fault", "their GPUs are at fault"},
    [SP_FAULT_BOTH] = {"both its host and its GPU are at fault",
                       "both hosts and GPUs are at fault"},
};

static const char *const remedies[] = {
    [SP_FAULT_UNCLEAR] = "Compare its timeline with another rank's: stepprof merge --ranks.",
    [SP_FAULT_HOST] = "Look at what that process does between launches, such as loading, logging "
                      "or collecting garbage, and at its CPU binding and its neighbours.",
    [SP_FAULT_GPU] = "Either that GPU is slower (check its clocks, its temperature and its other "
                     "users with nvidia-smi), or the rank is given more work, as by longer inputs.",
    [SP_FAULT_BOTH] = "Check whether the rank is given more work, as by longer inputs, and then "
                      "the health of its node.",
};

/* The one that was compared. */
static struct sp_member *member_with_rank(struct sp_report_window *window, uint64_t rank)
{
    struct sp_member *found = NULL;
    SP_VEC_EACH (member, &window->members)
        found = member->rank == rank ? member : found;
    return found;
}

/* The rank's own finding that bears on its fault. */
static const struct sp_report_finding *cause_of(const struct sp_member *member, enum sp_fault fault)
{
    SP_VEC_EACH (finding, &member->figures.findings) {
        if (((fault & SP_FAULT_GPU) && sp_is_choice("throttled_clocks", finding->kind)) ||
            ((fault & SP_FAULT_HOST) &&
             sp_is_choice("input_bound|host_bound|blocking_sync|allocation", finding->kind)))
            return finding;
    }
    return NULL;
}

static const char *evidence_on(struct sp_report_window *window, const struct sp_late_rank *late)
{
    const struct sp_pace *own = &late->pace;
    const struct sp_pace *usual = &window->straggler.usual;
    const char *text = sp_format(
        "Rank %" PRIu64 " has the shortest collectives, %s per step against the others' %s. Its "
        "GPU computes and copies for %s against %s, and is idle for %s against %s.",
        late->rank, sp_duration(own->collective_ns), sp_duration(usual->collective_ns),
        sp_duration(own->work_ns), sp_duration(usual->work_ns), sp_duration(own->idle_ns),
        sp_duration(usual->idle_ns));
    if (late != window->straggler.late.items)
        text = sp_replaced(text, "has the shortest collectives,", "is in collectives for");
    if (late->began_late)
        text = sp_format("%s It began the step later: that took it %s against %s.", text,
                         sp_duration(own->wall_ns), sp_duration(usual->wall_ns));
    const struct sp_report_finding *cause =
        cause_of(member_with_rank(window, late->rank), late->fault);
    if (cause && !*window->verdict.where)
        window->verdict.where = cause->where;
    return cause ? sp_format("%s On it, %s.", text, cause->headline) : text;
}

static void list_late_ranks(struct sp_report_window *window)
{
    sp_rank_list *ranks = &window->late_ranks;
    SP_VEC_EACH (late, &window->straggler.late)
        SP_APPEND(ranks, late->rank);
    sp_rank_list_settle(ranks);
}

static const char *share(const struct sp_straggler *straggler)
{
    return sp_format("%s per step (%u%%)", sp_duration(straggler->cost_ns),
                     sp_percent(straggler->cost_ns, straggler->usual.wall_ns));
}

static void word_found(struct sp_report_window *window)
{
    const struct sp_straggler *straggler = &window->straggler;
    const struct sp_late_rank *latest = straggler->late.items;
    bool several = straggler->late.count > 1;
    const char *place = "";
    if (straggler->is_whole_host || (!several && *latest->host))
        place = sp_format(several ? ", all that run on %s," : ", on %s,", latest->host);
    window->verdict.headline =
        sp_format("%s: %s%s %s the others %s; %s", several ? "Stragglers" : "Straggler",
                  sp_ranks_phrase(&window->late_ranks), place, several ? "cost" : "costs",
                  share(straggler), faults[straggler->fault][several]);
    sp_words evidence = {0};
    bool is_told[SP_COUNT(faults)] = {false};
    SP_VEC_EACH (late, &straggler->late) {
        /* Of many, the latest with each fault stands for the rest. */
        if (straggler->late.count <= MOST_DETAILED || !is_told[late->fault])
            sp_words_add(&evidence, evidence_on(window, late));
        is_told[late->fault] = true;
    }
    if (straggler->cost_ns == straggler->usual.exposed_ns)
        sp_words_add(&evidence, "The others' compute hides the rest of their wait.");
    if (straggler->steps == 1)
        sp_words_add(&evidence, "One step cannot show whether that lasts.");
    window->verdict.evidence = sp_join(&evidence, " ");
    window->verdict.remedy = remedies[straggler->fault];
    window->verdict.rank = latest->rank;
    window->shown = member_with_rank(window, latest->rank);
}

static void word_varying(struct sp_report_window *window)
{
    static const char *const sides[] = {"", " (host)", " (GPU)", " (host and GPU)"};
    const struct sp_straggler *straggler = &window->straggler;
    const char *who =
        window->late_ranks.count > 1
            ? "the late rank changes from step to step"
            : sp_format("%s is late now and then", sp_ranks_phrase(&window->late_ranks));
    window->verdict.headline =
        sp_format("No steady straggler, but %s, which costs %s", who, share(straggler));
    sp_words steps = {0};
    SP_VEC_EACH (late, &straggler->late) {
        if (steps.count < MOST_LATE_STEPS)
            sp_words_add(&steps, sp_format("rank %" PRIu64 "%s in step %" PRIu64, late->rank,
                                           sides[late->fault], late->step));
    }
    window->verdict.evidence =
        sp_format("In %zu of %zu steps, the others waited: for %s%s.", straggler->late.count,
                  straggler->steps, sp_join(&steps, ", "),
                  straggler->late.count > steps.count ? ", ..." : "");
    window->verdict.remedy = "Look for inputs of uneven length, and for pauses that the ranks take "
                             "at different times, such as garbage collection or logging.";
}

static void word_none(struct sp_report_window *window, uint64_t absent)
{
    struct sp_straggler *straggler = &window->straggler;
    window->verdict.headline = sp_format("No straggler among %s%s", absent ? "the " : "",
                                         sp_counted(straggler->compared, "rank"));
    window->verdict.evidence =
        sp_format("Their collectives take from %s to %s per step.",
                  sp_duration(straggler->shortest_ns), sp_duration(straggler->longest_ns));
    if (absent == 0)
        return;
    window->verdict.headline =
        sp_format("%s compared, but all may wait for one that was not", window->verdict.headline);
    straggler->verdict = SP_VERDICT_UNKNOWN;
}

void sp_report_word_verdict(struct sp_report_window *window, uint64_t absent)
{
    const struct sp_straggler *straggler = &window->straggler;
    list_late_ranks(window);
    window->verdict = (struct sp_report_finding){
        .kind = "straggler",
        .where = "",
        .evidence = "",
        .remedy = "",
        .saving_ns = straggler->cost_ns,
        .rank = SP_ABSENT,
        .rank_count = window->late_ranks.count,
    };
    if (straggler->verdict == SP_VERDICT_UNKNOWN) {
        window->verdict.headline =
            sp_format("Whether there is a straggler cannot be known: %s", straggler->why_unknown);
        return;
    }
    if (straggler->verdict == SP_VERDICT_FOUND)
        word_found(window);
    else if (straggler->verdict == SP_VERDICT_VARIES)
        word_varying(window);
    else
        word_none(window, absent);
    if (absent > 0)
        window->verdict.evidence =
            sp_format("%s %s could not be compared.", window->verdict.evidence,
                      sp_counted(absent, "other rank"));
}

void sp_report_word_collectives(struct sp_report_window *window)
{
    static const char *const advice[] = {
        [SP_VERDICT_UNKNOWN] = "Only a report on all ranks can tell if they wait for one. If not,",
        [SP_VERDICT_NONE] = "No rank is late, so",
        [SP_VERDICT_VARIES] = "Part of that is waiting for the late ranks. For the rest,",
        [SP_VERDICT_FOUND] = "They will remain once the straggler keeps up, so",
    };
    SP_VEC_EACH (finding, &window->findings) {
        if (strcmp(finding->kind, "exposed_collectives") == 0)
            finding->remedy =
                sp_format("%s " SP_COLLECTIVES_REMEDY, advice[window->straggler.verdict]);
    }
}
