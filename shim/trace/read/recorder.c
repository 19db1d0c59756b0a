#include "trace/read/recorder.h"

#include "base/clock.h"
#include "base/version.h"

/* Kineto's relative times stay within a quarter of a year, and ours within days. */
#define EARLIEST_UNIX_TIME (10 * 365 * 86400 * SP_SECOND)

/* What is known once the last byte is read. */
struct reading {
    enum sp_trace_state state;
    const char *problem;
    const struct sp_trace_header *header;
    const struct sp_trace_closing *closing;
    const struct sp_intake *intake;
    struct sp_recording *recording;
    bool is_ours, has_closing, has_gpu_work;
};

static bool take_event(void *intake, const struct sp_trace_event *event)
{
    return sp_intake_take(intake, event);
}

bool sp_recorder_open(struct sp_recorder *recorder, struct sp_recording *recording, bool mends)
{
    recorder->visitor = (struct sp_trace_visitor){
        .event = take_event, .takes_any_form = true, .mends = mends, .needs_no_json = true};
    sp_intake_init(&recorder->intake, recording);
    recorder->reader = sp_trace_reader_open(&recorder->visitor, &recorder->intake);
    return recorder->reader != NULL;
}

static const char *refusal(const struct reading *reading)
{
    const struct sp_recording *recording = reading->recording;
    if (reading->state == SP_TRACE_NO_MEMORY || reading->intake->failed)
        return "memory ran out";
    if (reading->header->merged_traces != SP_ABSENT || reading->intake->is_merged)
        return "it is a merged timeline, for a viewer. Give the traces that it was made from";
    if (reading->has_closing && reading->closing->format > SP_FORMAT)
        return "a later stepprof wrote it, in a format that this one does not know";
    if (recording->spans.count > 0 || recording->steps.count > 0)
        return NULL;
    if (*reading->problem)
        return reading->problem;
    if (reading->intake->untimed > 0)
        return "none of its events has a believable time";
    if (reading->state == SP_TRACE_CUT)
        return "it is cut short before its first event";
    return reading->intake->events == 0
               ? "it has no events"
               : "it has none of the events that stepprof or PyTorch's profiler writes";
}

static void add_gap(struct sp_text *gaps, const char *gap)
{
    sp_text_format(gaps, "%s%s", gaps->length ? "; " : "", gap);
}

static void add_file_gaps(const struct reading *reading, struct sp_text *gaps)
{
    const struct sp_intake *intake = reading->intake;
    if (reading->state == SP_TRACE_CORRUPT) {
        add_gap(gaps, "the file's checksum is wrong, so any event may be");
    } else if (reading->state != SP_TRACE_WHOLE) {
        add_gap(gaps, reading->state == SP_TRACE_CUT ? "the file is cut short after "
                                                     : "the file was read only up to event ");
        sp_text_grouped(gaps, intake->events);
        if (reading->state == SP_TRACE_CUT)
            sp_text_add(gaps, intake->events == 1 ? " event" : " events");
        else
            sp_text_format(gaps, ": %s",
                           intake->is_full ? "it is too large to hold" : reading->problem);
    }
    if (intake->untimed > 0) {
        add_gap(gaps, "");
        sp_text_grouped(gaps, intake->untimed);
        sp_text_format(gaps, " %s no believable time",
                       intake->untimed == 1 ? "event has" : "events have");
    }
}

/*
 * Where the closing is gone, the events must show it. A launch outside a graph has one kernel. An
 * empty copy has no record, so copies count as missing only if all are.
 */
static bool has_unrecorded_work(const struct reading *reading)
{
    uint64_t kernels = 0;
    uint64_t copies = 0;
    SP_VEC_EACH (span, &reading->recording->spans) {
        kernels += span->kind == SP_SPAN_KERNEL && !span->in_graph;
        copies += span->kind == SP_SPAN_COPY;
    }
    const struct sp_intake *intake = reading->intake;
    return kernels < intake->kernel_launches || (copies == 0 && intake->copy_launches > 0) ||
           (reading->has_gpu_work && intake->hook_launches > 0);
}

