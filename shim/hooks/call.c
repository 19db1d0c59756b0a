#include "hooks/call.h"

#include "base/guest.h"
#include "base/thread.h"
#include "collect/sampler.h"
#include "hooks/call_stack.h"
#include "hooks/capture.h"
#include "hooks/driver.h"
#include "hooks/marks.h"
#include "trace/inbox.h"
#include "window/control.h"
#include "window/gate.h"
#include "window/lifecycle.h"
#include "window/stepper.h"
#include "window/vitals.h"

SP_TLS bool sp_thread_gives_work;

/* The hooked call that this thread has passed on to the driver. `frame` is 0 if there is none. */
static SP_TLS struct {
    uintptr_t frame;
    bool is_sync;
} passed_on;

/* When a sync last set SP_NOTE_NEXT. Work that began before then cannot start the next step. */
static _Atomic uint64_t synced_ns;

static bool blocks_host(const struct sp_call *call)
{
    return call->kind == SP_OP_COPY && call->synchronous && call->direction == SP_DOWNLOAD;
}

static void note_work(const struct sp_call *call, struct sp_label label, unsigned state)
{
    if (state & SP_SITES_WANTED)
        sp_sites_note(call->ring, label, call->start);
    sp_stepper_note(call->ring, label, call->start, 0);
}

static void note_launch(struct sp_call *call, unsigned state)
{
    struct sp_label label = {.id = (uint32_t)sp_hash_number((uintptr_t)call->handle),
                             .kind =
                                 call->kind == SP_OP_GRAPH ? SP_SIGNAL_GRAPH : SP_SIGNAL_KERNEL};
    if (call->kernel)
        label = call->kernel->label;
    else if (call->kind == SP_OP_KERNEL)
        label.id = sp_id_with_match(label.id, 0);
    if (call->kind == SP_OP_GRAPH)
        sp_control_note_graph();
    bool may_be_hit =
        (label.traits & SP_TRAIT_MARKED) ||
        (call->kind == SP_OP_GRAPH && sp_has_marker(&sp_config.markers, SP_MARKER_GRAPH));
    if (may_be_hit || (state & (SP_JOURNAL_ALL | SP_NOTE_NEXT)))
        note_work(call, label, state);
    sp_ring_count_launch(call->ring);
}

static void pass_gate(bool is_launch)
{
    if (sp_state() & SP_GATING)
        sp_gate_pass(sp_driver_context(), is_launch);
}

/* Only after the note, so that while this thread is held up, another's launch starts the step. */
static void stop_noting(uint64_t start)
{
    if (start < synced_ns)
        return;
    sp_state_clear(SP_NOTE_NEXT);
    if (start < synced_ns)
        sp_state_set(SP_NOTE_NEXT);
}

static void enter_work(struct sp_call *call)
{
    sp_thread_gives_work = true;
    if (call->kind == SP_OP_KERNEL)
        call->kernel = sp_kernel_find(call->handle);
    call->start = sp_ring_enter(call->ring);
    unsigned state = sp_state();
    bool is_launch = sp_op_is_launch((enum sp_op)call->kind);
    if (is_launch && (state & SP_FIRST_LAUNCH)) {
        sp_lifecycle_screen(true);
        sp_state_clear(SP_FIRST_LAUNCH);
    }
    if ((is_launch || call->direction == SP_UPLOAD) && sp_lifecycle_is_selected())
        sp_control_note_work();
    if (is_launch)
        note_launch(call, state);
    else if (call->direction == SP_UPLOAD && (state & (SP_JOURNAL_ALL | SP_NOTE_NEXT)))
        note_work(call, (struct sp_label){.kind = SP_SIGNAL_UPLOAD}, state);
    if ((is_launch || call->direction == SP_UPLOAD) && (state & SP_NOTE_NEXT))
        stop_noting(call->start);

    /* Read again: this very call may have begun the warm-up. */
    call->recorded = sp_state() & SP_RECORDING;
    if (call->recorded)
        sp_control_await_attach(sp_capture_is_own());
    else
        sp_ring_leave(call->ring);
    if (is_launch || call->direction == SP_UPLOAD)
        pass_gate(is_launch);
}

