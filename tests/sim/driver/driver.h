/* The simulated driver's internals. Unless noted, everything here runs under the driver's lock. */
#ifndef SIM_DRIVER_H
#define SIM_DRIVER_H

#include "common/boards.h"
#include "common/controls.h"
#include "common/link.h"
#include "common/support.h"

#include <cuda.h>
#include <pthread.h>

#define TRY(expression)                  \
    do {                                 \
        CUresult result_ = (expression); \
        if (result_ != CUDA_SUCCESS)     \
            return result_;              \
    } while (0)

/* Stores a result through a pointer that the application supplied. */
#define STORE(out, value) ((out) ? (*(out) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)

/* The first member of everything that a handle points to. */
enum tag {
    TAG_DEAD = 0x51d0dead,
    TAG_CONTEXT,
    TAG_STREAM,
    TAG_EVENT,
    TAG_MODULE,
    TAG_LIBRARY,
    TAG_FUNCTION,
    TAG_KERNEL,
    TAG_ARRAY,
    TAG_GRAPH,
    TAG_NODE,
    TAG_GRAPH_EXEC
};

struct node_list {
    CUgraphNode *nodes;
    size_t count;
};

struct CUctx_st {
    enum tag tag;
    uint32_t id;
    CUdevice device;
    CUstream legacy_stream, streams;
    size_t limits[CU_LIMIT_MAX];
    uint64_t idle_at;          /* when all its work ends */
    uint64_t blocking_idle_at; /* when the work that the legacy stream waits for ends */
};

struct CUstream_st {
    enum tag tag;
    uint32_t id;
    CUcontext context;
    CUstream next;
    unsigned flags;
    int priority;
    unsigned owner_thread; /* of a per-thread stream, else 0 */
    uint64_t idle_at;
    uint64_t last_kernel_ns; /* 0 unless the last work was a kernel */
    uint64_t *queue;         /* with SIM_QUEUE_DEPTH, a ring of the latest submissions' ends */
    size_t queued;
    struct capture *capture;
    struct node_list frontier; /* what the next captured node depends on */
};

struct CUfunc_st { /* behind CUkernel handles too */
    enum tag tag;
    struct sim_name *name;
    char *public_name;
    uint64_t duration;
    CUfunction function; /* of a kernel */
    CUfunction next;
};

struct span {
    char *base;
    size_t pitch, slice_pitch;
};

/* Work that can be run now or kept in a graph. */
struct operation {
    struct sim_work work;
    uint64_t duration;
    struct span to, from;
    size_t width, height, depth, element_size;
    CUhostFn host_function;
    void *host_argument;
};

struct CUgraphNode_st {
    enum tag tag;
    CUgraph graph;
    size_t index; /* above that of every node it depends on */
    struct operation operation;
    struct node_list dependencies;
};

struct CUgraph_st {
    enum tag tag;
    struct node_list nodes;
};

#define MAX_CONTEXT_DEPTH 16

struct thread {
    struct sim_call *call;
    struct sim_plan *plan;
    CUcontext contexts[MAX_CONTEXT_DEPTH];
    int context_count;
    unsigned serial;
    CUstreamCaptureMode capture_mode;
    bool own_calls; /* CUPTI is the caller */
    bool in_host_function, initialises_runtime;
};

/* calls.c: what surrounds every entry point */
extern _Thread_local struct thread this_thread;
extern pthread_mutex_t driver_lock;
CUresult call_begin(struct sim_call *call, bool needs_init); /* takes the lock */
CUresult call_end(struct sim_call *call, CUresult result);   /* releases it */
CUresult driver_init(unsigned flags);
unsigned thread_serial(void);
const struct sim_tool *attached_tool(void);
unsigned attached_session(void);
void log_event(const char *event, const char *subject, const char *detail);

/* handles.c */
void *handle_new(enum tag tag, size_t size);
bool handle_is(const void *handle, enum tag tag);
CUresult handle_check(const void *handle, enum tag tag);
void handle_retire(void *handle);
void node_list_add(struct node_list *list, CUgraphNode node);
void node_list_merge(struct node_list *list, const struct node_list *more);
void node_list_clear(struct node_list *list);

/* devices.c */
CUresult device_check(CUdevice device);
CUresult device_get(CUdevice *device, int ordinal);
CUresult device_name(char *name, int size, CUdevice device);
CUresult device_uuid(CUuuid *uuid, CUdevice device, bool knows_mig);
CUresult device_bus_id(char *text, int size, CUdevice device);
CUresult device_memory(size_t *bytes, CUdevice device);
CUresult device_attribute(int *value, CUdevice_attribute attribute, CUdevice device);
CUresult device_capability(int *major, int *minor, CUdevice device);
CUresult device_can_access_peer(int *can, CUdevice device, CUdevice peer);
CUresult error_name(CUresult error, const char **name);