static void add_window_gaps(const struct reading *reading, struct sp_text *gaps)
{
    const struct sp_trace_closing *closing = reading->closing;
    if (reading->has_closing) {
        if (closing->recovered || (closing->lost != SP_ABSENT && closing->lost > 0))
            add_gap(gaps, closing->why.length ? closing->why.data : "some records were lost");
    } else if (reading->state == SP_TRACE_WHOLE) {
        if (!reading->intake->has_final_step)
            add_gap(gaps, "it lacks the end of its window");
        else if (has_unrecorded_work(reading))
            add_gap(gaps, "some launches or copies have no GPU record");
    }
}

static uint64_t either(uint64_t first, uint64_t second)
{
    return first != SP_ABSENT ? first : second;
}

static sp_name either_name(struct sp_recording *recording, const struct sp_text *first,
                           const struct sp_text *second)
{
    return sp_names_add_text(&recording->names, first->length ? first : second);
}

static void describe(const struct reading *reading, struct sp_origin *origin)
{
    const struct sp_trace_header *header = reading->header;
    const struct sp_trace_closing *closing = reading->closing;
    struct sp_recording *recording = reading->recording;
    recording->rank = either(header->rank, reading->is_ours ? reading->intake->rank : SP_NO_RANK);
    recording->world_size = either(header->world_size, 0);
    recording->host = either_name(recording, &header->host, &header->host_name);
    recording->phase = either_name(recording, &closing->phase, &header->phase);
    recording->omitted = header->omitted;
    recording->host_only = !reading->has_gpu_work && (closing->host_only || !reading->has_closing);

    struct sp_text gaps = {0};
    add_file_gaps(reading, &gaps);
    if (reading->is_ours)
        add_window_gaps(reading, &gaps);
    recording->gaps = sp_names_add_text(&recording->names, &gaps);
    recording->names.failed |= gaps.failed;

    size_t steps = recording->steps.count;
    uint64_t start = steps ? recording->steps.items[0].start : recording->spans.items[0].start;
    origin->is_ours = reading->is_ours;
    origin->has_clock = start >= EARLIEST_UNIX_TIME;
    origin->pid = header->pid;
    origin->started_ns = header->started_ns;
    origin->first_step = either(either(closing->first_step, header->first_step),
                                steps ? recording->steps.items[0].number : SP_ABSENT);
    origin->last_step =
        either(closing->last_step, steps ? recording->steps.items[steps - 1].number : SP_ABSENT);
    origin->role = sp_names_add_text(&recording->names, &header->role);
    origin->tool = either_name(recording, &closing->tool, &header->tool);
    origin->shortfall = either_name(recording, &closing->why, &gaps);
    sp_text_free(&gaps);
}

const char *sp_recorder_finish(struct sp_recorder *recorder, struct sp_origin *origin)
{
    struct sp_intake *intake = &recorder->intake;
    struct reading reading = {.state = sp_trace_reader_finish(recorder->reader)};
    reading.problem = sp_trace_reader_problem(recorder->reader);
    reading.header = sp_trace_reader_header(recorder->reader);
    reading.closing = sp_trace_reader_closing(recorder->reader);
    reading.intake = intake;
    reading.recording = intake->recording;
    reading.has_closing = reading.closing->format != SP_ABSENT;
    reading.is_ours = reading.has_closing || reading.header->phase.length > 0 || intake->is_ours;

    *origin = (struct sp_origin){.base_ns = either(reading.header->base_unix_ns, 0)};
    sp_intake_finish(intake, origin->base_ns);
    SP_VEC_EACH (span, &reading.recording->spans)
        reading.has_gpu_work |= sp_span_is_gpu(span);
    const char *why = refusal(&reading);
    if (!why)
        describe(&reading, origin);
    if (!why && reading.recording->names.failed)
        why = "memory ran out";
    if (why) {
        sp_recording_free(reading.recording);
        *reading.recording = (struct sp_recording){.rank = SP_NO_RANK};
    }
    sp_trace_reader_free(recorder->reader);
    return why;
}