static void enter_stream_call(struct sp_call *call)
{
    if (call->config) {
        const CUlaunchConfig *config = call->config;
        call->stream = config->hStream;
        memcpy(call->grid, (uint32_t[]){config->gridDimX, config->gridDimY, config->gridDimZ},
               sizeof call->grid);
        memcpy(call->block, (uint32_t[]){config->blockDimX, config->blockDimY, config->blockDimZ},
               sizeof call->block);
    }
    if (!call->stream)
        call->stream = call->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (call->kind == SP_CALL_BEGIN_CAPTURE) {
        pass_gate(false); /* the last chance until the capture ends */
        sp_capture_opening();
    } else if (call->kind == SP_CALL_START_PROFILER) {
        sp_marks_profiler_starting();
    }
    call->ring = sp_journal_ring();
    if (call->kind > SP_OP_OTHER || !call->ring)
        return;

    bool is_sync = sp_op_is_sync((enum sp_op)call->kind);
    if (!is_sync && (sp_state() & SP_CAPTURING) && sp_driver_is_capturing(call->stream)) {
        if (call->kind == SP_OP_KERNEL && (sp_state() & SP_SITES_WANTED))
            sp_sites_note_captured_launch();
        return;
    }
    call->counted = true;
    if (sp_op_is_work((enum sp_op)call->kind)) {
        enter_work(call);
    } else {
        call->start = sp_now();
        call->recorded = sp_state() & SP_RECORDING;
    }
}

/*
 * Whether a new call is the host's own, although the last has not returned: a longjmp or an
 * exception has left that one, or a signal handler has interrupted it. A call that the driver or a
 * shim makes on its behalf lies deeper in the stack, and no sync launches anything.
 */
static bool is_hosts_own(const struct sp_call *call, uintptr_t frame)
{
    if (passed_on.frame == 0)
        return false;
    return frame + sizeof *call > passed_on.frame ||
           (passed_on.is_sync && sp_op_is_launch((enum sp_op)call->kind));
}

static void begin_taping(struct sp_call *call)
{
    struct sp_tape *tape = sp_tape_take();
    /* Even an asynchronous download waits, if it is to pageable memory. */
    bool waits = sp_op_is_sync((enum sp_op)call->kind) || call->direction == SP_DOWNLOAD;
    if (tape)
        call->taped = sp_taping_begin(tape, call->name, call->kernel,
                                      (uint32_t)call->kind | (waits ? SP_TAPE_WAITS : 0));
}

void sp_call_enter(struct sp_call *call)
{
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    if (sp_thread_inside && !is_hosts_own(call, frame))
        return;
    passed_on.frame = 0;
    struct sp_guest guest = sp_guest_enter();
    sp_thread_inside = true;
    sp_lifecycle_configure();
    if (call->kind >= SP_CALL_DESTROY_STREAM) {
        call->entered = sp_state() != 0;
    } else if (call->kind == SP_OP_OTHER) {
        /* An allocation is no reason to start, and no step depends on it. */
        call->entered = sp_state() & (SP_RECORDING | SP_TAPING);
        call->recorded = sp_state() & SP_RECORDING;
        call->start = call->recorded ? sp_now() : 0;
    } else if (sp_lifecycle_start()) {
        call->entered = true;
        enter_stream_call(call);
    }
    if (call->entered && (call->counted || call->kind == SP_OP_OTHER) && (sp_state() & SP_TAPING))
        begin_taping(call);
    sp_thread_inside = call->entered;
    passed_on.is_sync = sp_op_is_sync((enum sp_op)call->kind);
    passed_on.frame = call->entered ? frame : 0;
    sp_guest_leave(&guest);
}

/* The default streams' handles are shared by every context, and by every thread. */
static uint64_t unique_stream(CUstream stream, CUcontext context)
{
    if (stream == CU_STREAM_LEGACY)
        return (uintptr_t)context;
    if (stream == CU_STREAM_PER_THREAD)
        return (uintptr_t)context + ((uint64_t)sp_thread_id() << 41);
    return (uintptr_t)stream;
}

static void record(struct sp_call *call, uint64_t end)
{
    static SP_TLS uint64_t last_collection;
    CUcontext context = call->context ? call->context : sp_driver_context();
    struct sp_event event = {
        .kind = SP_EVENT_CALL,
        .op = (uint8_t)call->kind,
        .name = call->name,
        .start = call->start,
        .end = end,
        .thread = sp_thread_id(),
        .several = call->several,
        .blocking = blocks_host(call),
        .call = {.stream = unique_stream(call->stream, context),
                 .context = (uintptr_t)context,
                 .event = (uintptr_t)call->handle,
                 .kernel = call->kernel ? call->kernel->name : NULL},
    };
    memcpy(event.call.grid, call->grid, sizeof call->grid);
    memcpy(event.call.block, call->block, sizeof call->block);
    if (sp_op_is_work(event.op)) {
        sp_sampler_note_work(context);
        event.gated = last_collection != sp_control_collection();
        if (sp_op_is_launch(event.op))
            last_collection = sp_control_collection();
    }
    bool only_orders = event.op == SP_OP_RECORD_EVENT || event.op == SP_OP_WAIT_EVENT;
    if (!only_orders && sp_collects(&sp_config, SP_COLLECT_PYTHON))
        event.stack = call->stack = sp_call_stack(sp_control_collection());
    sp_inbox_add(&event, 1);
}

