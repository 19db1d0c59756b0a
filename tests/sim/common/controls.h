/* The simulator's environment variables. docs/simulator.md describes each. */
#ifndef SIM_CONTROLS_H
#define SIM_CONTROLS_H

#include <stdint.h>

/* NUMBER(field, variable, default, least), CHOICE(field, variable, words), TEXT(field, variable).
 * A choice is the index of its word; the first is the default. */
#define SIM_CONTROLS(NUMBER, CHOICE, TEXT)                       \
    TEXT(log, "SIM_LOG")                                         \
    NUMBER(seed, "SIM_SEED", 1, 0)                               \
    NUMBER(devices, "SIM_DEVICES", 2, 0)                         \
    NUMBER(driver_version, "SIM_DRIVER_VERSION", 13000, 11030)   \
    CHOICE(strict_resolver, "SIM_RESOLVER", "measured|strict")   \
    NUMBER(kernel_ns, "SIM_KERNEL_NS", 5000, 1)                  \
    NUMBER(profiler_ms, "SIM_PROFILER_MS", 0, 0)                 \
    NUMBER(malloc_us, "SIM_MALLOC_US", 0, 0)                     \
    NUMBER(queue_depth, "SIM_QUEUE_DEPTH", 0, 0)                 \
    TEXT(job_file, "SIM_JOB_FILE")                               \
    NUMBER(job_size, "SIM_JOB_SIZE", 1, 1)                       \
    NUMBER(first_board, "SIM_FIRST_BOARD", 1, 0)                 \
    CHOICE(mig, "SIM_MIG", "0|1")                                \
    TEXT(utilisation, "SIM_NVML_UTILISATION")                    \
    TEXT(watts, "SIM_NVML_WATTS")                                \
    TEXT(sm_mhz, "SIM_NVML_SM_MHZ")                              \
    TEXT(throttle, "SIM_NVML_THROTTLE")                          \
    TEXT(nvml_fail, "SIM_NVML_FAIL")                             \
    TEXT(nvml_delay, "SIM_NVML_DELAY")                           \
    NUMBER(cupti_version, "SIM_CUPTI_VERSION", 0, 1)             \
    TEXT(fail, "SIM_CUPTI_FAIL")                                 \
    TEXT(delay, "SIM_CUPTI_DELAY")                               \
    CHOICE(foreign, "SIM_CUPTI_FOREIGN", "0|1")                  \
    NUMBER(drop, "SIM_CUPTI_DROP", 0, 0)                         \
    NUMBER(untimed, "SIM_CUPTI_UNTIMED", 0, 0)                   \
    NUMBER(reversed, "SIM_CUPTI_REVERSED", 0, 0)                 \
    NUMBER(internal, "SIM_CUPTI_INTERNAL", 0, 0)                 \
    NUMBER(fatal, "SIM_CUPTI_FATAL", 0, 0)                       \
    NUMBER(gpu_skew_ns, "SIM_CUPTI_GPU_SKEW_NS", 0, INT64_MIN)   \
    CHOICE(tsc_clock, "SIM_CUPTI_CLOCK", "realtime|tsc")         \
    CHOICE(nested_driver, "SIM_CUPTI_NESTED_DRIVER", "0|1")      \
    CHOICE(half_call_lost, "SIM_CUPTI_HALF_CALL", "driver|none") \
    CHOICE(overlap, "SIM_CUPTI_OVERLAP", "0|1")                  \
    CHOICE(names, "SIM_CUPTI_NAMES", "shared|transient|null")    \
    CHOICE(attach_waits, "SIM_CUPTI_ATTACH", "prompt|waits")     \
    CHOICE(copy_kernels, "SIM_CUPTI_COPY_KERNELS", "0|1")        \
    CHOICE(name_calls, "SIM_CUPTI_NAME_CALLS", "0|1")            \
    CHOICE(known_bugs, "SIM_CUPTI_KNOWN_BUGS", "0|1")

enum {
    SIM_NAMES_SHARED,
    SIM_NAMES_TRANSIENT,
    SIM_NAMES_NULL
};

#define SIM_NUMBER_FIELD(field, ...) int64_t field;
#define SIM_CHOICE_FIELD(field, ...) int field;
#define SIM_TEXT_FIELD(field, ...) const char *field;
struct sim_controls {
    SIM_CONTROLS(SIM_NUMBER_FIELD, SIM_CHOICE_FIELD, SIM_TEXT_FIELD)
};

/* Read once. A bad value ends the process, so that no test passes with a fault switched off. */
const struct sim_controls *sim_controls(void);
_Noreturn void sim_reject_control(const char *variable, const char *value, const char *expected);

#endif
