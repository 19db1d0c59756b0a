/* The events of a trace in Kineto's dialect, whether stepprof or torch.profiler wrote it. */
#ifndef EVENTS_H
#define EVENTS_H

#include "json.h"

/* NULL if it is missing, cut short or not JSON. The others take that as an empty trace. */
struct json *events_read(const char *path);

const struct json *events_first(const struct json *trace);
double event_argument(const struct json *event, const char *key);

/* A NULL name matches any. */
int events_count(const struct json *trace, const char *category, const char *name);

/* The kernels in the order that they started, then NULL. The caller frees the array. */
const struct json **events_kernels_in_order(const struct json *trace);

#endif
