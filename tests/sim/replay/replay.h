/* A call stream in memory, and the stages that play it. */
#ifndef SIM_REPLAY_H
#define SIM_REPLAY_H

#include "common/link.h"
#include "common/support.h"

#include <cuda_runtime_api.h>

#define ABSENT UINT64_MAX

enum role {
    ROLE_OTHER,
    ROLE_KERNEL,
    ROLE_COPY, /* or memset */
    ROLE_GRAPH,
    ROLE_BEGIN_CAPTURE,
    ROLE_END_CAPTURE
};

enum copy_kind {
    COPY_NONE,
    COPY_HOST_TO_DEVICE,
    COPY_DEVICE_TO_HOST,
    COPY_DEVICE_TO_DEVICE,
    COPY_HOST_TO_HOST,
    COPY_PEER,
    COPY_MEMSET
};

struct kernel {
    uint64_t id;
    char *name;
    cudaKernel_t handle;
    CUfunction function;
};

/* The GPU columns of a row. With no kernel and no copy kind, it only takes time. */
struct work {
    struct kernel *kernel;
    dim3 grid, block;
    enum copy_kind copy;
    bool pageable;
    uint64_t bytes;
    uint64_t duration; /* ABSENT if unknown */
};

struct graph {
    const struct kernel *name;
    const struct work *work;
    size_t work_count;
    bool captured_by_stream; /* else it is built before the first call */
    cudaGraphExec_t executable;
    struct graph *next;
};

struct stream {
    uint64_t id;
    cudaStream_t handle;
    struct stream *next;
};

struct call {
    size_t line;
    uint64_t time;
    size_t thread; /* an index, in order of first appearance */
    const struct api *api;
    struct stream *stream; /* NULL if unknown */
    struct work work;
    struct work *more_work; /* its G rows */
    size_t more_count;
    struct graph *graph; /* of its G rows, or the one that its capture yields */
};

struct api {
    const char *name;
    enum role role;
    int (*play)(const struct call *call); /* gives a CUDA error code */
};

struct script {
    struct call *calls;
    size_t call_count;
    struct kernel **kernels;
    size_t kernel_count;
    struct stream *streams;
    struct graph *graphs;
    size_t thread_count;
    uint64_t largest_copy;
    bool has_peer_copy;
};

/* main.c. Line 0 stands for the whole file. */
_Noreturn void fail(size_t line, const char *format, ...) __attribute__((format(printf, 2, 3)));
void warn(size_t line, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* reader.c */
void read_script(struct script *script, const char *path);

/* graphs.c */
void find_graphs(struct script *script);
bool is_node(const struct work *work);

/* calls.c */
const struct api *find_api(const char *name);
void set_up_gpu(struct script *script);
void set_up_thread(void);
void play_call(const struct call *call, double speed);

/* player.c */
void play_script(const struct script *script, double speed);

#endif
