#include "trace/read/intake.h"

#include "base/clock.h"
#include "trace/read/nesting.h"

#include <strings.h>

#define STEP_PREFIX "ProfilerStep#"
#define RANK_PREFIX " (rank "
/* About 800 MB. */
#define MOST_RECORDS (UINT64_C(1) << 24)
/* With those that are not held, such as flows, so that an endless file has an end. */
#define MOST_EVENTS (4 * MOST_RECORDS)
#define MOST_NAME_BYTES ((size_t)256 << 20)
#define MOST_NAMES 2000000
#define MOST_DOMAIN_ROWS 100000
/* As in trace/tracks.c: ids from here on are made up. */
#define UNUSED_ID 5000000U
/* From the middle of the trace. Kineto sometimes gives a record the time 0. */
#define FURTHEST (7 * 86400 * SP_SECOND)
#define TIMES_SAMPLED 101

/* A span only until the calls have their stacks. */
#define PYTHON_FUNCTION UINT8_MAX

static const struct {
    const char *name;
    uint8_t kind;
} categories[] = {
    {"kernel", SP_SPAN_KERNEL},
    {"cuda_runtime", SP_SPAN_CALL},
    {"cpu_op", SP_SPAN_OPERATOR},
    {"python_function", PYTHON_FUNCTION},
    {"cuda_driver", SP_SPAN_CALL},
    {"user_annotation", SP_SPAN_RANGE},
    {"gpu_memcpy", SP_SPAN_COPY},
    {"gpu_memset", SP_SPAN_MEMSET},
    /* Until 2022, with capitals. */
    {"operator", SP_SPAN_OPERATOR},
    {"runtime", SP_SPAN_CALL},
    {"memcpy", SP_SPAN_COPY},
    {"memset", SP_SPAN_MEMSET},
};

void sp_intake_init(struct sp_intake *intake, struct sp_recording *recording)
{
    *recording = (struct sp_recording){.rank = SP_NO_RANK};
    *intake = (struct sp_intake){.recording = recording,
                                 .rank = SP_ABSENT,
                                 .frames.recording = recording,
                                 .threads = SP_MAP_OF(uint32_t)};
}

/* The number at `text`, if `ending` follows it. */
static uint64_t number_before(const char *text, char ending)
{
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && digits < 19 && text[digits] == ending ? strtoull(text, NULL, 10)
                                                               : SP_ABSENT;
}

/* A domain's row is named as in "python 4242: NCCL". */
static void take_row_name(struct sp_intake *intake, const struct sp_trace_event *event)
{
    if (event->tid < UNUSED_ID || event->tid > UINT32_MAX ||
        intake->threads.count >= MOST_DOMAIN_ROWS)
        return;
    uint64_t thread = SP_ABSENT;
    for (const char *at = sp_text_string(&event->label);
         thread == SP_ABSENT && (at = strchr(at, ' '));)
        thread = number_before(++at, ':');
    uint32_t *known = thread < UNUSED_ID ? sp_map_put(&intake->threads, event->tid) : NULL;
    if (known)
        *known = (uint32_t)thread;
    intake->failed |= thread < UNUSED_ID && !known;
}

static void take_metadata(struct sp_intake *intake, const struct sp_trace_event *event)
{
    const char *rank = strstr(sp_text_string(&event->label), RANK_PREFIX);
    if (sp_text_is(&event->name, "python_frame"))
        sp_frames_define(&intake->frames, event);
    else if (sp_text_is(&event->name, "thread_name"))
        take_row_name(intake, event);
    else if (sp_text_is(&event->name, "stepprof_merge"))
        intake->is_merged = true;
    else if (sp_text_is(&event->name, "process_name") && rank && intake->rank == SP_ABSENT)
        intake->rank = number_before(rank + strlen(RANK_PREFIX), ')');
}

static void take_sample(struct sp_intake *intake, const struct sp_trace_event *event)
{
    if (event->start_ns == SP_ABSENT || event->value == SP_ABSENT_SIGNED ||
        !sp_text_is(&event->cat, "gpu_counter"))
        return;
    for (int counter = 0; counter < SP_COUNTER_COUNT; counter++) {
        if (!sp_text_is(&event->name, sp_counter_track((enum sp_counter_id)counter)))
            continue;
        struct sp_sample sample = {.ns = event->start_ns,
                                   .value = event->value,
                                   .device = (uint16_t)(sp_or_zero(event->pid) % UNUSED_ID),
                                   .counter = (uint8_t)counter};
        intake->failed |= !SP_VEC_PUSH(&intake->recording->samples, sample);
    }
}

