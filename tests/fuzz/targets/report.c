/* Input: the ledgers of up to four ranks, but for a first line. They are reported, and compared. */
#include "cli/arguments.h"
#include "cli/diff/diff.h"
#include "support/fuzz.h"
#include "support/json.h"
#include "support/unicode.h"

#include <stdio.h>
#include <unistd.h>

#define MOST_RANKS 4

FUZZ_ALLOW_LEAKS

static void check_output(struct sp_text *json, struct sp_text *text)
{
    REQUIRE(fuzz_is_json(json->data, json->length, "") && fuzz_is_utf8(json->data));
    REQUIRE(fuzz_is_printable(text->data, "\n"));
    sp_text_free(json);
    sp_text_free(text);
}

static void check_report(const struct sp_report *report)
{
    struct sp_text json = {0};
    struct sp_text text = {0};
    sp_report_json(report, &json);
    sp_report_text(report, &text);
    check_output(&json, &text);
    SP_VEC_EACH (window, &report->windows) {
        if (window->straggler.verdict == SP_VERDICT_FOUND)
            REQUIRE(window->late_ranks.count > 0 &&
                    window->late_ranks.count <= window->straggler.compared / 2);
    }
}

/* With no allowance at all, a run is not slower than itself. */
static void check_diff(const struct sp_report *report)
{
    struct sp_diff diff = {.reports = {*report, *report}, .limit = "0%"};
    sp_diff_compare(&diff);
    REQUIRE(!diff.is_over);
    struct sp_text json = {0};
    struct sp_text text = {0};
    sp_diff_json(&diff, &json);
    sp_diff_text(&diff, &text);
    check_output(&json, &text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    char *run = (char *)sp_format("%s/fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    REQUIRE(mkdtemp(run));
    sp_words paths = {0};
    for (int rank = 0; rank < MOST_RANKS && (rank == 0 || input.size > 0); rank++) {
        sp_words_add(&paths, sp_format("%s/rank%d.h.1.jsonl", run, rank));
        FILE *file = fopen(paths.items[rank], "w");
        REQUIRE(file && fprintf(file, "{\"type\":\"process\"}\n%s", fuzz_string(&input)) > 0);
        REQUIRE(fclose(file) == 0);
    }

    struct sp_invocation invocation;
    REQUIRE(sp_arguments_parse(&invocation, sp_command_named("report"), (char *[]){run, NULL}));
    struct sp_report report = sp_report_make(&invocation, &invocation.operands, 0);
    check_report(&report);
    if (report.windows.count > 0)
        check_diff(&report);

    SP_VEC_EACH (path, &paths)
        REQUIRE(unlink(*path) == 0);
    REQUIRE(rmdir(run) == 0);
    fuzz_free_strings();
    return 0;
}
