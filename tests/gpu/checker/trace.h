/* Holds a trace file to the truth, without trusting the profiler's own summary. */
#ifndef TRACE_H
#define TRACE_H

#include "truth.h"

/* 0 if the trace cannot be read. */
int trace_kernel_count(const char *path);

/* NULL if the trace holds exactly the right work, else the first fault. */
const char *trace_complaint(const char *path, const struct truth *truth);

#endif
