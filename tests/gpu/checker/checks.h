/* The rows of the table: what to run, and with which settings. */
#ifndef CHECKS_H
#define CHECKS_H

#include "programs/workload.h"

#include <stdbool.h>

enum {
    MAX_WINDOWS = 3,
    MAX_OPTIONS = 2,
};

enum workload {
    WORKLOAD_TRAIN,
    WORKLOAD_GRAPH,
    WORKLOAD_BLAS,
    WORKLOAD_TIMER,
    WORKLOAD_TORCH,
};

enum fault {
    FAULT_NONE,
    FAULT_STALL,
    FAULT_HANG,
};

struct check {
    const char *name;
    enum workload workload;
    bool cudart;    /* through a static cudart, not the driver API */
    int cuda_major; /* of cudart and CUPTI; 0 for the newest that the driver can run */
    struct steps windows[MAX_WINDOWS];
    const char *marker;               /* NULL leaves the default */
    const char *detach;               /* if set, the program pauses until each window is written */
    const char *options[MAX_OPTIONS]; /* for the training job */
    enum fault fault;                 /* if set, SLOW is to catch it, and there is no range */
    bool no_warm_up;
    bool counters;    /* NVML's must be there */
    bool allocations; /* COLLECT=+memory, and the job allocates in each step */
    bool own_cupti;   /* the job maps a CUPTI itself */
    int yields_at;    /* from this step on the job has CUPTI, and the window must say so */
};

/* Ends with a row that has no name. */
extern const struct check checks[];

int check_window_count(const struct check *check);
bool check_detach_is(const struct check *check, const char *mode);

#endif
