#include "base/python_path.h"
#include "cli/page/excerpt.h"
#include "cli/page/trace_json.h"
#include "cli/report/phrases.h"
#include "cli/report/values.h"

#include <inttypes.h>

/* Only the names and frames that are drawn go into the page, so they are numbered afresh. */
struct renumbering {
    uint32_t *new_of; /* by old number; 0 if it is not used */
    SP_VEC(uint32_t) old_of;
};

struct writer {
    const struct sp_recording *recording;
    struct sp_text *out;
    uint64_t origin, end;
    struct renumbering names, frames;
};

static struct renumbering renumbering_of(size_t count)
{
    struct renumbering numbers = {.new_of = calloc(count + 1, sizeof(uint32_t))};
    if (!numbers.new_of)
        sp_out_of_memory();
    return numbers;
}

/* 0 stays 0. */
static uint32_t renumbered(struct renumbering *numbers, uint32_t old)
{
    if (old && !numbers->new_of[old]) {
        SP_APPEND(&numbers->old_of, old);
        numbers->new_of[old] = (uint32_t)numbers->old_of.count;
    }
    return numbers->new_of[old];
}

static void free_renumbering(struct renumbering *numbers)
{
    free(numbers->new_of);
    SP_VEC_FREE(&numbers->old_of);
}

static void add_numbers(struct sp_text *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        sp_json_separate(out);
        sp_text_number(out, numbers[i]);
    }
}

static void add_tuple(struct sp_text *out, const uint64_t *numbers, size_t count)
{
    sp_json_separate(out);
    sp_text_add(out, "[");
    add_numbers(out, numbers, count);
    sp_text_add(out, "]");
}

/* Threads come first, then the streams of each GPU. */
static uint64_t lane_key(const struct sp_span *span)
{
    return (sp_span_is_gpu(span) ? (span->device + UINT64_C(1)) << 32 : 0) | span->lane;
}

/* A span comes before those that it holds. */
static int by_lane_and_time(const void *left, const void *right)
{
    const struct sp_span *a = left;
    const struct sp_span *b = right;
    if (lane_key(a) != lane_key(b))
        return SP_ORDER(lane_key(a), lane_key(b));
    return a->start != b->start ? SP_ORDER(a->start, b->start) : SP_ORDER(b->end, a->end);
}

static void add_lanes(struct writer *writer, const struct sp_excerpt *excerpt)
{
    struct sp_text *out = writer->out;
    const struct sp_span *last = NULL;
    sp_json_open_array(out, "lanes");
    SP_VEC_EACH (span, &excerpt->spans) {
        bool opens_lane = !last || lane_key(last) != lane_key(span);
        if (opens_lane) {
            sp_text_add(out, last ? "]}" : "");
            sp_json_open_object(out, "id", span->lane);
            sp_json_known(out, "device", sp_span_is_gpu(span) ? span->device : SP_ABSENT);
            sp_json_open_array(out, "spans");
        }
        uint64_t fields[] = {
            span->start - (opens_lane ? writer->origin : last->start),
            SP_MAX(SP_MIN(span->end, writer->end), span->start) - span->start,
            renumbered(&writer->names, span->name),
            sp_look_of(span->kind, sp_names_text(&writer->recording->names, span->name)),
            span->correlation,
            renumbered(&writer->frames, span->stack),
            span->bytes,
        };
        add_numbers(out, fields, SP_COUNT(fields));
        last = span;
    }
    sp_text_add(out, last ? "]}]" : "]");
}

/* In their old order, so that a caller still comes before what it calls. */
static void number_frames(struct writer *writer, const struct sp_excerpt *excerpt)
{
    const struct sp_recording *recording = writer->recording;
    struct renumbering used = renumbering_of(recording->frames.count);
    SP_VEC_EACH (span, &excerpt->spans) {
        for (uint32_t frame = span->stack; frame && !used.new_of[frame];) {
            renumbered(&used, frame);
            frame = recording->frames.items[frame - 1].caller;
        }
    }
    for (uint32_t frame = 1; frame <= recording->frames.count; frame++)
        renumbered(&writer->frames, used.new_of[frame] ? frame : 0);
    free_renumbering(&used);
}

static void add_frames(struct writer *writer)
{
    const struct sp_recording *recording = writer->recording;
    sp_json_open_array(writer->out, "frames");
    SP_VEC_EACH (number, &writer->frames.old_of) {
        const struct sp_stack_frame *frame = &recording->frames.items[*number - 1];
        uint64_t function = renumbered(&writer->names, frame->function);
        uint64_t fields[] = {
            writer->frames.new_of[frame->caller],
            function,
            renumbered(&writer->names, frame->file),
            frame->line,
            sp_python_file_is_users(sp_names_text(&recording->names, frame->file)),
        };
        add_tuple(writer->out, fields, SP_COUNT(fields));
    }
    sp_text_add(writer->out, "]");
}

