#include "window/digest.h"

#include "base/clock.h"
#include "base/kernel_name.h"
#include "trace/stacks.h"

/* With its tables, a digest stays under 12 MB. */
#define MOST_SPANS 131072
#define MOST_STEPS 4096
#define MOST_NAMES 16384
#define MOST_NAME_BYTES ((size_t)2 << 20)
#define MOST_FRAMES 32768
#define MOST_SAMPLES 32768
/* Many windows may be waiting for the GPU at once. */
#define MOST_SPANS_IN_ALL (MOST_SPANS + MOST_SPANS / 4)
#define MOST_TABLE_BYTES_IN_ALL ((size_t)6 << 20)
#define DEEPEST_STACK 512
/* Of a start/end range, which in the trace gets a row of its own. */
#define NO_THREAD UINT32_MAX

static size_t spans_in_all, table_bytes_in_all;

static size_t steps_kept(const struct sp_digest *digest)
{
    return MOST_STEPS - digest->steps_refused;
}

static void refuse_from(struct sp_digest *digest, size_t step)
{
    digest->steps_refused = MOST_STEPS - SP_MIN(step, steps_kept(digest));
}

/* Returns the number of steps up to the last that still has a span. */
static size_t drop_refused_spans(struct sp_digest *digest)
{
    size_t kept = 0;
    size_t steps = 0;
    for (size_t i = 0; i < digest->steps.count; i++) {
        uint16_t step = digest->steps.items[i];
        if (step >= steps_kept(digest))
            continue;
        steps = SP_MAX(steps, (size_t)step + 1);
        digest->recording.spans.items[kept] = digest->recording.spans.items[i];
        digest->steps.items[kept++] = step;
    }
    spans_in_all -= digest->steps.count - kept;
    digest->steps.count = kept;
    SP_VEC_TRUNCATE(&digest->recording.spans, kept);
    return steps;
}

static bool has_no_room(const struct sp_digest *digest)
{
    return digest->steps.count >= MOST_SPANS || spans_in_all >= MOST_SPANS_IN_ALL;
}

/* Records come late, so room is made in the earlier steps by giving up the later. */
static bool make_room(struct sp_digest *digest, size_t step)
{
    while (step < steps_kept(digest) && has_no_room(digest)) {
        size_t steps = SP_MAX(drop_refused_spans(digest), step + 1);
        if (has_no_room(digest))
            refuse_from(digest, steps - SP_MAX(steps / 8, 1));
    }
    return step < steps_kept(digest);
}

static size_t table_bytes(const struct sp_digest *digest)
{
    const struct sp_recording *recording = &digest->recording;
    return recording->names.bytes + recording->frames.count * sizeof(struct sp_stack_frame) +
           recording->samples.count * sizeof(struct sp_sample);
}

static bool are_tables_full(const struct sp_digest *digest)
{
    const struct sp_recording *recording = &digest->recording;
    return recording->names.bytes > MOST_NAME_BYTES || recording->names.texts.count > MOST_NAMES ||
           recording->frames.count > MOST_FRAMES || recording->samples.count > MOST_SAMPLES ||
           table_bytes_in_all > MOST_TABLE_BYTES_IN_ALL;
}

/* Tables cannot shrink. A step that adds to full ones is given up, with some before it. */
static void account_for_tables(struct sp_digest *digest, size_t step)
{
    size_t added = table_bytes(digest) - digest->table_bytes;
    digest->table_bytes += added;
    table_bytes_in_all += added;
    if (added > 0 && are_tables_full(digest))
        refuse_from(digest, step - step / 8);
}

static sp_name lasting_name(struct sp_digest *digest, const char *text)
{
    digest->names.value_size = sizeof(sp_name);
    sp_name *name = sp_map_put(&digest->names, (uintptr_t)text);
    digest->failed |= !name;
    if (name && !*name) {
        char *demangled = sp_demangle(text);
        *name = sp_names_add(&digest->recording.names, demangled ? demangled : text);
        free(demangled);
    }
    return name ? *name : 0;
}

