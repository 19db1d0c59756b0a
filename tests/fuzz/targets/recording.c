/* Input: any file. It is loaded, analysed, exported in each form, and merged with itself. */
#include "analysis/analysis.h"
#include "cli/export/export.h"
#include "cli/launches.h"
#include "cli/merge/clocks.h"
#include "cli/merge/relay.h"
#include "support/fuzz.h"
#include "support/json.h"
#include "trace/read/recorder.h"

FUZZ_ALLOW_LEAKS

/* What is drained is not needed here. */
void __wrap_sp_outfile_drain(struct sp_outfile *out, struct sp_text *text);
void __wrap_sp_outfile_drain(struct sp_outfile *out, struct sp_text *text)
{
    (void)out;
    sp_text_reset(text);
}

static void check_recording(const struct sp_recording *recording)
{
    size_t names = recording->names.texts.count;
    SP_VEC_EACH (span, &recording->spans) {
        REQUIRE(span->start <= span->end && span->end <= INT64_MAX);
        REQUIRE(span->kind <= SP_SPAN_OPERATOR && span->name <= names);
        REQUIRE(span->stack <= (span->kind == SP_SPAN_CALL ? recording->frames.count : 0));
    }
    for (size_t i = 0; i < recording->frames.count; i++)
        REQUIRE(recording->frames.items[i].caller <= i);
    uint64_t until = 0;
    SP_VEC_EACH (step, &recording->steps) {
        REQUIRE(until <= step->start && step->start <= step->end);
        until = step->end;
    }
}

static void check_analysis(struct sp_recording *recording)
{
    struct sp_analysis analysis;
    REQUIRE(sp_analyse(recording, &analysis));
    SP_VEC_EACH (step, &analysis.steps) {
        uint64_t sum = 0;
        for (int part = 0; part < SP_PART_COUNT; part++)
            sum += step->time.parts[part];
        REQUIRE(sum == step->time.wall_ns);
    }
    REQUIRE(!recording->gaps || analysis.findings.count == 0);
    sp_analysis_free(&analysis);
}

/* Every row has as many cells as the first, and no name ends a row. */
static void check_csv(const char *text)
{
    size_t columns = 0;
    size_t commas = 0;
    bool is_quoted = false;
    for (; *text; text++) {
        is_quoted ^= *text == '"';
        commas += *text == ',' && !is_quoted;
        if (*text != '\n')
            continue;
        REQUIRE(!is_quoted && (columns == 0 || columns == commas));
        columns = commas;
        commas = 0;
    }
}

static void check_exports(struct sp_recording *recording)
{
    static const struct {
        const struct sp_exporter *exporter;
        bool is_csv;
    } forms[] = {{&sp_export_events, true},
                 {&sp_export_steps, true},
                 {&sp_export_kernels, true},
                 {&sp_export_folded, false},
                 {&sp_export_pstats, false}};
    for (size_t i = 0; i < SP_COUNT(forms); i++) {
        struct sp_export export = {.file = "a,\"b"};
        forms[i].exporter->add(&export, recording);
        if (forms[i].exporter->finish)
            forms[i].exporter->finish(&export);
        if (forms[i].is_csv)
            check_csv(sp_text_string(&export.text));
        sp_text_free(&export.text);
    }
}

static bool relay_event(void *relay, const struct sp_trace_event *event)
{
    sp_relay_event(relay, event);
    return true;
}

static void check_merge(const struct sp_recording *recording, const struct sp_origin *origin,
                        struct fuzz_input file)
{
    sp_collectives collectives = sp_collectives_of(recording);
    struct sp_agreement agreement = sp_collectives_compare(&collectives, &collectives);
    REQUIRE(agreement.matches == collectives.count && agreement.offset_ns == 0);
    SP_VEC_FREE(&collectives);

    static const struct sp_trace_visitor visitor = {
        .event = relay_event, .takes_any_form = true, .mends = true};
    struct sp_member member = {.title = "rank 1",
                               .gaps = "",
                               .base_ns = origin->base_ns,
                               .start_ns = sp_recording_start(recording)};
    struct sp_text text = {0};
    sp_text_add(&text, "[{}");
    struct sp_relay relay = {.member = &member, .index = 1, .count = 2, .out = &text};
    sp_relay_open(&relay);
    struct sp_trace_reader *reader = sp_trace_reader_open(&visitor, &relay);
    REQUIRE(reader);
    sp_trace_reader_feed(reader, file.data, file.size);
    sp_trace_reader_finish(reader);
    sp_trace_reader_free(reader);
    sp_relay_close(&relay);
    REQUIRE(fuzz_is_json(text.data, text.length, "]"));
    sp_text_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sp_recording recording;
    struct sp_recorder recorder;
    struct sp_origin origin;
    REQUIRE(sp_recorder_open(&recorder, &recording, size % 2));
    sp_trace_reader_feed(recorder.reader, data, size);
    if (sp_recorder_finish(&recorder, &origin))
        return 0;
    check_recording(&recording);
    check_merge(&recording, &origin, (struct fuzz_input){data, size});
    check_analysis(&recording);
    check_exports(&recording);
    sp_recording_free(&recording);
    return 0;
}
