#include "analysis/render.h"

#include "trace/json.h"

#include <inttypes.h>

#define BRIEF_STEPS 16
#define BRIEF_NAME_BYTES 256
#define MOST_ROWS 1000

static void add_times(struct sp_text *out, const struct sp_step_analysis *step)
{
    sp_text_format(out, "\"wall_ns\":%" PRIu64, step->time.wall_ns);
    sp_json_number(out, "host_ns", step->host_ns);
    sp_json_number(out, "sync_ns", step->sync_ns);
    sp_json_number(out, "collectives", step->collectives);
    sp_json_number(out, "collective_ns", step->collective_ns);
    for (enum sp_part part = 0; part < SP_PART_COUNT; part++)
        sp_text_format(out, "%s\"%s\":%" PRIu64, part ? "," : ",\"parts_ns\":{", sp_part_key(part),
                       step->time.parts[part]);
    sp_text_add(out, "}}");
}

static void add_steps(struct sp_text *out, const struct sp_analysis *analysis, size_t most)
{
    struct sp_step_analysis sum = sp_analysis_sum(analysis);
    sp_json_number(out, "step_count", analysis->steps.count);
    sp_text_add(out, ",\"total\":{");
    add_times(out, &sum);
    sp_text_add(out, ",\"steps\":[");
    for (size_t i = 0; i < SP_MIN(analysis->steps.count, most); i++) {
        const struct sp_step_analysis *step = &analysis->steps.items[i];
        sp_text_format(out, "%s{\"step\":%" PRIu64 ",\"start_ns\":%" PRIu64 ",", i ? "," : "",
                       step->number, step->start);
        add_times(out, step);
    }
    sp_text_add(out, "]");
}

static void add_where(struct sp_text *out, const struct sp_recording *recording,
                      struct sp_place place)
{
    struct sp_text where = {0};
    sp_text_place(&where, recording, place);
    sp_json_string(out, "where", where.length ? where.data : NULL);
    out->failed |= where.failed;
    sp_text_free(&where);
}

static void add_frame_name(struct sp_text *out, const char *key, const char *name)
{
    struct sp_text cut = {0};
    sp_text_excerpt(&cut, name, BRIEF_NAME_BYTES);
    sp_json_string(out, key, sp_text_string(&cut));
    out->failed |= cut.failed;
    sp_text_free(&cut);
}

static void add_frame(struct sp_text *out, const struct sp_recording *recording, uint32_t number)
{
    if (number == 0) {
        sp_text_add(out, ",\"file\":null,\"line\":null,\"function\":null");
        return;
    }
    const struct sp_stack_frame *frame = &recording->frames.items[number - 1];
    add_frame_name(out, "file", sp_names_text(&recording->names, frame->file));
    sp_json_number(out, "line", frame->line);
    add_frame_name(out, "function", sp_names_text(&recording->names, frame->function));
}

static void add_findings(struct sp_text *out, const struct sp_analysis *analysis,
                         const struct sp_recording *recording)
{
    sp_text_add(out, ",\"findings\":[");
    SP_VEC_EACH (finding, &analysis->findings) {
        sp_text_format(out, "%s{\"kind\":\"%s\"", finding == analysis->findings.items ? "" : ",",
                       finding->kind);
        sp_json_number(out, "saving_ns", finding->saving_ns);
        sp_json_number(out, "percent", finding->percent);
        sp_json_string(out, "headline", sp_text_string(&finding->headline));
        sp_json_string(out, "evidence", sp_text_string(&finding->evidence));
        sp_json_string(out, "remedy", sp_text_string(&finding->remedy));
        add_where(out, recording, finding->place);
        add_frame(out, recording, finding->place.frame);
        sp_text_add(out, "}");
    }
    sp_text_add(out, "]");
}

static void add_totals(struct sp_text *out, const struct sp_analysis *analysis,
                       const struct sp_recording *recording, const char *key,
                       const sp_totals *totals, size_t most)
{
    sp_json_key(out, key);
    sp_text_add(out, "[");
    for (size_t i = 0; i < SP_MIN(totals->count, most); i++) {
        const struct sp_total *total = &totals->items[i];
        sp_text_add(out, i ? ",{\"name\":" : "{\"name\":");
        sp_text_json(out, sp_names_text(&recording->names, total->name));
        sp_json_number(out, "count", total->count);
        sp_json_number(out, "dur_ns", total->ns);
        if (totals == &analysis->copies)
            sp_json_number(out, "bytes", total->bytes);
        if (totals == &analysis->syncs)
            add_where(out, recording, total->place);
        if (totals == &analysis->ranges)
            sp_json_number(out, "gpu_ns", total->gpu_ns);
        sp_text_add(out, "}");
    }
    sp_text_add(out, "]");
}

void sp_analysis_json(const struct sp_analysis *analysis, const struct sp_recording *recording,
                      enum sp_detail detail, struct sp_text *out)
{
    sp_json_number(out, "gpu_busy_ns", analysis->gpu_busy_ns);
    sp_json_number(out, "gpu_span_ns", analysis->gpu_span_ns);
    if (analysis->devices > 0)
        sp_json_number(out, "device", analysis->device);
    else
        sp_json_string(out, "device", NULL);
    sp_json_number(out, "device_count", analysis->devices);
    sp_json_string(out, "withheld", analysis->withheld.length ? analysis->withheld.data : NULL);
    add_steps(out, analysis, detail == SP_BRIEF ? BRIEF_STEPS : SIZE_MAX);
    add_findings(out, analysis, recording);
    if (detail == SP_BRIEF)
        return;
    size_t most = detail == SP_FULL ? MOST_ROWS : SIZE_MAX;
    add_totals(out, analysis, recording, "kernels", &analysis->kernels, most);
    add_totals(out, analysis, recording, "copies", &analysis->copies, most);
    add_totals(out, analysis, recording, "syncs", &analysis->syncs, most);
    add_totals(out, analysis, recording, "ranges", &analysis->ranges, most);
}