static uint32_t frame_of(struct sp_digest *digest, uint32_t stack)
{
    uint32_t unknown[DEEPEST_STACK];
    size_t depth = 0;
    const uint32_t *known = NULL;
    digest->frames.value_size = sizeof *known;
    for (; stack && depth < DEEPEST_STACK && !(known = sp_map_get(&digest->frames, stack));
         stack = sp_stack_at(stack)->caller)
        unknown[depth++] = stack;

    uint32_t frame = known ? *known : 0;
    struct sp_recording *recording = &digest->recording;
    while (depth-- > 0) {
        const struct sp_stack *from = sp_stack_at(unknown[depth]);
        struct sp_stack_frame fresh = {frame, sp_names_add(&recording->names, from->function),
                                       sp_names_add(&recording->names, from->file), from->line};
        uint32_t *number = sp_map_put(&digest->frames, unknown[depth]);
        if ((digest->failed |= !number || !SP_VEC_PUSH(&recording->frames, fresh)))
            return 0;
        frame = *number = (uint32_t)recording->frames.count;
    }
    return frame;
}

static struct sp_span span_of(struct sp_digest *digest, const struct sp_event *event)
{
    static const uint8_t kinds[] = {[SP_OP_KERNEL] = SP_SPAN_KERNEL,
                                    [SP_OP_COPY] = SP_SPAN_COPY,
                                    [SP_OP_MEMSET] = SP_SPAN_MEMSET};
    struct sp_span span = {
        .start = sp_clock_to_unix(event->start),
        .end = sp_clock_to_unix(event->end),
        .correlation = event->correlated ? event->correlation : 0,
        .lane = event->thread,
    };
    if (sp_event_is_nvtx(event)) {
        span.kind = SP_SPAN_RANGE;
        span.name = sp_names_add(&digest->recording.names, event->name ? event->name : "");
        if (event->kind == SP_EVENT_START)
            span.lane = NO_THREAD;
        return span;
    }
    span.name = lasting_name(digest, event->name);
    if (event->kind != SP_EVENT_GPU) {
        span.kind = SP_SPAN_CALL;
        span.stack = frame_of(digest, event->stack);
        return span;
    }
    span.kind = kinds[event->op];
    span.lane = event->gpu.stream;
    span.device = (uint16_t)event->gpu.device;
    span.in_graph = event->gpu.graph != 0;
    span.bytes = event->op == SP_OP_KERNEL ? 0 : event->gpu.memory.bytes;
    return span;
}

void sp_digest_event(struct sp_digest *digest, size_t step, const struct sp_event *event)
{
    if (digest->failed || event->kind == SP_EVENT_ALLOCATION || !make_room(digest, step))
        return;
    struct sp_span span = span_of(digest, event);
    account_for_tables(digest, step);
    if (SP_VEC_PUSH(&digest->recording.spans, span) && SP_VEC_PUSH(&digest->steps, (uint16_t)step))
        spans_in_all++;
    else
        digest->failed = true;
}

void sp_digest_sample(struct sp_digest *digest, size_t step, const struct sp_sample *sample)
{
    bool is_needed = sample->counter == SP_COUNTER_SM_CLOCK ||
                     sample->counter == SP_COUNTER_SM_CLOCK_MAX ||
                     sample->counter == SP_COUNTER_THROTTLE;
    if (!is_needed || step >= steps_kept(digest))
        return;
    digest->failed |= !SP_VEC_PUSH(&digest->recording.samples, *sample);
    account_for_tables(digest, step);
}

void sp_digest_step(struct sp_digest *digest, size_t step, struct sp_recorded_step times)
{
    times.start = sp_clock_to_unix(times.start);
    times.end = sp_clock_to_unix(times.end);
    if (step < steps_kept(digest))
        digest->failed |= !SP_VEC_PUSH(&digest->recording.steps, times);
}

struct sp_recording *sp_digest_finish(struct sp_digest *digest)
{
    digest->failed |= digest->recording.names.failed;
    if (digest->failed || digest->recording.steps.count == 0)
        return NULL;
    drop_refused_spans(digest);
    return &digest->recording;
}

void sp_digest_free(struct sp_digest *digest)
{
    spans_in_all -= digest->steps.count;
    table_bytes_in_all -= digest->table_bytes;
    sp_recording_free(&digest->recording);
    SP_VEC_FREE(&digest->steps);
    sp_map_clear(&digest->names);
    sp_map_clear(&digest->frames);
    *digest = (struct sp_digest){0};
}
