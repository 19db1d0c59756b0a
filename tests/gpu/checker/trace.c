#include "trace.h"

#include "json.h"
#include "text.h"

#include <stddef.h>

/* GPU times are interpolated onto the host's clock, so a little disagreement is normal. */
#define CLOCK_SLACK_MICROSECONDS 1000.0

static struct json *read_trace(const char *path)
{
    char *text = text_read(path);
    return text ? json_parse(text) : NULL;
}

static const struct json *first_event(const struct json *trace)
{
    return json_first(json_member(trace, "traceEvents"));
}

static double argument(const struct json *event, const char *key)
{
    return json_number(json_member(event, "args"), key);
}

/* A NULL name matches any. */
static int count_events(const struct json *trace, const char *category, const char *name)
{
    int count = 0;
    for (const struct json *event = first_event(trace); event; event = event->next)
        count += json_string_is(event, "cat", category) &&
                 (!name || json_string_is(event, "name", name));
    return count;
}

static int count_stamps(const struct json *trace, int step)
{
    int count = 0;
    for (const struct json *event = first_event(trace); event; event = event->next)
        count += argument(event, "bytes") == STAMP_BYTES + step;
    return count;
}

static const char *steps_complaint(const struct json *trace, const struct truth *truth)
{
    for (int step = truth->steps.first - 1; step <= truth->steps.last + 1; step++) {
        bool wanted = step >= truth->steps.first && step <= truth->steps.last;
        int stamps = count_stamps(trace, step);
        if (stamps != wanted)
            return text_format("step %d's stamp is there %d times, expected %d", step, stamps,
                               wanted);
        const char *name = text_format("ProfilerStep#%d", step);
        if (wanted && count_events(trace, "user_annotation", name) == 0)
            return text_format("no %s", name);
    }
    return NULL;
}

static const char *counts_complaint(const struct json *trace, const struct truth *truth)
{
    int other_kernels = count_events(trace, "kernel", NULL);

    for (enum kernel kernel = 0; kernel < KERNEL_COUNT; kernel++) {
        int found = count_events(trace, "kernel", kernel_name(kernel));
        if (found != truth->own_kernels[kernel])
            return text_format("%d %s kernels, expected %d", found, kernel_name(kernel),
                               truth->own_kernels[kernel]);
        other_kernels -= found;
    }

    const struct {
        struct bounds bounds;
        int found;
        const char *what;
    } counts[] = {
        {truth->other_kernels, other_kernels, "library kernels"},
        {truth->copies, count_events(trace, "gpu_memcpy", NULL), "copies"},
        {truth->memsets, count_events(trace, "gpu_memset", NULL), "memsets"},
        {truth->nvtx_iterations, count_events(trace, "user_annotation", "iteration"),
         "NVTX iteration ranges"},
    };
    const char *complaint = NULL;
    for (size_t i = 0; !complaint && i < sizeof counts / sizeof *counts; i++)
        complaint = bounds_complaint(counts[i].bounds, counts[i].found, counts[i].what);
    return complaint;
}

static const struct json *find_call(const struct json *trace, double correlation)
{
    for (const struct json *event = first_event(trace); event; event = event->next)
        if (argument(event, "correlation") == correlation &&
            (json_string_is(event, "cat", "cuda_runtime") ||
             json_string_is(event, "cat", "cuda_driver")))
            return event;
    return NULL;
}

static const char *timing_complaint(const struct json *trace)
{
    for (const struct json *event = first_event(trace); event; event = event->next) {
        if (!json_string_is(event, "cat", "kernel"))
            continue;
        const char *name = json_string(event, "name");
        const struct json *call = find_call(trace, argument(event, "correlation"));
        if (!call)
            return text_format("no call launched a %.40s kernel", name);
        if (!(json_number(event, "dur") > 0))
            return text_format("a %.40s kernel has no duration", name);
        double delay = json_number(event, "ts") - json_number(call, "ts");
        if (!(delay > -CLOCK_SLACK_MICROSECONDS))
            return text_format("a %.40s kernel starts %.0f us before its launch", name, -delay);
    }
    return NULL;
}

int trace_kernel_count(const char *path)
{
    struct json *trace = read_trace(path);
    int count = count_events(trace, "kernel", NULL);
    json_free(trace);
    return count;
}

const char *trace_complaint(const char *path, const struct truth *truth)
{
    struct json *trace = read_trace(path);
    if (!trace)
        return "the trace is missing, cut short or not JSON";

    const char *complaint = counts_complaint(trace, truth);
    if (!complaint)
        complaint = steps_complaint(trace, truth);
    if (!complaint)
        complaint = timing_complaint(trace);
    json_free(trace);
    return complaint;
}
