#include "cli/report/report.h"
#include "cli/arguments.h"
#include "cli/message.h"
#include "cli/page/page.h"
#include "cli/paths.h"

#include <unistd.h>

#define DEFAULT_PAGE "stepprof-report.html"

static const char *output_path(const struct sp_invocation *invocation, bool as_html)
{
    SP_VEC_EACH (operand, &invocation->operands) {
        if (as_html && sp_has_suffix(*operand, ".html"))
            sp_refuse("to name the page, write: --html -o %s", sp_shown(*operand));
    }
    const char *path = sp_option_value(&invocation->options, "output");
    if (path)
        return path;
    return as_html && isatty(STDOUT_FILENO) ? DEFAULT_PAGE : "-";
}

static enum sp_status write_report(const struct sp_invocation *invocation)
{
    bool as_json = sp_argument_switch(invocation, "json");
    bool as_html = sp_argument_switch(invocation, "html");
    if (as_json && as_html)
        sp_refuse("choose one of --json and --html");
    struct sp_outfile out;
    sp_outfile_open(&out, &(struct sp_outfile_request){
                              .path = output_path(invocation, as_html),
                              .force = sp_argument_switch(invocation, "force"),
                              .signature = as_html ? SP_PAGE_SIGNATURE : NULL,
                              .inputs = invocation->operands,
                          });
    struct sp_report report =
        sp_report_make(invocation, &invocation->operands, as_html ? SP_PAGE_WINDOWS : 0);
    if (as_html) {
        sp_page_write(&report, &out);
    } else {
        struct sp_text text = {0};
        (as_json ? sp_report_json : sp_report_text)(&report, &text);
        sp_outfile_drain(&out, &text);
        sp_text_free(&text);
    }
    sp_outfile_close(&out);
    if (as_html && out.target)
        sp_say("wrote %s", sp_shown(out.path));
    return sp_report_status(&report);
}

const struct sp_command sp_command_report = {
    .name = "report",
    .summary = "say why a step is slow, on which line and on which rank",
    .description =
        "Prints any hang or slow step, the findings, where a step's time goes, the straggler and "
        "missing ranks, and the "
        "step times of the whole run. Of several windows, the last of each role and phase is "
        "shown in full.\n" SP_INPUTS_HELP
        "\nThe status is 1 if a file could not be read. The others are still reported.",
    .options =
        (const struct sp_option[]){
            {.name = "json", .summary = "print JSON"},
            {.name = "html",
             .summary = "print one offline page; on a terminal, write it to " DEFAULT_PAGE},
            {.name = "output", .letter = 'o', .argument = "FILE", .summary = "write to this file"},
            {.name = "force", .summary = "replace FILE if it exists"},
            SP_REPORT_OPTIONS,
            {0},
        },
    .examples =
        (const struct sp_example[]){
            {"The newest run", "stepprof report"},
            {"As a page to keep or send", "stepprof report --html -o report.html"},
            {"One rank of an earlier window", "stepprof report --window train-10-12 --ranks 37"},
            {"Traces from PyTorch's profiler", "stepprof report log/*.pt.trace.json"},
            {0},
        },
    .operands = SP_PATHS,
    .operand_usage = SP_INPUTS_USAGE,
    .run = write_report,
};