/* A range that the program itself names so has a step number of ours among its arguments. */
static bool take_step(struct sp_intake *intake, const struct sp_trace_event *event)
{
    const char *name = sp_text_string(&event->name);
    if (event->step != SP_ABSENT || strncmp(name, STEP_PREFIX, strlen(STEP_PREFIX)) != 0)
        return false;
    struct sp_recorded_step step = {number_before(name + strlen(STEP_PREFIX), '\0'),
                                    event->start_ns, event->start_ns + event->dur_ns,
                                    sp_or_zero(event->attach_ns), event->ended_by_exit};
    if (step.number != SP_ABSENT)
        intake->failed |= !SP_VEC_PUSH(&intake->recording->steps, step);
    return step.number != SP_ABSENT;
}

static void describe_gpu_work(struct sp_span *span, const struct sp_trace_event *event)
{
    span->bytes = sp_or_zero(event->bytes);
    span->device = (uint16_t)sp_or_zero(event->device != SP_ABSENT ? event->device : event->pid);
    span->in_graph = sp_or_zero(event->graph) != 0;
    if (event->stream != SP_ABSENT)
        span->lane = (uint32_t)event->stream;
}

/* False if it is no span after all. */
static bool describe_host_work(struct sp_intake *intake, struct sp_span *span,
                               const struct sp_trace_event *event)
{
    const char *name = sp_text_string(&event->name);
    if (span->kind == PYTHON_FUNCTION) {
        intake->has_python_spans = intake->recording->lines_are_of_functions = true;
        return sp_is_frame_name(name);
    }
    if (span->kind == SP_SPAN_CALL) {
        span->stack = sp_frames_defined_as(&intake->frames, event->stack);
        intake->hook_launches += event->kernel.length > 0;
        intake->kernel_launches += event->flow_out && strstr(name, "Kernel");
        intake->copy_launches += event->flow_out && strstr(name, "Memcpy");
        return true;
    }
    if (take_step(intake, event))
        return false;
    /* Before ranges had a category, PyTorch's own were known by this: Optimizer.step#SGD.step. */
    if (strchr(name, '#') && !strstr(name, "::"))
        span->kind = SP_SPAN_RANGE;
    const uint32_t *thread = sp_map_get(&intake->threads, span->lane);
    span->lane = thread ? *thread : span->lane;
    if (event->call_stack.length > 0) {
        span->stack = sp_frames_add_listed(&intake->frames, event->call_stack.data);
        intake->has_python_spans = true;
    }
    return true;
}

static void take_slice(struct sp_intake *intake, const struct sp_trace_event *event)
{
    const char *category = sp_text_string(&event->cat);
    size_t row = 0;
    while (row < SP_COUNT(categories) && strcasecmp(category, categories[row].name) != 0)
        row++;
    if (row == SP_COUNT(categories))
        return;
    intake->is_ours |= event->step != SP_ABSENT;
    if (event->start_ns == SP_ABSENT || event->dur_ns == SP_ABSENT) {
        intake->untimed += categories[row].kind != PYTHON_FUNCTION;
        return;
    }
    struct sp_span span = {.start = event->start_ns,
                           .end = event->start_ns + event->dur_ns,
                           .correlation = sp_or_zero(event->correlation),
                           .lane = (uint32_t)sp_or_zero(event->tid),
                           .kind = categories[row].kind};
    if (sp_span_is_gpu(&span))
        describe_gpu_work(&span, event);
    else if (!describe_host_work(intake, &span, event))
        return;
    span.name = sp_names_add_text(&intake->recording->names, &event->name);
    intake->failed |= !SP_VEC_PUSH(&intake->recording->spans, span);
}

bool sp_intake_take(struct sp_intake *intake, const struct sp_trace_event *event)
{
    const struct sp_recording *recording = intake->recording;
    intake->is_full = intake->events >= MOST_EVENTS ||
                      recording->spans.count + recording->samples.count + recording->steps.count >=
                          MOST_RECORDS ||
                      recording->names.bytes > MOST_NAME_BYTES ||
                      recording->names.texts.count > MOST_NAMES;
    if (intake->is_full)
        return false;
    intake->events++;
    char phase = event->ph.length == 1 ? event->ph.data[0] : '\0';
    if (phase == 'X')
        take_slice(intake, event);
    else if (phase == 'M')
        take_metadata(intake, event);
    else if (phase == 'C')
        take_sample(intake, event);
    return !intake->failed && !intake->frames.failed && !recording->names.failed;
}

