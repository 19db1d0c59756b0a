#include "gauges.h"

#include "events.h"
#include "text.h"
#include "truth.h"

#include <stddef.h>
#include <string.h>

/* Wide enough for any GPU, and narrow enough to catch a wrong unit. */
static const struct {
    const char *name;
    struct bounds bounds;
    bool is_optional;
} counters[] = {
    {"Utilisation (%)", {0, 100}, true}, /* MIG has none */
    {"Memory used (MiB)", {20, 1 << 20}, false}, {"Power (W)", {2, 3000}, false},
    {"SM clock (MHz)", {100, 5000}, false},      {"SM clock limit (MHz)", {500, 5000}, false},
    {"Memory clock (MHz)", {100, 30000}, false}, {"Throttle reasons", {0, 0xffff}, false},
};

const char *gauges_counters_complaint(const struct json *trace)
{
    const char *complaint = NULL;
    for (size_t i = 0; !complaint && i < sizeof counters / sizeof *counters; i++) {
        const char *name = counters[i].name;
        if (!counters[i].is_optional && events_count(trace, "gpu_counter", name) < 2)
            return text_format("'%s' does not have a value at both ends", name);
        for (const struct json *at = events_first(trace); at && !complaint; at = at->next)
            if (json_string_is(at, "name", name))
                complaint = bounds_complaint(counters[i].bounds, event_argument(at, "value"), name);
    }
    return complaint;
}

/* The one event of that name and size, if it has the step's number and is in device memory. */
static const struct json *block_event(const struct json *trace, const char *name, int step)
{
    const struct json *found = NULL;
    for (const struct json *event = events_first(trace); event; event = event->next) {
        if (!json_string_is(event, "name", name) ||
            event_argument(event, "bytes") != block_bytes(step))
            continue;
        if (found || event_argument(event, "step") != step ||
            !json_string_is(json_member(event, "args"), "memory kind", "Device"))
            return NULL;
        found = event;
    }
    return found;
}

static const char *address_of(const struct json *event)
{
    return json_string(json_member(event, "args"), "address");
}

const char *gauges_allocations_complaint(const struct json *trace, struct steps steps)
{
    for (int step = steps.first - 1; step <= steps.last + 1; step++) {
        const struct json *allocation = block_event(trace, "Allocate", step);
        const struct json *release = block_event(trace, "Release", step);
        bool wanted = step >= steps.first && step <= steps.last;
        if ((allocation != NULL) != wanted || (release != NULL) != wanted)
            return text_format("step %d's allocation and release are %s", step,
                               wanted ? "not there once each" : "there");
        if (wanted && (strcmp(address_of(allocation), address_of(release)) != 0 ||
                       json_number(release, "ts") < json_number(allocation, "ts")))
            return text_format("step %d's release does not match its allocation", step);
    }
    double most = 0;
    for (const struct json *event = events_first(trace); event; event = event->next)
        if (json_string_is(event, "name", "Allocated in the window (bytes)") &&
            event_argument(event, "value") > most)
            most = event_argument(event, "value");
    int peak = block_bytes(steps.last);
    return bounds_complaint((struct bounds){peak, peak}, most, "bytes allocated at the peak");
}
