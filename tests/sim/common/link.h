/* The private channel between the simulated driver and the simulator's other parts. */
#ifndef SIM_LINK_H
#define SIM_LINK_H

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SIM_EXPORT __attribute__((visibility("default")))
#define SIM_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SIM_REGISTERS_PER_THREAD 32

/* A driver or runtime call in progress. It lives on the caller's stack. */
struct sim_call {
    CUpti_CallbackDomain domain;
    uint32_t cbid;
    const char *name;
    bool per_thread; /* a _ptsz or _ptds twin: stream 0 is the thread's own */
    struct sim_call *parent;
    int saved_errno;
    int result;
    bool submitted_work;
    const char *kernel_name;
    struct {
        CUpti_ActivitySynchronizationType type;
        uint32_t context, stream, event;
    } sync;
    struct { /* CUPTI's notes; all zero if it did not see the call begin */
        unsigned session, subscription;
        uint32_t correlation;
        bool wants_record;
        uint64_t start, user_data;
    } tool;
};

/* A kernel's name, with a slot in which CUPTI caches its own copy. */
struct sim_name {
    char *text;
    const char *tool_copy;
    unsigned tool_session;
};

enum sim_work_kind {
    SIM_WORK_EMPTY,
    SIM_WORK_KERNEL,
    SIM_WORK_COPY,
    SIM_WORK_MEMSET,
    SIM_WORK_HOST
};

struct sim_place {
    CUpti_ActivityMemoryKind kind;
    uint32_t device, context;
};

/* One piece of GPU work. Its times, on sim_now()'s clock, are fixed when it is submitted. */
struct sim_work {
    enum sim_work_kind kind;
    uint32_t device, context, stream;
    uint64_t start, end;
    struct sim_name *name;
    uint32_t grid[3], block[3], shared_bytes;
    bool cooperative, asynchronous;
    uint64_t bytes;
    uint32_t value;
    struct sim_place from, to;
    uint32_t graph;
    uint64_t graph_node;
    unsigned graph_session; /* the CUPTI session that saw the graph instantiated, or 0 */
};

struct sim_allocation {
    uint64_t address, bytes;
    struct sim_place place;
    bool is_release;
};

/* What an attached CUPTI is told. Only `submitted` and `allocated` run under the driver's lock. */
struct sim_tool {
    void (*entered)(struct sim_call *call);
    void (*leaving)(struct sim_call *call);
    void (*submitted)(struct sim_call *call, const struct sim_work *work);
    void (*allocated)(struct sim_call *call, const struct sim_allocation *allocation);
    bool (*serialises_kernels)(void);
};

/* How the calling thread's next submissions behave. Memory is not touched under a plan. */
struct sim_plan {
    const uint64_t *durations; /* one per piece of work; any left over are idle time in a graph */
    size_t count;
    CUgraphExec more_work; /* runs behind a plain launch or copy as part of the same call */
};

struct sim_status {
    int open_captures;
    int threads_in_cuda;
    bool gpu_busy;
    bool graph_launched;
    bool caller_in_cuda;
    bool caller_in_host_function;
    bool caller_initialises_runtime;
};

struct sim_link {
    /* For the runtime. */
    void (*enter)(struct sim_call *call);
    int (*leave)(struct sim_call *call, int result);
    void (*mark_runtime_initialising)(bool initialising);
    CUcontext (*current_context)(uint32_t *id);

    /* For CUPTI. `attach` gives a new session number, or 0 if another copy is attached. */
    unsigned (*attach)(const struct sim_tool *tool);
    void (*detach)(void);
    void (*mark_own_calls)(bool own);
    struct sim_status (*status)(void);
    void (*wait_for_all_contexts)(void);

    /* For NVML. It takes no lock. */
    size_t (*allocated_bytes)(CUdevice device);

    /* For replay. The plan is borrowed until the next one; NULL ends it. */
    void (*plan)(struct sim_plan *plan);
    void (*set_stream_id)(CUstream stream, uint32_t id);
};

/* The driver's only export that NVIDIA's lacks. */
SIM_EXPORT const struct sim_link *simGetLink(void);

#endif
