/* One hooked driver call: the test that lets most calls straight through, and the slow path. */
#ifndef SP_HOOKS_CALL_H
#define SP_HOOKS_CALL_H

#include "hooks/kernels.h"
#include "hooks/sites.h"
#include "hooks/taping.h"
#include "trace/event.h"
#include "window/state.h"

#include <cuda.h>

/* Beyond enum sp_op: calls that only tell us something. */
enum sp_call_kind {
    SP_CALL_BEGIN_CAPTURE = SP_OP_OTHER + 1,
    SP_CALL_END_CAPTURE,
    SP_CALL_START_PROFILER,
    SP_CALL_STOP_PROFILER,
    SP_CALL_DESTROY_STREAM,
    SP_CALL_INIT,
    SP_CALL_NAME_KERNEL,
    SP_CALL_ALIAS_KERNEL,
};

enum sp_direction {
    SP_SIDEWAYS,
    SP_UPLOAD,
    SP_DOWNLOAD
};

struct sp_call {
    /* From the entry point's row. */
    int kind; /* enum sp_op or enum sp_call_kind */
    const char *name;
    bool per_thread, several, synchronous;
    enum sp_direction direction;
    CUstream stream;
    CUcontext context;
    const void *handle; /* of its kernel, graph or event */
    const CUlaunchConfig *config;
    uint32_t grid[3], block[3];
    const void *made; /* where the driver stores a new handle */
    const char *kernel_name;

    /* From sp_call_enter() to sp_call_leave(). */
    bool entered, counted, recorded;
    struct sp_ring *ring;
    const struct sp_kernel *kernel;
    uint64_t start;
    uint32_t stack; /* if it was recorded with one */
    struct sp_taped *taped;
};

/* The calling thread has launched or copied, so it is one of the host's own CUDA threads. */
extern SP_HIDDEN SP_TLS bool sp_thread_gives_work;

static inline enum sp_direction sp_direction_of(CUmemorytype from, CUmemorytype to)
{
    if ((from == CU_MEMORYTYPE_HOST) == (to == CU_MEMORYTYPE_HOST))
        return SP_SIDEWAYS;
    return from == CU_MEMORYTYPE_HOST ? SP_UPLOAD : SP_DOWNLOAD;
}

/* Counts the launch and returns true, or does nothing. No lock, allocation or system call. */
SP_INLINE bool sp_kernel_is_idle(unsigned state, const struct sp_kernel *kernel)
{
    struct sp_ring *ring = kernel ? sp_own_ring : NULL;
    if (!ring)
        return false;
    if (state & SP_SITES_WANTED)
        return sp_sites_try_append(ring, &kernel->label);
    if (state & SP_JOURNAL_ALL)
        return sp_ring_try_append(ring, &kernel->label);
    if (kernel->label.traits & SP_TRAIT_MARKED)
        return false;
    sp_ring_count_launch(ring);
    return true;
}

/* The same by its handle. One that is to be taped cannot simply jump on. */
SP_INLINE bool sp_launch_is_idle(unsigned state, const void *function)
{
    if (state != SP_ON)
        return !(state & (SP_ATTENTION | SP_TAPING)) &&
               sp_kernel_is_idle(state, sp_kernel_known(function));
    struct sp_ring *ring = sp_own_ring;
    if (ring)
        sp_ring_count_launch(ring);
    return ring != NULL;
}

/* Counts and tapes a launch that needs nothing else, or returns NULL with nothing done. */
SP_INLINE struct sp_taped *sp_launch_begin_taped(struct sp_tape *tape, const char *name,
                                                 const void *function)
{
    unsigned state = sp_state();
    if (!tape || (state & (SP_ATTENTION | SP_TAPING)) != SP_TAPING)
        return NULL;
    const struct sp_kernel *kernel = sp_kernel_known(function);
    if (!sp_kernel_is_idle(state, kernel))
        return NULL;
    return sp_taping_begin(tape, name, kernel, SP_OP_KERNEL);
}

/* cuBLAS looks a kernel up before each launch, so the answer is rarely news. */
SP_INLINE bool sp_call_is_lookup(struct sp_call call)
{
    return (call.kind == SP_CALL_NAME_KERNEL || call.kind == SP_CALL_ALIAS_KERNEL) && call.made &&
           !(sp_state() & SP_UNSTARTED);
}

SP_INLINE bool sp_lookup_is_news(struct sp_call call)
{
    const void *made;
    memcpy(&made, call.made, sizeof made);
    return !sp_kernel_is_known_as(made, call.kernel_name, call.handle);
}

/* Whether the wrapper may simply jump on. Inlined, it leaves only the branch for its kind. */
SP_INLINE bool sp_call_is_idle(struct sp_call call)
{
    unsigned state = sp_state();
    if (state == 0)
        return true;
    unsigned busy = SP_UNSTARTED | SP_RECORDING | SP_TAPING;
    switch (call.kind) {
    case SP_OP_KERNEL:
        return sp_launch_is_idle(state, call.handle);
    case SP_OP_COPY:
        if (call.direction == SP_UPLOAD)
            return !(state & (busy | SP_JOURNAL_ALL | SP_NOTE_NEXT | SP_GATING));
        return !(state & busy) && !(call.synchronous && call.direction == SP_DOWNLOAD);
    case SP_OP_MEMSET:
    case SP_OP_RECORD_EVENT:
    case SP_OP_WAIT_EVENT:
        return !(state & busy);
    case SP_OP_OTHER: /* an allocation or a free */
        return !(state & (SP_RECORDING | SP_TAPING));
    case SP_CALL_DESTROY_STREAM:
        return !(state & SP_CAPTURING);
    default:
        return false;
    }
}

/* Around the driver's function. Both leave the thread as they found it. */
void sp_call_enter(struct sp_call *call);
void sp_call_leave(struct sp_call *call, CUresult result);

#endif
