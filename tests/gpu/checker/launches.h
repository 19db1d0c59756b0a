/* Holds each kernel of a trace to the call that its correlation id names. */
#ifndef LAUNCHES_H
#define LAUNCHES_H

#include "json.h"
#include "truth.h"

/* NULL if every kernel is timed and leads to the right call, else the first fault. */
const char *launches_complaint(const struct json *trace, const struct truth *truth);

#endif