static void add_steps(const struct writer *writer, uint64_t cut)
{
    sp_json_open_array(writer->out, "steps");
    SP_VEC_EACH (step, &writer->recording->steps) {
        uint64_t end = SP_MAX(SP_MIN(step->end, writer->end), step->start);
        uint64_t fields[] = {step->number, step->start - writer->origin, end - writer->origin};
        if (step->start < cut)
            add_tuple(writer->out, fields, SP_COUNT(fields));
    }
    sp_text_add(writer->out, "]");
}

static uint64_t track_key(const struct sp_sample *sample)
{
    return (uint64_t)sample->device << 8 | sample->counter;
}

static int by_track_and_time(const void *left, const void *right)
{
    const struct sp_sample *a = left;
    const struct sp_sample *b = right;
    return track_key(a) != track_key(b) ? SP_ORDER(track_key(a), track_key(b))
                                        : SP_ORDER(a->ns, b->ns);
}

/* Some of NVML's reasons for a low clock, such as "idle", are no throttling. */
static int64_t value_of(const struct sp_sample *sample)
{
    int64_t harmful = 0;
#define SP_THROTTLE(id, bit, words) harmful |= (bit);
#include "trace/throttles.def"
    return sample->counter == SP_COUNTER_THROTTLE ? sample->value & harmful : sample->value;
}

static void add_counters(const struct writer *writer)
{
    struct sp_text *out = writer->out;
    SP_VEC(struct sp_sample) samples = {0};
    SP_VEC_EACH (sample, &writer->recording->samples) {
        if (sample->ns <= writer->end)
            SP_APPEND(&samples, *sample);
    }
    SP_SORT(&samples, by_track_and_time);
    sp_json_open_array(out, "counters");
    SP_VEC_EACH (sample, &samples) {
        if (sample == samples.items || track_key(sample - 1) != track_key(sample)) {
            sp_text_add(out, sample == samples.items ? "" : "]}");
            sp_json_open_object(out, "device", sample->device);
            sp_json_string(out, "name", sp_counter_track(sample->counter));
            sp_json_bool(out, "is_throttle", sample->counter == SP_COUNTER_THROTTLE);
            sp_json_open_array(out, "samples");
        }
        sp_json_separate(out);
        sp_text_format(out, "%" PRIu64 ",%" PRId64,
                       SP_MAX(sample->ns, writer->origin) - writer->origin, value_of(sample));
    }
    sp_text_add(out, samples.count ? "]}]" : "]");
    SP_VEC_FREE(&samples);
}

static void add_names(const struct writer *writer)
{
    sp_text_add(writer->out, ",\"names\":[\"\"");
    SP_VEC_EACH (name, &writer->names.old_of) {
        sp_text_add(writer->out, ",");
        sp_page_add_name(writer->out, sp_names_text(&writer->recording->names, *name));
    }
    sp_text_add(writer->out, "]");
}

/* After a cut, a range around the whole trace must not stretch the timeline over what is gone. */
static void find_extent(struct writer *writer, const struct sp_excerpt *excerpt)
{
    writer->origin = UINT64_MAX;
    writer->end = excerpt->cut;
    SP_VEC_EACH (span, &excerpt->spans) {
        writer->origin = SP_MIN(writer->origin, span->start);
        writer->end = SP_MAX(writer->end, span->kind <= SP_SPAN_CALL ? span->end : 0);
    }
    SP_VEC_EACH (step, &writer->recording->steps)
        writer->origin = SP_MIN(writer->origin, step->start);
}

size_t sp_timeline_json(const struct sp_recording *recording, size_t most_spans,
                        struct sp_text *out)
{
    struct sp_excerpt excerpt = sp_excerpt_of(recording, most_spans);
    struct writer writer = {.recording = recording,
                            .out = out,
                            .names = renumbering_of(recording->names.texts.count),
                            .frames = renumbering_of(recording->frames.count)};
    SP_SORT(&excerpt.spans, by_lane_and_time);
    find_extent(&writer, &excerpt);
    number_frames(&writer, &excerpt);

    sp_text_format(out, "{\"host_only\":%s", recording->host_only ? "true" : "false");
    sp_json_text(out, "gaps", sp_names_text(&recording->names, recording->gaps));
    sp_json_string(out, "cut", excerpt.note);
    add_lanes(&writer, &excerpt);
    add_frames(&writer);
    add_steps(&writer, excerpt.cut);
    add_counters(&writer);
    add_names(&writer);
    sp_text_add(out, "}");

    size_t count = excerpt.spans.count;
    SP_VEC_FREE(&excerpt.spans);
    free_renumbering(&writer.names);
    free_renumbering(&writer.frames);
    return count;
}
