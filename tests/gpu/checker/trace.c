#include "trace.h"

#include "events.h"
#include "gauges.h"
#include "launches.h"
#include "oracle.h"
#include "text.h"

#include <stddef.h>

static int count_stamps(const struct json *trace, int step)
{
    int count = 0;
    for (const struct json *event = events_first(trace); event; event = event->next)
        count += event_argument(event, "bytes") == STAMP_BYTES + step;
    return count;
}

static const char *steps_complaint(const struct json *trace, const struct truth *truth)
{
    for (int step = truth->steps.first - 1; step <= truth->steps.last + 1; step++) {
        bool wanted = step >= truth->steps.first && step <= truth->steps.last;
        int stamps = count_stamps(trace, step);
        bool stamped = wanted && step <= truth->last_recorded_step;
        if (stamps != stamped)
            return text_format("step %d's stamp is there %d times, expected %d", step, stamps,
                               stamped);
        const char *name = text_format("ProfilerStep#%d", step);
        if (wanted && events_count(trace, "user_annotation", name) == 0)
            return text_format("no %s", name);
    }
    return NULL;
}

static const char *counts_complaint(const struct json *trace, const struct truth *truth)
{
    int other_kernels = events_count(trace, "kernel", NULL);

    for (enum kernel kernel = 0; kernel < KERNEL_COUNT; kernel++) {
        int found = events_count(trace, "kernel", kernel_name(kernel));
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
        {truth->copies, events_count(trace, "gpu_memcpy", NULL), "copies"},
        {truth->memsets, events_count(trace, "gpu_memset", NULL), "memsets"},
        {truth->nvtx_iterations, events_count(trace, "user_annotation", "iteration"),
         "NVTX iteration ranges"},
    };
    const char *complaint = NULL;
    for (size_t i = 0; !complaint && i < sizeof counts / sizeof *counts; i++)
        complaint = bounds_complaint(counts[i].bounds, counts[i].found, counts[i].what);
    return complaint;
}

int trace_kernel_count(const char *path)
{
    struct json *trace = events_read(path);
    int count = events_count(trace, "kernel", NULL);
    json_free(trace);
    return count;
}

const char *trace_complaint(const char *path, const struct truth *truth)
{
    struct json *trace = events_read(path);
    if (!trace)
        return "the trace is missing, cut short or not JSON";

    const char *complaint =
        truth->reference_trace ? oracle_complaint(trace, truth->reference_trace) : NULL;
    if (!complaint)
        complaint = counts_complaint(trace, truth);
    if (!complaint)
        complaint = steps_complaint(trace, truth);
    if (!complaint)
        complaint = launches_complaint(trace, truth);
    if (!complaint && truth->has_counters)
        complaint = gauges_counters_complaint(trace);
    if (!complaint && truth->has_allocations)
        complaint = gauges_allocations_complaint(trace, truth->steps);
    json_free(trace);
    return complaint;
}
