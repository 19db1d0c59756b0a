/* Judges a trace's counters and allocations. Each returns NULL, or what is wrong. */
#ifndef GAUGES_H
#define GAUGES_H

#include "json.h"
#include "programs/workload.h"

const char *gauges_counters_complaint(const struct json *trace);
const char *gauges_allocations_complaint(const struct json *trace, struct steps steps);

#endif
