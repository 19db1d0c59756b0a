/* NVIDIA's management library. For one thread, which may be kept in any of these for ever. */
#ifndef SP_COLLECT_NVML_H
#define SP_COLLECT_NVML_H

#include "collect/gpus.h"
#include "trace/counter.h"

/* All zeros until it is found. */
struct sp_nvml_gpu {
    void *handle;
    void *board;          /* the same, unless `handle` is a MIG instance */
    uint32_t unsupported; /* a bit for each way of reading that it has refused */
};

/* In the units that counters.def names. */
struct sp_gpu_values {
    uint32_t known; /* a bit per enum sp_counter_id */
    uint32_t of[SP_COUNTER_COUNT];
};

/* Each returns NULL, or a static phrase that says what is wrong. */
const char *sp_nvml_load(void);
/* It is never undone: NVML counts its users, and the host may be one. */
const char *sp_nvml_initialise(void);
const char *sp_nvml_find(struct sp_nvml_gpu *gpu, const struct sp_uuid *uuid);

struct sp_gpu_values sp_nvml_read(struct sp_nvml_gpu *gpu);

#endif
