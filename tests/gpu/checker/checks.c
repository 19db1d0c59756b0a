#include "checks.h"

#include "programs/workload.h"

#include <string.h>

const struct check checks[] = {
    {"driver-api", WORKLOAD_TRAIN, .windows = {{3, 4}}},
    {"static-cudart-13", WORKLOAD_TRAIN, .cudart = true, .cuda_major = 13, .windows = {{10, 11}}},
    {"static-cudart-12", WORKLOAD_TRAIN, .cudart = true, .cuda_major = 12, .windows = {{10, 11}}},
    {"first-launch", WORKLOAD_TRAIN, .cudart = true, .windows = {{1, 1}}},
    /* A launch names its kernel by a CUfunction in the first, and by a CUkernel in the second. */
    {"kernel-name-driver", WORKLOAD_TRAIN, .windows = {{6, 7}}, .marker = "kernel:scale_*"},
    {"kernel-name-cudart", WORKLOAD_TRAIN, .cudart = true, .windows = {{6, 7}},
     .marker = "kernel:scale_*"},
    {"nvtx-marker", WORKLOAD_TRAIN, .cudart = true, .windows = {{6, 7}},
     .marker = "nvtx:iteration"},
    {"cuda-graph", WORKLOAD_GRAPH, .cudart = true, .windows = {{6, 7}}, .marker = "graph"},
    {"cublas", WORKLOAD_BLAS, .cudart = true, .windows = {{6, 7}}, .marker = "nvtx:iteration"},
    /* A pause follows each window, so that CUPTI is really switched off and on again. */
    {"repeat-detach-never", WORKLOAD_TRAIN, .cudart = true, .windows = {{4, 5}, {14, 15}, {24, 25}},
     .marker = "sync", .detach = "never"},
    {"repeat-detach-auto", WORKLOAD_TRAIN, .cudart = true, .windows = {{4, 5}, {14, 15}, {24, 25}},
     .marker = "sync", .detach = "auto"},
    {"repeat-detach-always", WORKLOAD_TRAIN, .cudart = true,
     .windows = {{4, 5}, {14, 15}, {24, 25}}, .marker = "sync", .detach = "always"},
    {"timing-detach-never", WORKLOAD_TIMER, .windows = {{TIMER_FIRST_DURING, TIMER_LAST_DURING}},
     .marker = "sync", .detach = "never"},
    {"timing-detach-always", WORKLOAD_TIMER, .windows = {{TIMER_FIRST_DURING, TIMER_LAST_DURING}},
     .marker = "sync", .detach = "always"},
    {"pytorch", WORKLOAD_TORCH, .windows = {{10, 11}}},
    {0},
};

int check_window_count(const struct check *check)
{
    int count = 0;
    while (count < MAX_WINDOWS && check->windows[count].first != 0)
        count++;
    return count;
}

bool check_detach_is(const struct check *check, const char *mode)
{
    return check->detach && strcmp(check->detach, mode) == 0;
}
