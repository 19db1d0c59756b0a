#include "trace/timeline.h"

#include "base/clock.h"
#include "base/collectable.h"
#include "trace/closing.h"
#include "trace/json.h"
#include "trace/output.h"

#include <errno.h>
#include <inttypes.h>

#define COMPRESS_BYTES 131072
/* Times count from midnight: ranks share the base, and a double keeps every nanosecond. */
#define BASE_UNIT (86400 * SP_SECOND)

static void forget_draft(struct sp_timeline *timeline)
{
    sp_slices_free(&timeline->draft.slices);
    timeline->draft = (struct sp_draft){0};
}

static void compress_pending(struct sp_timeline *timeline, enum sp_gzip_flush flush)
{
    struct sp_text *pending = &timeline->slices.text;
    if (!timeline->error && pending->failed)
        timeline->error = ENOMEM;
    if (!timeline->error)
        timeline->error = sp_gzip_write(&timeline->gzip, pending->data, pending->length, flush);
    sp_text_reset(pending);
    forget_draft(timeline);
}

static const char *phase_of(const struct sp_opening *opening)
{
    if (opening->timed)
        return SP_TIMED;
    return opening->first_step == SP_UNKNOWN_STEP ? SP_UNSETTLED : sp_phase_name(opening->phase);
}

/* It starts outside the window's folder, which is named for a last step not yet known. */
static int create_partial_file(struct sp_gzip *gzip, const struct sp_opening *opening)
{
    struct sp_text stem = {0};
    sp_text_format(&stem, "%s/%s.%s", sp_output_folder(), sp_identity()->stem, phase_of(opening));
    if (opening->first_step != SP_UNKNOWN_STEP)
        sp_text_format(&stem, "-%" PRIu64, opening->first_step);
    int error = stem.failed ? ENOMEM : sp_gzip_create(gzip, stem.data, SP_PARTIAL_SUFFIX);
    if (!error)
        sp_file_hold(&gzip->file);
    sp_text_free(&stem);
    return error;
}

static void add_omissions(struct sp_text *out, unsigned omitted)
{
    const char *separator = "";
    sp_text_add(out, ",\"omitted\":[");
    for (enum sp_collectable what = 0; what < SP_COLLECT_COUNT; what++) {
        if (!sp_is_omitted(omitted, what))
            continue;
        sp_text_format(out, "%s\"%s\"", separator, sp_collectable_name(what));
        separator = ",";
    }
    sp_text_add(out, "]");
}

/* What `stepprof recover` needs, and would otherwise find only at the end. */
static void add_window(struct sp_text *out, const struct sp_opening *opening, bool locked)
{
    sp_text_add(out, ",\n\"stepprofWindow\":{\"phase\":");
    sp_text_json(out, phase_of(opening));
    sp_json_number(out, "first_step", opening->first_step);
    sp_identity_add_members(out);
    sp_json_string(out, "tool", opening->tool);
    sp_json_bool(out, "discrete", opening->discrete);
    add_omissions(out, opening->omitted);
    if (!locked)
        sp_json_bool(out, "unlocked", true);
    sp_text_add(out, "}");
}

void sp_timeline_open(struct sp_timeline *timeline, const struct sp_opening *opening)
{
    const struct sp_identity *identity = sp_identity();
    *timeline = (struct sp_timeline){.unsynced = true};
    /* An hour's margin keeps a GPU clock that runs early from giving negative times. */
    uint64_t base = (sp_clock_to_unix(opening->start_ns) - BASE_UNIT / 24) / BASE_UNIT * BASE_UNIT;
    sp_slices_init(&timeline->slices, identity->pid, base);
    timeline->slices.omits_calls = sp_is_omitted(opening->omitted, SP_COLLECT_API);
    struct sp_text *out = &timeline->slices.text;

    timeline->error = create_partial_file(&timeline->gzip, opening);

    /* Holistic Trace Analysis finds the rank by this very spelling, space included. */
    sp_text_format(out, "{\"distributedInfo\": {\"rank\": %" PRIu64, identity->rank);
    if (identity->world_size > 0)
        sp_text_format(out, ", \"world_size\": %" PRIu64, identity->world_size);
    sp_text_add(out, "},\n\"schemaVersion\":1,\"displayTimeUnit\":\"ms\"");
    sp_json_number(out, "baseTimeNanoseconds", base);
    add_window(out, opening, timeline->gzip.file.hold != NULL);
    sp_text_add(out, ",\n\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_name\",\"tid\":0");
    sp_json_number(out, "pid", identity->pid);
    sp_text_add(out, ",\"args\":{\"name\":");
    const char *role = identity->actor.class_name;
    struct sp_text name = {0};
    sp_text_format(&name, "%s (rank %" PRIu64 ")", *role ? role : program_invocation_short_name,
                   identity->rank);
    sp_text_json(out, sp_text_string(&name));
    sp_text_free(&name);
    sp_text_add(out, "}}");
}

