#include "events.h"

#include "text.h"

#include <err.h>
#include <stdlib.h>

struct json *events_read(const char *path)
{
    char *text = text_read(path);
    return text ? json_parse(text) : NULL;
}

const struct json *events_first(const struct json *trace)
{
    return json_first(json_member(trace, "traceEvents"));
}

double event_argument(const struct json *event, const char *key)
{
    return json_number(json_member(event, "args"), key);
}

int events_count(const struct json *trace, const char *category, const char *name)
{
    int count = 0;
    for (const struct json *event = events_first(trace); event; event = event->next)
        count += json_string_is(event, "cat", category) &&
                 (!name || json_string_is(event, "name", name));
    return count;
}

static int compare_starts(const void *left, const void *right)
{
    double difference = json_number(*(const struct json *const *)left, "ts") -
                        json_number(*(const struct json *const *)right, "ts");
    return (difference > 0) - (difference < 0);
}

const struct json **events_kernels_in_order(const struct json *trace)
{
    const struct json **kernels = calloc(events_count(trace, "kernel", NULL) + 1, sizeof(void *));
    size_t count = 0;

    if (!kernels)
        err(EXIT_FAILURE, "sorting kernels");
    for (const struct json *event = events_first(trace); event; event = event->next)
        if (json_string_is(event, "cat", "kernel"))
            kernels[count++] = event;
    qsort(kernels, count, sizeof(void *), compare_starts);
    return kernels;
}