/* contexts.c */
CUcontext context_current(void);              /* needs no lock */
CUresult context_resolve(CUcontext *context); /* NULL becomes the current one */
CUresult context_create(CUcontext *context, CUdevice device);
CUresult context_destroy(CUcontext context);
CUresult context_push(CUcontext context);
CUresult context_pop(CUcontext *context);
CUresult context_set_current(CUcontext context);
CUresult context_device(CUdevice *device, CUcontext context);
CUresult context_id(CUcontext context, unsigned long long *id);
CUresult context_api_version(CUcontext context, unsigned *version);
CUresult context_limit(size_t *value, CUlimit limit);
CUresult context_set_limit(CUlimit limit, size_t value);
CUresult context_priority_range(int *least, int *greatest);
CUresult context_synchronize(CUcontext context);
CUresult context_require(void);
CUresult primary_retain(CUcontext *context, CUdevice device);
CUresult primary_release(CUdevice device);
CUresult primary_state(CUdevice device, unsigned *flags, int *active);

/* streams.c */
CUstream stream_new(CUcontext context, unsigned flags);
CUresult stream_resolve(CUstream *stream); /* special handles become real streams */
CUresult stream_create(CUstream *stream, unsigned flags, int priority);
CUresult stream_destroy(CUstream stream);
CUresult stream_describe(CUstream stream, CUcontext *context, unsigned *flags, int *priority,
                         unsigned long long *id);
CUresult stream_device(CUstream stream, CUdevice *device);
CUresult stream_query(CUstream stream);
CUresult stream_synchronize(CUstream stream);

/* events.c */
CUresult event_create(CUevent *event, unsigned flags);
CUresult event_destroy(CUevent event);
CUresult event_record(CUevent event, CUstream stream);
CUresult event_query(CUevent event);
CUresult event_synchronize(CUevent event);
CUresult event_elapsed(float *milliseconds, CUevent start, CUevent end);
CUresult stream_wait_event(CUstream stream, CUevent event);

/* timeline.c: when work runs */
uint64_t timeline_idle_at(void);
uint64_t stream_idle_at(CUstream stream);
uint64_t stream_next_start(CUstream stream);
void stream_advance(CUstream stream, uint64_t time);
void stream_await_room(CUstream stream); /* releases the lock meanwhile */
void stream_note_queued(CUstream stream);
uint64_t planned_duration(uint64_t otherwise);
uint64_t operation_run(struct operation *operation, CUstream stream, uint64_t start);
CUresult operation_submit(struct operation *operation, CUstream stream); /* a resolved stream */
bool timeline_reached(CUcontext context, uint64_t time);
void timeline_wait(CUcontext context, uint64_t time); /* releases the lock meanwhile */
void note_sync(CUpti_ActivitySynchronizationType type, CUcontext context, CUstream stream,
               uint32_t event);

/* host_functions.c */
CUresult launch_host_function(CUstream stream, CUhostFn function, void *argument);
void host_function_schedule(const struct operation *operation, CUcontext context, uint64_t due);
bool host_functions_pending(CUcontext context, uint64_t due_by); /* NULL: in any context */

/* collectives.c */
void collective_join(const struct sim_work *kernel, CUcontext context); /* if it is one */
bool collectives_pending(CUcontext context, uint64_t due_by);           /* NULL: in any context */
void collectives_await_progress(void); /* releases the lock meanwhile */

/* modules.c */
CUresult module_load(void *module, enum tag tag, const void *image);
CUresult module_load_file(void *module, enum tag tag, const char *path);
CUresult module_unload(void *module, enum tag tag);
CUresult module_function(CUfunction *function, CUmodule module, const char *name);
CUresult library_kernel(CUkernel *kernel, CUlibrary library, const char *name);
CUresult kernel_function(CUfunction *function, CUkernel kernel);
CUresult function_name(const char **name, const void *handle, enum tag tag);
CUresult function_check(CUfunction function);
CUresult function_attribute(int *value, CUfunction_attribute attribute, CUfunction function);
CUresult function_occupancy(int *blocks, CUfunction function, int block_size);
CUresult function_best_block(int *grid_size, int *block_size, CUfunction function, int limit);
CUresult kernel_operation(struct operation *operation, CUfunction function,
                          const CUlaunchConfig *config);
CUresult launch_kernel(CUfunction function, const CUlaunchConfig *config, bool cooperative);

