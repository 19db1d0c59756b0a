#include "window/slow/slow_steps.h"

#include "analysis/recurrence.h"
#include "trace/json.h"
#include "trace/ledger.h"
#include "window/explain.h"
#include "window/slow/evidence.h"
#include "window/slow/follow_up.h"
#include "window/slow/lookout.h"
#include "window/slow/playback.h"
#include "window/slow/referee.h"
#include "window/slow/survey.h"
#include "window/state.h"
#include "window/stepper.h"

/* The ledger's lines must not wait behind a run of slow steps. */
#define MOST_PER_TICK 16

static struct sp_recurrence recurrence;
static uint64_t passed_over;

/*
 * The last step that had no sync, and was slow in its launches. A host that runs ahead is held to
 * the GPU's pace once the queue is full, which is no stall. So it is reported only if neither of
 * its neighbours is like it.
 */
static struct {
    struct sp_slow_step slow;
    bool is_alone;
    bool is_first; /* of a run, so it may have been held up for only a part of the pace */
} blocked;

struct inquiry {
    const struct sp_slow_step *slow;
    struct sp_passage passage, neighbour;
    struct sp_survey normal; /* its calls are the neighbour's or the survey's, and not its own */
    struct sp_stall stall;
    struct sp_text members, message;
};

static struct sp_passage calls_of(const struct sp_ended_step *step)
{
    struct sp_passage passage = sp_playback(step->start_ns, step->start_ns + step->dur_ns);
    sp_passage_borrow_stacks(&passage, &sp_survey_of(step->phase)->passage);
    return passage;
}

static void gather(struct inquiry *inquiry)
{
    const struct sp_slow_step *slow = inquiry->slow;
    const struct sp_survey *survey = sp_survey_of(slow->step.phase);
    inquiry->passage = calls_of(&slow->step);
    inquiry->neighbour = calls_of(&slow->normal);
    bool survey_is_better = survey->passage.end > 0 && survey->step.number < slow->step.number &&
                            survey->passage.lost < inquiry->neighbour.lost;
    inquiry->normal =
        survey_is_better ? *survey : (struct sp_survey){slow->normal, inquiry->neighbour};
}

/* The thread that made the call before it may be the cause, or the one that made the next. */
static void look_into_gap(struct sp_stall *stall)
{
    unsigned next = stall->next.name ? stall->next.lane : stall->call.lane;
    unsigned last = stall->call.name ? stall->call.lane : next;
    enum sp_cpu_use uses[] = {sp_lookout_cpu_use(next, stall->start, stall->end),
                              sp_lookout_cpu_use(last, stall->start, stall->end)};
    stall->cpu = uses[1] == SP_CPU_BUSY ? SP_CPU_BUSY : uses[0];
    stall->at = sp_lookout_line(next, stall->start, stall->end);
    if (!stall->at.file)
        stall->at = sp_lookout_line(last, stall->start, stall->end);
}

static void diagnose(struct inquiry *inquiry)
{
    const struct sp_slow_step *slow = inquiry->slow;
    inquiry->stall = (struct sp_stall){
        .lost_ns = slow->step.dur_ns - SP_MIN(slow->step.dur_ns, slow->usual_ns),
        .launches = slow->step.launches,
        .usual_launches = slow->normal.launches,
    };
    /* Under a fixed limit, the usual step can be over it too. */
    if (inquiry->stall.lost_ns < slow->usual_ns / 10 && sp_config.slow.limit_ns &&
        slow->usual_ns >= sp_config.slow.limit_ns)
        inquiry->stall.lost_ns = 0;
    else
        sp_stall_find(&inquiry->stall, &inquiry->passage, &inquiry->normal.passage);
    struct sp_stall *stall = &inquiry->stall;
    if (stall->cause == SP_STALL_GAP)
        look_into_gap(stall);
    else if (!stall->at.file && stall->next.name)
        stall->at = sp_lookout_line(stall->next.lane, stall->start, stall->end);
}

static void describe(struct inquiry *inquiry, const struct sp_known_stall *known)
{
    const struct sp_ended_step *step = &inquiry->slow->step;
    struct sp_text *members = &inquiry->members;
    sp_json_string(members, "phase", sp_phase_name(step->phase));
    sp_json_number(members, "step", step->number);
    sp_json_number(members, "start_ns", sp_clock_to_unix(step->start_ns));
    sp_json_number(members, "dur_ns", step->dur_ns);
    sp_json_number(members, "usual_ns", inquiry->slow->usual_ns);
    sp_stall_json(&inquiry->stall, members);
    sp_json_number(members, "occurrence", known->occurrences);
    sp_json_bool(members, "recurring", known->occurrences > 1);
    if (known->every_steps)
        sp_json_number(members, "every_steps", known->every_steps);

    struct sp_text *message = &inquiry->message;
    sp_text_steps(message, step->phase, step->number, step->number);
    sp_text_add(message, " was slow, at ");
    sp_text_duration(message, step->dur_ns);
    sp_text_add(message, " against the usual ");
    sp_text_duration(message, inquiry->slow->usual_ns);
    sp_text_add(message, ": ");
    sp_stall_text(&inquiry->stall, message);
    if (known->interval == 1) {
        sp_text_add(message, "\n  this is recurring: the step before was slow in the same way");
    } else if (known->interval > 1) {
        sp_text_add(message, "\n  this is recurring: it last came ");
        sp_text_grouped(message, known->interval);
        sp_text_add(message, " steps ago");
    }
}

