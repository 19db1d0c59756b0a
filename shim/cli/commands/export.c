#include "cli/export/export.h"

#include "cli/arguments.h"
#include "cli/batch.h"
#include "cli/launches.h"
#include "cli/message.h"
#include "cli/paths.h"

#include <unistd.h>

/* The first is the default. */
static const struct form {
    const char *format, *table, *suffixes;
    const struct sp_exporter *exporter;
} forms[] = {
    {"csv", "events", "csv", &sp_export_events},
    {"csv", "steps", "csv", &sp_export_steps},
    {"csv", "kernels", "csv", &sp_export_kernels},
    {"folded", NULL, "folded|collapsed|stacks", &sp_export_folded},
    {"pstats", NULL, "prof|pstats|pstat", &sp_export_pstats},
};

static const char *format_names(void)
{
    sp_words names = {0};
    for (size_t i = 0; i < SP_COUNT(forms); i++) {
        if (i == 0 || strcmp(forms[i].format, forms[i - 1].format) != 0)
            sp_words_add(&names, forms[i].format);
    }
    return sp_join(&names, "|");
}

static const char *table_names(void)
{
    sp_words names = {0};
    for (size_t i = 0; i < SP_COUNT(forms) && forms[i].table; i++)
        sp_words_add(&names, forms[i].table);
    return sp_join(&names, "|");
}

static const char *format_by_suffix(const char *path)
{
    const char *dot = strrchr(sp_file_name(path), '.');
    for (size_t i = 0; dot && i < SP_COUNT(forms); i++) {
        if (sp_is_choice(forms[i].suffixes, dot + 1))
            return forms[i].format;
    }
    return forms[0].format;
}

static const struct form *chosen_form(const sp_options *options)
{
    const char *table = sp_option_value(options, "table");
    const char *format = sp_option_value(options, "format");
    if (!format)
        format = format_by_suffix(sp_option_value(options, "output"));
    for (size_t i = 0; i < SP_COUNT(forms); i++) {
        if (strcmp(forms[i].format, format) == 0 &&
            (!table || (forms[i].table && strcmp(forms[i].table, table) == 0)))
            return &forms[i];
    }
    sp_refuse("--table is for CSV, not for %s", format);
}

static void add_traces(struct sp_export *export, const struct form *form, struct sp_batch *batch)
{
    bool zero_is_unix_time = false;
    while (sp_batch_next(batch)) {
        if (form->exporter->needs_gpu_work && batch->recording.host_only) {
            sp_meter_end(&batch->meter);
            sp_warn("%s holds no GPU work", sp_shown(batch->file->path));
            continue;
        }
        /* Traces share their zero as far as they share a clock. */
        if (!zero_is_unix_time || !batch->origin.has_clock)
            export->zero_ns = sp_recording_start(&batch->recording);
        zero_is_unix_time = batch->origin.has_clock;
        export->file = batch->files->count > 1 ? sp_file_name(batch->file->path) : NULL;
        form->exporter->add(export, &batch->recording);
        export->added++;
    }
}

static enum sp_status export_traces(const struct sp_invocation *invocation)
{
    const struct form *form = chosen_form(&invocation->options);
    struct sp_outfile_request request = {.path = sp_option_value(&invocation->options, "output"),
                                         .force = sp_argument_switch(invocation, "force")};
    if (form->exporter == &sp_export_pstats && strcmp(request.path, "-") == 0 &&
        isatty(STDOUT_FILENO))
        sp_refuse("pstats is not text, so it needs a file: add -o gpu.prof");
    struct sp_batch batch;
    sp_batch_open(&batch, invocation);
    request.inputs = batch.paths;
    struct sp_outfile out;
    sp_outfile_open(&out, &request);

    struct sp_export export = {.out = &out};
    add_traces(&export, form, &batch);
    if (export.added == 0)
        sp_fail("there is no GPU time to export. --format csv lists the host's calls");
    if (form->exporter->finish)
        form->exporter->finish(&export);
    sp_outfile_drain(&out, &export.text);
    sp_text_free(&export.text);
    sp_outfile_close(&out);
    return batch.has_failure ? SP_STATUS_FAILED : SP_STATUS_OK;
}

const struct sp_command sp_command_export = {
    .name = "export",
    .summary = "write traces as CSV, folded stacks or pstats",
    .description =
        "Writes one window's traces for other tools. CSV has a row for each event, step or kernel "
        "name. Folded stacks and pstats give GPU time by the Python stack that launched it, for "
        "flamegraph.pl and snakeviz.\n" SP_INPUTS_HELP
        " The status is 1 if a trace could not be read.",
    .options =
        (const struct sp_option[]){
            {.name = "format",
             .argument = "FORMAT",
             .summary = "by default csv, or what the output's name suggests",
             .list_choices = format_names},
            {.name = "table",
             .argument = "ROWS",
             .summary = "the rows of a CSV, by default events",
             .list_choices = table_names},
            {.name = "output",
             .letter = 'o',
             .argument = "FILE",
             .summary = "where to write; - is stdout",
             .fallback = "-"},
            {.name = "force", .summary = "replace FILE if it exists"},
            SP_INPUTS_OPTIONS,
            {0},
        },
    .examples =
        (const struct sp_example[]){
            {"Each step's breakdown", "stepprof export --table steps -o steps.csv"},
            {"A flame graph", "stepprof export --format folded | flamegraph.pl > gpu.svg"},
            {"For snakeviz", "stepprof export --ranks 0 -o gpu.prof"},
            {0},
        },
    .operands = SP_PATHS,
    .operand_usage = SP_INPUTS_USAGE,
    .run = export_traces,
};
