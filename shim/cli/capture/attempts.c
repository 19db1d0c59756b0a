#include "cli/capture/attempts.h"

#include "base/clock.h"
#include "base/thread.h"
#include "cli/capture/request_file.h"
#include "cli/message.h"
#include "cli/meter.h"
#include "cli/paths.h"
#include "cli/report/phrases.h"
#include "settings/values.h"

#include <inttypes.h>

#define POLL (100 * SP_MS)
#define MOST_TRIES 6
#define BUSY_PAUSE SP_SECOND
/* For the first step of a job that has only just begun. */
#define FIRST_STEP_PATIENCE (3 * SP_SECOND)
/* Under --seconds, for steps that are overdue. */
#define STALL_PATIENCE (2 * SP_SECOND)
/* Beyond twice the forecast: for CUPTI to attach, for the GPU to finish, and for the disk. */
#define DEFAULT_PATIENCE (60 * SP_SECOND)

static void pause_and_poll(struct sp_party *party, uint64_t ns)
{
    sp_sleep(ns);
    sp_party_poll(party);
}

static void await_turn(struct sp_party *party, uint64_t deadline)
{
    for (bool said = false; !sp_request_file_claim(party->live.runs.items); said = true) {
        if (!said)
            sp_say("another capture of this run is under way, so this one waits for its turn");
        if (deadline && sp_now() > deadline)
            sp_fail("the time was up before the other capture had ended");
        pause_and_poll(party, POLL);
    }
    sp_party_poll(party);
}

static void excuse_the_stepless(struct sp_party *party, const struct sp_wish *wish)
{
    const char *excuse =
        wish->phase == SP_PHASE_COUNT
            ? "no step has been found so far. --seconds captures without steps"
            : sp_format("it has had no step in phase %s so far", sp_phase_name(wish->phase));
    for (uint64_t until = sp_now() + FIRST_STEP_PATIENCE;; pause_and_poll(party, POLL)) {
        bool is_last_look = sp_now() > until;
        bool any = false;
        SP_VEC_EACH (member, &party->members) {
            if (member->excuse || sp_aim_knows_steps(party, member, wish))
                continue;
            any = true;
            member->excuse = is_last_look ? excuse : NULL;
        }
        if (!any || is_last_look)
            return;
    }
}

/* One more than that of any timed window of the run, written or not. */
static uint64_t next_timed_number(const struct sp_party *party)
{
    sp_words operands = {0};
    sp_words_add(&operands, party->live.runs.items->path);
    struct sp_inputs inputs = sp_inputs_find(&(struct sp_invocation){0}, &operands);
    uint64_t last = 0;
    SP_VEC_EACH (window, &inputs.windows) {
        if (strcmp(window->phase, SP_TIMED) == 0)
            last = SP_MAX(last, window->last_step);
    }
    SP_VEC_EACH (partial, &inputs.partials) {
        const char *mark = strstr(sp_file_name(partial->path), "." SP_TIMED "-");
        uint64_t number = mark ? strtoull(mark + strlen("." SP_TIMED "-"), NULL, 10) : 0;
        last = SP_MAX(last, number);
    }
    return last < SP_LARGEST_STEP - MOST_TRIES ? last + 1 : 1;
}

static struct sp_forecast ask(struct sp_party *party, const struct sp_wish *wish,
                              const struct sp_aim_try *try)
{
    uint64_t id = sp_now() + sp_clock_wall_offset();
    struct sp_text request = {0};
    sp_demands_begin(&request, id, wish->ranks);
    struct sp_forecast forecast = sp_aim(party, wish, try, &request);
    sp_demands_end(&request);
    sp_party_expect(party, id);
    sp_request_file_write(&request);
    sp_text_free(&request);
    sp_say("asking for %s, which should take about %s", forecast.words,
           sp_duration(forecast.end_ns));
    return forecast;
}

static const char *why_ask_again(struct sp_party_member *member)
{
    enum sp_reply reply = member->answer.reply;
    bool may_pass = reply == SP_REPLY_LATE || reply == SP_REPLY_OVERLAPS ||
                    reply == SP_REPLY_BUSY || reply == SP_REPLY_RECOUNTED;
    if (member->excuse || !may_pass)
        return NULL;
    return sp_format("%s, so all are asked again",
                     member->answer.shortfall ? member->answer.shortfall : sp_reply_name(reply));
}

