/* The rows that time a job under each profiler, beside the same job under none. */
#ifndef CHECKER_COSTS_H
#define CHECKER_COSTS_H

#include "run.h"

enum cost_job {
    JOB_LAUNCHES,
    JOB_TORCH,
    JOB_COUNT,
};

enum profiler {
    PROFILER_NONE,
    PROFILER_WINDOW,
    PROFILER_WATCH,
    PROFILER_SLOW,
    /* The rest are not stepprof. */
    PROFILER_TORCH,
    PROFILER_NSYS,
};

struct cost_row {
    const char *name;
    enum cost_job job;
    enum profiler profiler;
};

/* Ends with a row that has no name. */
extern const struct cost_row cost_rows[];

/* A row passes if the profiler did its work. The figures are not judged. */
struct outcome run_cost_row(const struct cost_row *row, const struct testbed *testbed);

#endif
