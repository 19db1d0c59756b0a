/* Runs one check: its program without the profiler, then with it, and compares. */
#ifndef RUN_H
#define RUN_H

#include "checks.h"

/* The kit has a CUPTI and a cudart for each. */
enum {
    OLDEST_CUDA = 12,
    NEWEST_CUDA = 13,
};

enum verdict {
    VERDICT_PASS,
    VERDICT_FAIL,
    VERDICT_SKIP,
    VERDICT_COUNT,
};

struct outcome {
    enum verdict verdict;
    const char *detail;
};

struct testbed {
    const char *kit;     /* the kit's folder */
    const char *results; /* each check makes its own folder here */
    int cuda_major;      /* the newest that both the driver and the kit support */
    bool simulated;
    bool nsys_unconfined;
    double deadline; /* for all checks together */
};

struct outcome run_check(const struct check *check, const struct testbed *testbed);

#endif