/* Returns whether the user is to be told. */
static bool keep_evidence(struct inquiry *inquiry, struct sp_known_stall *known)
{
    const char *why_not = sp_recurrence_admit(&recurrence, known, sp_config.cooldown_ns);
    if (why_not) {
        sp_evidence_decline(why_not, &inquiry->members);
        bool is_news = known->was_saved && !known->was_called_recurring;
        known->was_called_recurring |= is_news;
        sp_text_add(&inquiry->message, ". From now on it gets only a line in the ledger");
        return is_news;
    }
    const struct sp_ended_step *step = &inquiry->slow->step;
    struct sp_evidence evidence = {
        .phase = step->phase,
        .steps = {{inquiry->normal.step.number, &inquiry->normal.passage},
                  {step->number, &inquiry->passage}},
    };
    /* First, since the steps run on while the trace is written. */
    uint64_t request = sp_follow_up_begin(inquiry->slow);
    if (request)
        sp_json_number(&inquiry->members, "request", request);
    if (sp_evidence_save(&evidence, &inquiry->members, &inquiry->message))
        sp_json_number(&inquiry->members, "normal_step", inquiry->normal.step.number);
    return true;
}

static void report(struct inquiry *inquiry)
{
    const struct sp_ended_step *step = &inquiry->slow->step;
    struct sp_known_stall *known = sp_recurrence_note(&recurrence, &inquiry->stall, step->phase,
                                                      step->number, step->start_ns + step->dur_ns);
    describe(inquiry, known);
    bool is_news = keep_evidence(inquiry, known);
    if (passed_over)
        sp_json_number(&inquiry->members, "passed_over", passed_over);
    passed_over = 0;
    (is_news ? sp_ledger_lasting : sp_ledger_line)("slow", &inquiry->members);
    if (is_news)
        sp_log(SP_LOG_INFO, "%s", sp_text_string(&inquiry->message));
}

/* The ledger's sync time lacks the waits inside asynchronous copies, which only the tape shows. */
static bool only_caught_up(const struct inquiry *inquiry)
{
    const struct sp_slow_step *slow = inquiry->slow;
    uint64_t waited_ns = inquiry->stall.added_ns[SP_STALL_SYNC];
    uint64_t own_ns = slow->step.dur_ns - SP_MIN(slow->step.dur_ns, waited_ns);
    return slow->has_caught_up && !sp_is_slow_by_factor(&sp_config.slow, own_ns, slow->usual_ns);
}

/* Returns false if it is to wait for its neighbours. */
static bool look_into(const struct sp_slow_step *slow, bool unless_blocked)
{
    struct inquiry inquiry = {.slow = slow};
    gather(&inquiry);
    diagnose(&inquiry);
    bool is_settled = !unless_blocked || inquiry.stall.cause != SP_STALL_LAUNCH;
    if (is_settled && !only_caught_up(&inquiry))
        report(&inquiry);
    sp_text_free(&inquiry.message);
    sp_text_free(&inquiry.members);
    sp_passage_free(&inquiry.neighbour);
    sp_passage_free(&inquiry.passage);
    return is_settled;
}

static void report_blocked(void)
{
    if (blocked.is_alone)
        look_into(&blocked.slow, false);
    blocked.is_alone = false;
}

static bool dwarfs(const struct sp_ended_step *step, const struct sp_ended_step *neighbour)
{
    return step->dur_ns > 2 * neighbour->dur_ns + SP_LEAST_LOSS;
}

static void take(const struct sp_slow_step *slow)
{
    const struct sp_ended_step *last = &blocked.slow.step;
    bool follows = slow->step.phase == last->phase && slow->step.number == last->number + 1;
    if (!follows || dwarfs(last, &slow->step))
        report_blocked();
    if (look_into(slow, slow->step.sync_ns == 0 && !sp_config.slow.limit_ns))
        return;
    blocked.is_alone = !follows || (!blocked.is_first && dwarfs(&slow->step, last));
    blocked.is_first = !follows;
    blocked.slow = *slow;
}

void sp_slow_steps_attend(bool is_last_time)
{
    /* Read first: by then, the steps before this one have been judged. */
    struct sp_whereabouts now =
        blocked.is_alone ? sp_stepper_whereabouts() : (struct sp_whereabouts){0};
    uint64_t waiting = blocked.slow.step.start_ns;
    struct sp_slow_step slow;
    uint64_t unqueued = 0;
    for (int i = 0; i < MOST_PER_TICK && sp_referee_next_slow(&slow, &unqueued); i++) {
        passed_over += unqueued;
        take(&slow);
    }
    const struct sp_ended_step *last = &blocked.slow.step;
    bool next_has_ended = now.phase != last->phase || now.step != last->number + 1;
    if (is_last_time || (last->start_ns == waiting && next_has_ended))
        report_blocked();
}