static void note_added(struct sp_timeline *timeline)
{
    size_t pending = timeline->slices.text.length;
    timeline->unsynced = true;
    timeline->bytes = timeline->gzip.stream.total_in + pending;
    if (pending >= COMPRESS_BYTES)
        compress_pending(timeline, SP_GZIP_MORE);
}

void sp_timeline_event(struct sp_timeline *timeline, const struct sp_event *event, uint64_t step)
{
    sp_slices_event(&timeline->slices, event, step);
    note_added(timeline);
}

void sp_timeline_sample(struct sp_timeline *timeline, const struct sp_sample *sample)
{
    sp_slices_sample(&timeline->slices, &timeline->throttles, sample);
    note_added(timeline);
}

void sp_timeline_step(struct sp_timeline *timeline, struct sp_recorded_step step)
{
    sp_slices_step(&timeline->slices, step);
    note_added(timeline);
}

static void write_draft(struct sp_timeline *timeline)
{
    struct sp_text *text = &timeline->draft.slices.text;
    if (!timeline->error && !text->failed && text->length > 0)
        timeline->error = sp_gzip_draft(&timeline->gzip, text->data, text->length);
    timeline->draft.bytes += text->length;
    sp_text_reset(text);
}

void sp_timeline_sync(struct sp_timeline *timeline)
{
    if (timeline->unsynced)
        compress_pending(timeline, SP_GZIP_SYNC);
    timeline->unsynced = false;
    write_draft(timeline);
}

void sp_timeline_draft(struct sp_timeline *timeline, struct sp_event *event, uint64_t step)
{
    static uint32_t drafts;
    struct sp_draft *draft = &timeline->draft;
    if (timeline->unsynced)
        sp_timeline_sync(timeline);
    if (draft->number == 0) {
        draft->number = ++drafts;
        sp_slices_init(&draft->slices, sp_identity()->pid, timeline->slices.base_unix_ns);
        draft->slices.tracks.spare_rows = timeline->slices.tracks.spare_rows;
        draft->slices.omits_calls = timeline->slices.omits_calls;
    }
    if (event->draft == draft->number)
        return;
    event->draft = draft->number;
    sp_slices_event(&draft->slices, event, step);
    if (draft->slices.text.length >= COMPRESS_BYTES)
        write_draft(timeline);
}

const char *sp_timeline_finish(struct sp_timeline *timeline, const char *members,
                               const char *folder)
{
    sp_trace_add_closing(&timeline->slices.text, members);
    compress_pending(timeline, SP_GZIP_FINISH);
    int closing_error = sp_gzip_close(&timeline->gzip);
    if (!timeline->error)
        timeline->error = closing_error;

    struct sp_text stem = {0};
    sp_text_format(&stem, "%s/%s", folder, sp_identity()->stem);
    struct sp_file *file = &timeline->gzip.file;
    if (!timeline->error)
        timeline->error = stem.failed ? ENOMEM : sp_file_move(file, stem.data, SP_TRACE_SUFFIX);
    sp_text_free(&stem);
    return timeline->error ? NULL : file->path.data;
}

void sp_timeline_discard(struct sp_timeline *timeline)
{
    sp_gzip_close(&timeline->gzip);
    if (timeline->gzip.file.path.length > 0)
        sp_file_remove(&timeline->gzip.file);
}

void sp_timeline_free(struct sp_timeline *timeline)
{
    sp_slices_free(&timeline->slices);
    SP_VEC_FREE(&timeline->throttles);
    forget_draft(timeline);
    sp_file_free(&timeline->gzip.file);
}