static uint32_t give_stack(void *context, size_t index, uint32_t outer)
{
    struct sp_intake *intake = context;
    struct sp_span *span = &intake->recording->spans.items[index];
    if (span->kind == PYTHON_FUNCTION)
        return sp_frames_add_named(&intake->frames, outer, span->name);
    if (span->kind == SP_SPAN_CALL) {
        span->stack = span->stack ? span->stack : outer;
        return outer;
    }
    uint32_t listed = span->stack;
    span->stack = 0;
    return listed ? listed : outer;
}

static int ascending(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* The times that may be believed, as the file has them. */
struct period {
    uint64_t first, last;
};

static struct period plausible_period(const struct sp_recording *recording, uint64_t base_ns)
{
    uint64_t times[TIMES_SAMPLED] = {recording->steps.count ? recording->steps.items[0].start : 0};
    size_t count = SP_MIN(recording->spans.count, TIMES_SAMPLED);
    for (size_t i = 0; i < count; i++)
        times[i] = recording->spans.items[i * recording->spans.count / count].start;
    qsort(times, count, sizeof *times, ascending);
    uint64_t middle = times[count / 2];
    return (struct period){middle - SP_MIN(middle, FURTHEST),
                           SP_MIN(middle + FURTHEST, INT64_MAX - base_ns)};
}

static void settle_spans(struct sp_intake *intake, struct period period, uint64_t base_ns)
{
    struct sp_recording *recording = intake->recording;
    size_t kept = 0;
    SP_VEC_EACH (span, &recording->spans) {
        bool is_plausible = span->start >= period.first && span->end <= period.last;
        intake->untimed += !is_plausible && span->kind != PYTHON_FUNCTION;
        span->start += base_ns;
        span->end += base_ns;
        if (is_plausible && span->kind != PYTHON_FUNCTION)
            recording->spans.items[kept++] = *span;
    }
    SP_VEC_TRUNCATE(&recording->spans, kept);
    kept = 0;
    SP_VEC_EACH (sample, &recording->samples) {
        bool is_plausible = sample->ns >= period.first && sample->ns <= period.last;
        sample->ns += base_ns;
        if (is_plausible)
            recording->samples.items[kept++] = *sample;
    }
    recording->samples.count = kept;
}

static int earlier_step(const void *left, const void *right)
{
    const struct sp_recorded_step *a = left;
    const struct sp_recorded_step *b = right;
    return a->start != b->start ? ascending(&a->start, &b->start)
                                : ascending(&a->number, &b->number);
}

/* In order, without overlap, and without the empty one that ends our traces. */
static void settle_steps(struct sp_intake *intake, struct period period, uint64_t base_ns)
{
    struct sp_recording *recording = intake->recording;
    struct sp_recorded_step *steps = recording->steps.items;
    if (recording->steps.count == 0)
        return;
    qsort(steps, recording->steps.count, sizeof *steps, earlier_step);
    size_t kept = 0;
    for (size_t i = 0; i < recording->steps.count; i++) {
        struct sp_recorded_step step = steps[i];
        if (step.start < period.first || step.end > period.last) {
            intake->untimed++;
            continue;
        }
        step.start += base_ns;
        step.end += base_ns;
        if (kept > 0)
            steps[kept - 1].end = SP_MIN(steps[kept - 1].end, step.start);
        steps[kept++] = step;
    }
    intake->has_final_step = kept > 0 && steps[kept - 1].start == steps[kept - 1].end;
    recording->steps.count = kept - intake->has_final_step;
}

void sp_intake_finish(struct sp_intake *intake, uint64_t base_ns)
{
    struct sp_recording *recording = intake->recording;
    if (intake->has_python_spans)
        intake->failed |=
            !sp_spans_nest(recording->spans.items, recording->spans.count, give_stack, intake);
    struct period period = plausible_period(recording, base_ns);
    settle_spans(intake, period, base_ns);
    settle_steps(intake, period, base_ns);
    intake->failed |= intake->frames.failed || recording->names.failed;
    sp_frames_free(&intake->frames);
    sp_map_clear(&intake->threads);
}
