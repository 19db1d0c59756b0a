#include "checks.h"

#include <string.h>

#define STEPS_6_7 .windows = {{6, 7}}
#define THREE_WINDOWS .windows = {{4, 5}, {14, 15}, {24, 25}}
#define TIMED_STEPS .windows = {{TIMER_FIRST_DURING, TIMER_LAST_DURING}}
#define BY_NVTX .marker = "nvtx:iteration"
#define BY_KERNEL .marker = "kernel:scale_*"
#define BY_SYNC .marker = "sync"
#define CUDART .cudart = true
/* One row for each version of cudart and CUPTI. */
#define BOTH_CUDARTS(name, ...)                           \
    {name "-13", __VA_ARGS__, CUDART, .cuda_major = 13},  \
    {                                                     \
        name "-12", __VA_ARGS__, CUDART, .cuda_major = 12 \
    }

const struct check checks[] = {
    {"driver-api", WORKLOAD_TRAIN, .windows = {{3, 4}}},
    BOTH_CUDARTS("static-cudart", WORKLOAD_TRAIN, .windows = {{10, 11}}),
    {"lookups", WORKLOAD_TRAIN, STEPS_6_7, BY_SYNC, .options = {"--lookups"}},

    {"first-launch", WORKLOAD_TRAIN, CUDART, .windows = {{1, 1}}},
    {"attach-in-launch", WORKLOAD_TRAIN, CUDART, STEPS_6_7, BY_KERNEL, .no_warm_up = true},
    {"capture-at-attach", WORKLOAD_TRAIN, CUDART, STEPS_6_7, BY_NVTX, .options = {"--capture=3-5"}},
    {"capture-at-stop", WORKLOAD_TRAIN, CUDART, STEPS_6_7, BY_NVTX, .options = {"--capture=7-12"}},

    /* A launch names its kernel by a CUfunction in the first, and by a CUkernel in the second. */
    {"kernel-name-driver", WORKLOAD_TRAIN, STEPS_6_7, BY_KERNEL},
    {"kernel-name-cudart", WORKLOAD_TRAIN, CUDART, STEPS_6_7, BY_KERNEL},
    {"nvtx-marker", WORKLOAD_TRAIN, CUDART, STEPS_6_7, BY_NVTX},
    BOTH_CUDARTS("sync-stream", WORKLOAD_TRAIN, STEPS_6_7, .marker = "sync:stream"),
    BOTH_CUDARTS("sync-device", WORKLOAD_TRAIN, STEPS_6_7, .marker = "sync:device",
                 .options = {"--wait=device"}),
    BOTH_CUDARTS("sync-event", WORKLOAD_TRAIN, STEPS_6_7, .marker = "sync:event",
                 .options = {"--wait=event"}),
    BOTH_CUDARTS("sync-copy", WORKLOAD_TRAIN, STEPS_6_7, BY_SYNC, .options = {"--wait=copy"}),
    BOTH_CUDARTS("cuda-graph", WORKLOAD_GRAPH, STEPS_6_7, .marker = "graph"),
    {"cublas", WORKLOAD_BLAS, CUDART, STEPS_6_7, BY_NVTX},
    /* Its warm-up is long enough for NVML to start. */
    {"counters", WORKLOAD_TRAIN, CUDART, .windows = {{2, 3}}, BY_SYNC, .counters = true,
     .options = {"--sleep=250", "--steps=3"}},
    BOTH_CUDARTS("allocations", WORKLOAD_TRAIN, STEPS_6_7, BY_SYNC, .allocations = true),

    {"fork-in-window", WORKLOAD_TRAIN, CUDART, STEPS_6_7, BY_SYNC, .options = {"--fork-after=6"}},
    /* Step 7 lasts until step 8 begins, so after it the window is still open. */
    {"exit-window-open", WORKLOAD_TRAIN, CUDART, STEPS_6_7, BY_SYNC, .options = {"--exit-after=7"}},
    {"exit-window-closed", WORKLOAD_TRAIN, CUDART, STEPS_6_7, BY_SYNC,
     .options = {"--exit-after=8"}},
    {"_exit-window-open", WORKLOAD_TRAIN, CUDART, STEPS_6_7, BY_SYNC,
     .options = {"--_exit-after=7"}},
    {"_exit-window-closed", WORKLOAD_TRAIN, CUDART, STEPS_6_7, BY_SYNC,
     .options = {"--_exit-after=8"}},

    {"own-cupti-mapped", WORKLOAD_TRAIN, CUDART, STEPS_6_7, BY_NVTX, .own_cupti = true},
    {"own-cupti-around", WORKLOAD_TRAIN, CUDART, STEPS_6_7, BY_NVTX, .own_cupti = true,
     .options = {"--trace=2-3", "--trace=12-13"}},
    {"own-cupti-throughout", WORKLOAD_TRAIN, CUDART, STEPS_6_7, BY_NVTX, .own_cupti = true,
     .options = {"--trace=3-10"}, .yields_at = 6},
    {"own-cupti-midway", WORKLOAD_TRAIN, CUDART, STEPS_6_7, BY_NVTX, .own_cupti = true,
     .options = {"--trace=7-10"}, .yields_at = 7},

    /* A pause follows each window, so that CUPTI is really switched off and on again. */
    {"repeat-detach-never", WORKLOAD_TRAIN, CUDART, THREE_WINDOWS, BY_SYNC, .detach = "never"},
    {"repeat-detach-auto", WORKLOAD_TRAIN, CUDART, THREE_WINDOWS, BY_SYNC, .detach = "auto"},
    {"repeat-detach-always", WORKLOAD_TRAIN, CUDART, THREE_WINDOWS, BY_SYNC, .detach = "always"},
    {"detach-busy-thread", WORKLOAD_TRAIN, CUDART, STEPS_6_7, BY_NVTX, .detach = "always",
     .options = {"--busy-thread"}},
    {"detach-graph", WORKLOAD_GRAPH, CUDART, STEPS_6_7, .marker = "graph", .detach = "always"},
    BOTH_CUDARTS("detach-then-trace", WORKLOAD_TRAIN, STEPS_6_7, BY_SYNC, .detach = "always",
                 .own_cupti = true, .options = {"--trace=12-13"}),

    {"slow-step", WORKLOAD_TRAIN, CUDART, BY_NVTX, .fault = FAULT_STALL,
     .options = {"--stall", "--steps=100"}},
    {"hang", WORKLOAD_TRAIN, CUDART, BY_NVTX, .fault = FAULT_HANG, .options = {"--hang"}},

    {"timing-detach-never", WORKLOAD_TIMER, TIMED_STEPS, BY_SYNC, .detach = "never"},
    {"timing-detach-always", WORKLOAD_TIMER, TIMED_STEPS, BY_SYNC, .detach = "always"},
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