static uint64_t last_step_of(const struct sp_party_member *member)
{
    return member->ledger->process.phases[member->asked.phase].last_step;
}

static bool has_yet_to_begin(const struct sp_party_member *member)
{
    return !sp_party_member_is_done(member) && !member->asked.timed &&
           last_step_of(member) < member->asked.first - 1;
}

static const char *shortfall_of(struct sp_party_member *member)
{
    const struct sp_party_answer *answer = &member->answer;
    if (member->excuse)
        return NULL;
    if (sp_party_member_is_done(member))
        return answer->shortfall;
    if (!answer->has_replied)
        return "it did not answer in time. It may be stopped or dead, or its node may not see this "
               "folder; 'stepprof top' shows if it is silent";
    if (answer->is_over || member->asked.timed)
        return "its trace was not written in time. 'stepprof report' will show it once it is";
    return sp_format("when the time was up, it had ended only step %" PRIu64
                     ". Allow more with --timeout, or use --seconds if it has stalled",
                     last_step_of(member));
}

enum progress {
    GOING,
    FINISHED,
    ASK_AGAIN,
    STALLED
};

static enum progress progress_of(struct sp_party *party, bool may_ask_again, bool is_overdue)
{
    enum progress progress = FINISHED;
    SP_VEC_EACH (member, &party->members) {
        if (may_ask_again && why_ask_again(member))
            return ASK_AGAIN;
        if (may_ask_again && is_overdue && has_yet_to_begin(member))
            return STALLED;
        if (!sp_party_member_is_done(member))
            progress = GOING;
    }
    return progress;
}

static bool has_unnamed_excuse(const struct sp_party *party)
{
    SP_VEC_EACH (member, &party->members) {
        if (member->excuse && !member->is_named)
            return true;
    }
    return false;
}

static enum progress await_answers(struct sp_party *party, const struct sp_wish *wish,
                                   const struct sp_forecast *forecast, bool may_ask_again,
                                   uint64_t deadline)
{
    uint64_t start = sp_now();
    if (deadline == 0)
        deadline = start + 2 * forecast->end_ns + DEFAULT_PATIENCE;
    uint64_t overdue = wish->ns ? start + 2 * forecast->begin_ns + STALL_PATIENCE : SP_NEVER;
    /* By the forecast, which says nothing of the writing that follows. */
    uint64_t expected_ms = (forecast->end_ns + SP_SECOND) / SP_MS;
    struct sp_meter meter = sp_meter_start(forecast->words, expected_ms);
    enum progress progress = GOING;
    while (progress == GOING && sp_now() < deadline) {
        sp_meter_show(&meter, SP_MIN((sp_now() - start) / SP_MS, expected_ms - 1));
        pause_and_poll(party, POLL);
        if (has_unnamed_excuse(party)) {
            sp_meter_end(&meter);
            sp_party_name_excused(party);
        }
        progress = progress_of(party, may_ask_again, sp_now() > overdue);
    }
    sp_meter_end(&meter);
    return progress;
}

static bool is_any_busy(const struct sp_party *party)
{
    SP_VEC_EACH (member, &party->members) {
        if (member->answer.reply == SP_REPLY_BUSY)
            return true;
    }
    return false;
}

void sp_capture_attempt(struct sp_party *party, const struct sp_wish *wish, uint64_t deadline)
{
    await_turn(party, deadline);
    if (wish->steps > 0)
        excuse_the_stepless(party, wish);
    struct sp_aim_try try = {.timed_number = wish->ns ? next_timed_number(party) : 0};
    for (; sp_party_name_excused(party) > 0; try.number++) {
        struct sp_forecast forecast = ask(party, wish, &try);
        enum progress progress =
            await_answers(party, wish, &forecast, try.number + 1 < MOST_TRIES, deadline);
        if (progress == GOING || progress == FINISHED)
            break;
        if (progress == STALLED)
            sp_say("those steps have not come on every rank, so the capture goes by the clock");
        sp_party_name(party, why_ask_again);
        try.by_clock |= progress == STALLED;
        if (is_any_busy(party))
            pause_and_poll(party, BUSY_PAUSE);
        bool was_timed = false;
        SP_VEC_EACH (member, &party->members)
            was_timed |= member->asked.timed && member->answer.reply != SP_REPLY_BUSY;
        try.timed_number += was_timed;
    }
    sp_request_file_remove();
    sp_party_name(party, shortfall_of);
}
