/* The training job's command line. Steps count from 1, so 0 means never. */
#ifndef TRAIN_OPTIONS_H
#define TRAIN_OPTIONS_H

#include "model.h"
#include "workload.h"

enum {
    MAX_OWN_TRACES = 2,
};

struct train_options {
    struct model_options model;
    int steps;
    int exit_status;
    bool verify, pause, lookups, busy_thread, allocate, stall, hang;
    int sleep_ms;
    int fork_after, exit_after, bare_exit_after;
    struct steps capture;
    const char *cupti;
    struct steps own_traces[MAX_OWN_TRACES];
    int own_trace_count;
};

/* Ends the program if the command line is wrong. */
struct train_options train_options_parse(int argc, char **argv);

#endif