static void note_sync(const struct sp_call *call, uint64_t end)
{
    static const uint8_t signals[] = {
        [SP_OP_COPY] = SP_SIGNAL_SYNC_COPY,
        [SP_OP_SYNC_DEVICE] = SP_SIGNAL_SYNC_DEVICE,
        [SP_OP_SYNC_STREAM] = SP_SIGNAL_SYNC_STREAM,
        [SP_OP_SYNC_EVENT] = SP_SIGNAL_SYNC_EVENT,
    };
    sp_stepper_note(call->ring, (struct sp_label){.kind = signals[call->kind]}, end,
                    end - call->start);
    if (!sp_markers_back_date(&sp_config.markers) && sp_config.markers.by_style[SP_ENDS_STEP]) {
        /* Of two syncs at once, the later counts. */
        uint64_t latest = synced_ns;
        while (latest < end && !atomic_compare_exchange_weak(&synced_ns, &latest, end)) {
        }
        sp_state_set(SP_NOTE_NEXT);
    }
}

static void leave_counted(struct sp_call *call, bool succeeded)
{
    bool is_sync = sp_op_is_sync((enum sp_op)call->kind) || blocks_host(call);
    if (succeeded && (call->recorded || is_sync)) {
        uint64_t end = sp_now();
        if (call->recorded)
            record(call, end);
        if (is_sync)
            note_sync(call, end);
    }
    /* The idle path never comes here, but the first launch does, and others now and then. */
    if (succeeded && !call->recorded && sp_op_is_work((enum sp_op)call->kind) &&
        sp_vitals_are_wanted())
        sp_sampler_note_work(call->context ? call->context : sp_driver_context());
    sp_ring_leave(call->ring);
}

static void leave_uncounted(struct sp_call *call, CUresult result)
{
    bool succeeded = result == CUDA_SUCCESS;
    void *made = NULL;
    if (succeeded && call->made && sp_config.armed)
        memcpy(&made, call->made, sizeof made);

    if (call->kind == SP_OP_OTHER && succeeded && call->recorded) {
        record(call, sp_now());
    } else if (call->kind == SP_CALL_INIT) {
        sp_lifecycle_cuda_initialised((int)result);
    } else if (call->kind == SP_CALL_NAME_KERNEL && made && call->kernel_name) {
        sp_kernel_name(made, call->kernel_name);
    } else if (call->kind == SP_CALL_ALIAS_KERNEL && made) {
        sp_kernel_alias(made, call->handle);
    } else if (call->kind == SP_CALL_BEGIN_CAPTURE) {
        sp_capture_opened(call->stream, succeeded);
    } else if (call->kind == SP_CALL_START_PROFILER || call->kind == SP_CALL_STOP_PROFILER) {
        sp_marks_profiler_switched(call->kind == SP_CALL_START_PROFILER, succeeded);
    } else if (call->kind == SP_CALL_DESTROY_STREAM && succeeded) {
        sp_capture_closed(call->stream);
    } else if (call->kind == SP_CALL_END_CAPTURE) {
        /* Most failures end the capture too; one from the wrong thread or stream does not. */
        bool over = succeeded || !sp_driver_is_capturing(call->stream);
        if (over && sp_capture_closed(call->stream) && call->ring) {
            struct sp_label label = {.kind = SP_SIGNAL_CAPTURED, .traits = sp_sites_end_capture()};
            sp_stepper_note(call->ring, label, sp_now(), 0);
        }
    }
}

void sp_call_leave(struct sp_call *call, CUresult result)
{
    if (!call->entered)
        return;
    struct sp_guest guest = sp_guest_enter();
    passed_on.frame = 0;
    sp_thread_inside = true; /* a call from a signal handler may have cleared it */
    struct sp_tape *tape = call->taped ? sp_own_tape : NULL;
    uint64_t since = tape ? sp_tape_end(tape, call->taped) : 0;
    if (call->counted)
        leave_counted(call, result == CUDA_SUCCESS);
    else
        leave_uncounted(call, result);
    /* In a window, a walk of the tape's own would break the window's stretch of them. */
    if (since)
        sp_tape_annotate(tape, call->taped, since,
                         call->recorded ? call->stack : sp_taping_stack(tape));
    sp_thread_inside = false;
    sp_guest_leave(&guest);
}
