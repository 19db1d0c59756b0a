#include "base/clock.h"
#include "cli/arguments.h"
#include "cli/capture/attempts.h"
#include "cli/message.h"
#include "cli/outfile.h"
#include "cli/report/phrases.h"
#include "cli/report/report.h"
#include "settings/values.h"

#define DEFAULT_STEPS 3
#define MOST_STEPS 1000000000

/* 0 if it is not given. */
static uint64_t seconds_argument(const struct sp_invocation *invocation, const char *option)
{
    const char *value = sp_option_value(&invocation->options, option);
    uint64_t ns = 0;
    const char *problem = value ? sp_parse_amount(value, SP_SECOND, &ns) : NULL;
    if (!problem && ns > SP_LONGEST_LIMIT_MS * SP_MS)
        problem = "it is more than a day";
    if (problem)
        sp_refuse("--%s=%s is not valid: %s", option, sp_shown(value), problem);
    return ns;
}

static const char *phase_names(void)
{
    sp_words names = {0};
    for (enum sp_phase phase = 0; phase < SP_PHASE_COUNT; phase++)
        sp_words_add(&names, sp_phase_name(phase));
    return sp_join(&names, "|");
}

static struct sp_wish wish_of(const struct sp_invocation *invocation)
{
    struct sp_wish wish = {.ns = seconds_argument(invocation, "seconds"), .phase = SP_PHASE_COUNT};
    if (sp_option_value(&invocation->options, "steps"))
        wish.steps = sp_argument_count(invocation, "steps", MOST_STEPS);
    if (wish.steps > 0 && wish.ns > 0)
        sp_refuse("choose one of --steps and --seconds");
    if (wish.steps == 0 && wish.ns == 0)
        wish.steps = DEFAULT_STEPS;
    const char *name = sp_option_value(&invocation->options, "phase");
    for (enum sp_phase phase = 0; name && phase < SP_PHASE_COUNT; phase++) {
        if (strcmp(name, sp_phase_name(phase)) == 0)
            wish.phase = phase;
    }
    return wish;
}

static bool is_whole(const struct sp_party *party)
{
    SP_VEC_EACH (member, &party->members) {
        const struct sp_party_answer *answer = &member->answer;
        /* Under --seconds, the time is what was asked for. */
        bool is_short = answer->shortfall && answer->reply != SP_REPLY_TIME_UP;
        if (member->excuse || !sp_party_member_is_done(member) || !answer->has_trace || is_short)
            return false;
    }
    return !party->lacks_ranks;
}

static enum sp_status print_findings(const struct sp_invocation *invocation,
                                     const struct sp_party *party, bool as_json)
{
    sp_words folders = {0};
    SP_VEC_EACH (window, &party->windows) {
        sp_words_add(&folders, sp_run_in(party->live.runs.items->path, *window).path);
        sp_say("the traces are in %s", sp_shown(folders.items[folders.count - 1]));
    }
    struct sp_report report = sp_report_make(invocation, &folders, 0);
    struct sp_text text = {0};
    (as_json ? sp_report_json : sp_report_text)(&report, &text);
    struct sp_outfile out;
    sp_outfile_open(&out, &(struct sp_outfile_request){.path = "-"});
    sp_outfile_drain(&out, &text);
    sp_outfile_close(&out);
    sp_text_free(&text);
    return sp_report_status(&report);
}

static enum sp_status capture(const struct sp_invocation *invocation)
{
    struct sp_wish wish = wish_of(invocation);
    bool as_json = sp_argument_switch(invocation, "json");
    uint64_t timeout = seconds_argument(invocation, "timeout");
    if (timeout > 0 && timeout <= wish.ns)
        sp_refuse("--timeout has to be longer than --seconds");
    uint64_t deadline = timeout ? sp_now() + timeout : 0;
    if (invocation->operands.count > 1)
        sp_refuse("capture takes one run");
    struct sp_inputs inputs = sp_inputs_find(invocation, &invocation->operands);
    if (inputs.is_one_file)
        sp_refuse("name the run's folder, not a file. --ranks chooses among its processes");
    wish.ranks = inputs.ranks;

    static struct sp_party party;
    sp_party_gather(&party, &inputs);
    if (sp_party_name_excused(&party) > 0)
        sp_capture_attempt(&party, &wish, deadline);
    if (party.windows.count == 0)
        sp_fail("nothing was captured");
    bool is_read = print_findings(invocation, &party, as_json) == SP_STATUS_OK;
    return is_read && is_whole(&party) ? SP_STATUS_OK : SP_STATUS_PARTIAL;
}

const struct sp_command sp_command_capture = {
    .name = "capture",
    .summary = "profile the next steps of a running job that has WATCH",
    .description =
        "Asks every rank for the same steps, waits for their traces and prints the findings. The "
        "request is a file in the run's folder, and only the job's owner can make one. Ctrl-C "
        "withdraws it.\n"
        "RUN is a run's folder or name, or an output folder (its newest run). The default is the "
        "newest run in PROFILE_STEP_OUTPUT, or else in stepprof-out.\n"
        "The status is 1 if nothing was captured, and 4 if some rank gave less than was asked.",
    .options =
        (const struct sp_option[]){
            {.name = "steps", .argument = "N", .summary = "so many steps; 3 by default"},
            {.name = "seconds",
             .argument = "SECONDS",
             .summary = "about so long instead, even if no step has been found"},
            {.name = "ranks", .argument = "LIST", .summary = "only these ranks, as in 0,8-15"},
            {.name = "phase",
             .argument = "PHASE",
             .summary = "whose steps, if not those of the main loop",
             .list_choices = phase_names},
            {.name = "timeout",
             .argument = "SECONDS",
             .summary = "give up after this; by default, a minute more than twice the forecast"},
            {.name = "json", .summary = "print JSON"},
            {0},
        },
    .examples =
        (const struct sp_example[]){
            {"Three steps of the newest run", "stepprof capture"},
            {"Ten steps of two ranks", "stepprof capture --steps 10 --ranks 0,37 stepprof-out"},
            {"A server", "stepprof capture --seconds 5"},
            {0},
        },
    .operands = SP_PATHS,
    .operand_usage = "[RUN]",
    .run = capture,
};
