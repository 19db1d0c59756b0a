#include "cli/diff/diff.h"
#include "cli/arguments.h"
#include "cli/message.h"

#include <stdio.h>

static enum sp_status status_of(const struct sp_diff *diff)
{
    if (sp_report_status(&diff->reports[SP_A]) != SP_STATUS_OK ||
        sp_report_status(&diff->reports[SP_B]) != SP_STATUS_OK ||
        (diff->limit && diff->doubts.count > 0))
        return SP_STATUS_FAILED;
    return diff->is_over ? SP_STATUS_SLOWER : SP_STATUS_OK;
}

static enum sp_status print_diff(const struct sp_invocation *invocation)
{
    if (invocation->operands.count != SP_SIDES)
        sp_refuse("diff compares two runs or traces.\nusage: stepprof %s",
                  sp_command_usage(invocation->command));
    bool as_json = sp_argument_switch(invocation, "json");
    struct sp_diff diff = {.limit = sp_option_value(&invocation->options, "fail-over")};
    if (diff.limit && !sp_allowance_parse(diff.limit, &diff.allowance))
        sp_refuse("--fail-over=%s is not valid: give a share or a time, such as 5%% or 2ms",
                  sp_shown(diff.limit));
    for (enum sp_side_id id = 0; id < SP_SIDES; id++) {
        sp_words operand = {0};
        sp_words_add(&operand, invocation->operands.items[id]);
        diff.reports[id] = sp_report_make_for_diff(invocation, &operand);
    }
    sp_diff_compare(&diff);

    struct sp_text text = {0};
    (as_json ? sp_diff_json : sp_diff_text)(&diff, &text);
    (void)fputs(sp_keep(&text), stdout);
    if (as_json && diff.limit && status_of(&diff) != SP_STATUS_OK)
        sp_say("%s", sp_shown(sp_diff_outcome(&diff)));
    return status_of(&diff);
}

const struct sp_command sp_command_diff = {
    .name = "diff",
    .summary = "say what changed between two runs or traces",
    .description =
        "Compares B with A, per step: the step time, where it goes, findings, kernels, copies, "
        "syncs and ranges. Each is a run, a window's folder or a trace, as for 'stepprof report'.\n"
        "With --fail-over, the status is 3 if B's step is slower by more than that, and 1 if the "
        "data is incomplete or cannot be compared.",
    .options =
        (const struct sp_option[]){
            {.name = "fail-over",
             .argument = "LIMIT",
             .summary = "fail if B's step is slower by more than this, as in 5% or 2ms"},
            {.name = "json", .summary = "print JSON"},
            SP_REPORT_OPTIONS,
            {0},
        },
    .examples =
        (const struct sp_example[]){
            {"What an edit changed", "stepprof diff before after"},
            {"In CI", "stepprof diff baseline/ stepprof-out --fail-over 5%"},
            {0},
        },
    .operands = SP_PATHS,
    .operand_usage = "A B",
    .run = print_diff,
};
