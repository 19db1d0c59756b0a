#include "launches.h"

#include "events.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>

/* GPU times are interpolated onto the host's clock, so a little disagreement is normal. */
#define CLOCK_SLACK_MICROSECONDS 1000.0

static const struct json *find_call(const struct json *trace, double correlation)
{
    for (const struct json *event = events_first(trace); event; event = event->next)
        if (event_argument(event, "correlation") == correlation &&
            (json_string_is(event, "cat", "cuda_runtime") ||
             json_string_is(event, "cat", "cuda_driver")))
            return event;
    return NULL;
}

static const char *kernel_complaint(const struct json *kernel, const struct json *call)
{
    const char *name = json_string(kernel, "name");

    if (!call || !strstr(json_string(call, "name"), "Launch"))
        return text_format("no call launched a %.40s kernel", name);
    if (!(json_number(kernel, "dur") > 0))
        return text_format("a %.40s kernel has no duration", name);
    double delay = json_number(kernel, "ts") - json_number(call, "ts");
    if (!(delay > -CLOCK_SLACK_MICROSECONDS))
        return text_format("a %.40s kernel starts %.0f us before its launch", name, -delay);
    return NULL;
}

/* Every program uses one stream, so kernels start in the order of their calls. */
static bool may_follow(const struct json *call, const struct json *previous)
{
    if (call == previous)
        return strstr(json_string(call, "name"), "GraphLaunch") != NULL;
    return !previous || json_number(call, "ts") > json_number(previous, "ts");
}

/*
 * Where CUPTI has no record of a launch, stepprof writes the hook's, which names the kernel. Only
 * the thread of `a_launch` counts, because another thread's launches go into its capture.
 */
static const char *api_records_complaint(const struct json *trace, const struct json *a_launch,
                                         const struct truth *truth)
{
    int count = 0;

    for (const struct json *event = events_first(trace); event; event = event->next)
        count += json_string_is(event, "name", truth->launch_call) &&
                 (!a_launch || json_number(event, "tid") == json_number(a_launch, "tid")) &&
                 json_member(json_member(event, "args"), "kernel") == NULL;
    return bounds_complaint(truth->launch_records, count,
                            text_format("%s records from CUPTI", truth->launch_call));
}

const char *launches_complaint(const struct json *trace, const struct truth *truth)
{
    const struct json **kernels = events_kernels_in_order(trace);
    const struct json *previous = NULL;
    const char *complaint = NULL;

    for (int i = 0; !complaint && kernels[i]; i++) {
        const struct json *call = find_call(trace, event_argument(kernels[i], "correlation"));
        complaint = kernel_complaint(kernels[i], call);
        if (!complaint && !may_follow(call, previous))
            complaint = text_format("kernel %d has the correlation id of another's launch", i + 1);
        previous = call;
    }
    free(kernels);
    return complaint || !truth->launch_call ? complaint
                                            : api_records_complaint(trace, previous, truth);
}