/* memory.c */
struct CUarray_st {
    enum tag tag;
    struct span span;
    size_t element_size;
};
void *as_pointer(CUdeviceptr address);
CUresult memory_allocate(void *pointer_out, size_t size, CUpti_ActivityMemoryKind kind);
CUresult memory_allocate_async(CUdeviceptr *address, size_t size, CUstream stream);
CUresult memory_free(void *pointer);
CUresult memory_free_async(CUdeviceptr address, CUstream stream);
CUresult memory_register(void *pointer, size_t size);
CUresult memory_unregister(void *pointer);
size_t memory_allocated(CUdevice device);
CUresult memory_info(size_t *free_bytes, size_t *total_bytes);
CUresult memory_locate(struct sim_place *place, const void *pointer, size_t size);
CUresult memory_attribute(void *value, CUpointer_attribute attribute, CUdeviceptr address);
CUresult memory_attributes(unsigned count, const CUpointer_attribute *attributes, void **values,
                           CUdeviceptr address);
CUresult memory_range(CUdeviceptr *base, size_t *size, CUdeviceptr address);
CUresult memory_mapped_address(CUdeviceptr *address, void *pointer);
CUresult array_create(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape);
CUresult array_create_2d(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape);
CUresult array_destroy(CUarray array);

/* copies.c */
struct copy_side {
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    CUarray array;
    size_t x, y, z, pitch, height;
};
struct queueing {
    CUstream stream;
    bool asynchronous;
};
CUresult copy_linear(struct copy_side to, struct copy_side from, size_t bytes, struct queueing how);
CUresult copy_2d(const CUDA_MEMCPY2D *copy, struct queueing how);
CUresult copy_3d(const CUDA_MEMCPY3D *copy, struct queueing how);
CUresult copy_3d_peer(const CUDA_MEMCPY3D_PEER *copy, struct queueing how);
CUresult copy_batch(const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes,
                    size_t count, CUstream stream);
CUresult copy_3d_batch(const CUDA_MEMCPY3D_BATCH_OP *copies, size_t count, CUstream stream);
CUresult copy_operation(struct operation *operation, const CUDA_MEMCPY3D *copy);
CUresult fill(CUDA_MEMSET_NODE_PARAMS shape, struct queueing how);
CUresult fill_operation(struct operation *operation, const CUDA_MEMSET_NODE_PARAMS *shape);
void move_data(const struct operation *operation);

/* capture.c */
int open_capture_count(void);
CUresult capture_begin(CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                       const CUgraphNode *dependencies, size_t count);
CUresult capture_end(CUstream stream, CUgraph *graph);
CUresult capture_describe(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                          CUgraph *graph, const CUgraphNode **dependencies,
                          const CUgraphEdgeData **edges, size_t *count);
CUresult capture_exchange_mode(CUstreamCaptureMode *mode);
CUresult capture_add(CUstream stream, const struct operation *operation);
CUresult capture_join(CUstream stream, uint64_t capture_id, const struct node_list *frontier);
uint64_t capture_id_of(CUstream stream);
void capture_forget_stream(CUstream stream);
/* Each of these fails, and invalidates the captures concerned, if the use is illegal now. */
CUresult capture_check_use(CUstream stream);
CUresult capture_check_stream_wait(CUstream stream);
CUresult capture_check_context_wait(CUcontext context);
CUresult capture_check_event_wait(uint64_t capture_id);
CUresult capture_check_unsafe_call(void);

/* graphs.c */
CUresult graph_create(CUgraph *graph);
CUresult graph_destroy(CUgraph graph);
CUresult graph_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count,
                   const struct operation *operation);
const CUDA_KERNEL_NODE_PARAMS *kernel_parameters_widen(CUDA_KERNEL_NODE_PARAMS *wide,
                                                       const CUDA_KERNEL_NODE_PARAMS_v1 *narrow);
CUresult graph_add_kernel(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                          size_t count, const CUDA_KERNEL_NODE_PARAMS *kernel);
CUresult graph_add_copy(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                        size_t count, const CUDA_MEMCPY3D *copy);
CUresult graph_add_fill(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                        size_t count, const CUDA_MEMSET_NODE_PARAMS *shape);
CUresult graph_nodes(CUgraph graph, CUgraphNode *nodes, size_t *count);
CUresult graph_instantiate(CUgraphExec *executable, CUgraph graph);
CUresult graph_exec_set_kernel(CUgraphExec executable, CUgraphNode node,
                               const CUDA_KERNEL_NODE_PARAMS *kernel);
CUresult graph_exec_destroy(CUgraphExec executable);
CUresult graph_launch(CUgraphExec executable, CUstream stream);
void graph_run(CUgraphExec executable, CUstream stream, bool as_graph);
bool graph_was_launched(void);

#endif
