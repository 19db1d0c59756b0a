#include "window/control.h"

#include "base/thread.h"
#include "collect/cupti_detach.h"
#include "collect/cupti_host.h"
#include "collect/tool.h"
#include "trace/file.h"
#include "trace/inbox.h"
#include "window/lifecycle.h"
#include "window/state.h"
#include "window/stepper.h"
#include "window/writer.h"

/* Flushes cost the host a little, so they are rare until the kept steps are over. */
#define OPEN_POLL (200 * SP_MS)
#define CLOSING_POLL (10 * SP_MS)
/* A margin for records that CUPTI hands over later than it promises. */
#define DELIVERY_MARGIN (500 * SP_MS)
/* If CUPTI has held nothing unfinished for this long, what lacks a record will never get one. */
#define QUIET (2 * SP_SECOND)
/* For GPU work in flight, when the host wants CUPTI; and for another thread's capture to end. */
#define SHORT_WAIT (500 * SP_MS)

static struct sp_bell wake;    /* for the control thread */
static struct sp_bell changed; /* for threads that wait on it */

/* Counts of collections: asked for, past their attach, no longer waited for, and over. */
static _Atomic uint64_t begun, ready, given_up, ended;
static _Atomic uint64_t given_up_at; /* when a call last went ahead without CUPTI */
static _Atomic uint64_t idle_since = SP_NEVER;
static _Atomic uint64_t in_cupti_since;         /* 0 while we are not inside CUPTI or a tool */
static _Atomic uint64_t patience = SP_PATIENCE; /* with CUPTI, and with a silent GPU */
static atomic_bool has_thread, has_work, tracing, ever_traced, finishing;
static atomic_bool exiting; /* so an open capture may never end */

/*
 * A switch of CUPTI excludes captures and the host's CUPTI calls. Each side raises its own flag and
 * then reads the other's, so at least one of them sees the other.
 */
static atomic_bool switching;
static _Atomic int captures, host_calls;

/* NULL if the tool wants no GPU records. Then nothing attaches, and no host thread waits. */
static const struct sp_recorder *recorder(void)
{
    return sp_tool(&sp_config)->recorder;
}

static bool claim_switch(bool despite_captures)
{
    if (atomic_exchange(&switching, true))
        return false;
    if (captures == 0 || despite_captures)
        return true;
    switching = false;
    sp_bell_ring(&changed);
    return false;
}

static void release_switch(void)
{
    in_cupti_since = 0;
    switching = false;
    sp_bell_ring(&changed);
}

static bool cupti_has_hung(void)
{
    uint64_t since = in_cupti_since;
    return since != 0 && sp_now() > since + patience;
}

static bool await(bool (*done)(void), uint64_t timeout)
{
    uint64_t deadline = sp_now() + timeout;
    for (;;) {
        uint32_t ticket = sp_bell_ticket(&changed);
        if (done())
            return true;
        if (cupti_has_hung() || !sp_bell_wait(&changed, ticket, deadline))
            return false;
    }
}

static void report_gap(uint64_t from, uint64_t until, const char *reason)
{
    sp_inbox_notify(&(struct sp_notice){
        .kind = SP_NOTICE_NO_GPU, .ns = from, .until = until, .reason = reason});
}

static void go_host_only(uint64_t from, const char *reason)
{
    static const char *last_said;
    if (reason != last_said)
        sp_log(SP_LOG_INFO,
               "GPU activity cannot be recorded: %s. The trace will hold host calls only%s", reason,
               from ? " from here on" : "");
    last_said = reason;
    sp_inbox_notify(&(struct sp_notice){
        .kind = SP_NOTICE_NO_GPU, .ns = from, .until = SP_NEVER, .reason = reason, .said = true});
}

static bool claim_attach(void)
{
    if (!has_work || !claim_switch(false))
        return false;
    if (host_calls == 0)
        return true;
    release_switch();
    return false;
}

static void attach(uint64_t number)
{
    const char *late = "CUPTI took too long to attach";
    for (;;) {
        uint32_t ticket = sp_bell_ticket(&wake);
        if (captures > 0)
            late = "CUPTI could not attach during a stream capture";
        uint64_t needed = sp_stepper_needed_until();
        if (needed != 0 && claim_attach())
            break;
        if (needed != SP_NEVER) {
            report_gap(0, SP_NEVER, has_work ? late : "the program gave the GPU no work");
            return;
        }
        sp_bell_wait(&wake, ticket, sp_now() + OPEN_POLL);
    }
    in_cupti_since = sp_now();
    sp_cupti_detach_cancel();
    const char *failure = recorder()->start(&sp_config);
    /* Again, now that CUPTI has registered its own clean-up: ours must run first. */
    if (!failure && !ever_traced && atexit(sp_lifecycle_exit) != 0) {
        recorder()->stop();
        failure = "there is no memory for an exit handler";
    }
    tracing = !failure;
    ever_traced = ever_traced || !failure;
    if (failure)
        go_host_only(0, failure);
    else if (given_up == number)
        report_gap(0, given_up_at, late);
    ready = number; /* before a waiting capture can begin, and seem to bar the attach */
    release_switch();
    sp_log(SP_LOG_DEBUG, failure ? "collecting host calls" : "CUPTI is on");
}

/* What the control thread has learnt about one collection's records. */
struct watch {
    uint64_t delivered;
    uint64_t progress, finished, progressed_at;
    uint64_t polled_at, yield_asked_at;
    bool poll_failed;
    /* Once the first `buffers` are back, whatever had finished by `finished` has been delivered. */
    struct {
        uint64_t at, finished, buffers;
    } probe;
};

static void announce_delivery(struct watch *watch, uint64_t ns)
{
    watch->delivered = SP_MAX(watch->delivered, ns);
    sp_inbox_notify(&(struct sp_notice){.kind = SP_NOTICE_DELIVERED, .ns = watch->delivered});
}

static void poll_cupti(struct watch *watch)
{
    uint64_t now = sp_now();
    watch->polled_at = now;
    in_cupti_since = now;
    const char *failure = recorder()->poll();
    in_cupti_since = 0;
    if (failure && !watch->poll_failed)
        sp_log(SP_LOG_DEBUG, "%s", failure);
    watch->poll_failed = failure != NULL;
    if (failure)
        return;

    if (watch->probe.at && now > watch->probe.at + DELIVERY_MARGIN &&
        recorder()->buffers_returned(watch->probe.buffers)) {
        bool quiet = watch->probe.at > watch->progressed_at + QUIET - DELIVERY_MARGIN;
        announce_delivery(watch, quiet ? watch->probe.at : watch->probe.finished);
        watch->probe.at = 0;
    }
    if (!watch->probe.at) {
        watch->probe.at = now;
        watch->probe.finished = watch->finished;
        watch->probe.buffers = recorder()->buffers_issued();
    }
}

static void observe(struct watch *watch, uint64_t needed)
{
    uint64_t progress = sp_writer_progress();
    uint64_t finished = sp_writer_finished_until();
    if (progress != watch->progress || finished != watch->finished)
        watch->progressed_at = sp_now();
    watch->progress = progress;
    watch->finished = finished;

    bool hurry = needed != SP_NEVER || host_calls > 0;
    if (!tracing)
        announce_delivery(watch, sp_now());
    /* A capture that is open at exit may never end. */
    else if ((captures == 0 || exiting) && finished <= needed &&
             (hurry || sp_now() >= watch->polled_at + OPEN_POLL))
        poll_cupti(watch);
}

/* With the switch claimed. */
static void stop_tracing(void)
{
    in_cupti_since = sp_now();
    if (captures > 0 && host_calls == 0 && exiting)
        recorder()->salvage();
    else
        recorder()->stop();
    tracing = false;
    release_switch();
    sp_log(SP_LOG_DEBUG, "CUPTI is off");
}

static void consider_yielding(struct watch *watch, uint64_t needed)
{
    if (!tracing || host_calls == 0)
        return;
    if (watch->yield_asked_at == 0)
        watch->yield_asked_at = sp_now();
    bool work_is_in = watch->finished > SP_MIN(needed, watch->yield_asked_at);
    if ((!work_is_in && sp_now() < watch->yield_asked_at + SHORT_WAIT) || !claim_switch(true))
        return;
    if (needed == SP_NEVER)
        go_host_only(sp_now(), "the program's own profiler has taken CUPTI");
    stop_tracing();
}

static bool try_to_end(const struct watch *watch, uint64_t needed)
{
    if (needed == SP_NEVER)
        return false;
    bool timed_out = sp_now() > SP_MAX(needed, watch->progressed_at) + patience;
    bool records_are_in = watch->finished > needed || (tracing && watch->delivered > needed);
    if (tracing && !((records_are_in || timed_out) && claim_switch(exiting)))
        return false;
    uint64_t closed_at = sp_stepper_end_collection(needed);
    if (tracing && closed_at)
        stop_tracing();
    else if (tracing)
        release_switch();
    if (closed_at)
        sp_inbox_close(closed_at);
    return closed_at != 0;
}

static void run_collection(uint64_t number)
{
    if (recorder())
        attach(number);
    ready = number;
    sp_bell_ring(&changed);

    struct watch watch = {.progressed_at = sp_now(), .polled_at = sp_now()};
    for (;;) {
        uint32_t ticket = sp_bell_ticket(&wake);
        uint64_t needed = sp_stepper_needed_until();
        /* Whoever ends the process may kill it next, so no tick of the writer is waited for. */
        if (finishing)
            sp_writer_catch_up(CLOSING_POLL);
        observe(&watch, needed);
        consider_yielding(&watch, needed);
        if (try_to_end(&watch, needed))
            break;
        sp_bell_wait(&wake, ticket, sp_now() + CLOSING_POLL);
    }
    sp_writer_wake();
}

static bool claim_detach(void)
{
    if (!claim_switch(false))
        return false;
    if (host_calls == 0 && !finishing && begun == ended)
        return true;
    release_switch();
    return false;
}

static void release_detach(void)
{
    release_switch();
    sp_bell_ring(&wake);
}

/* Returns once CUPTI is finalised, or something has come up that rules it out. */
static void detach(void)
{
    static const struct sp_detach_guard guard = {claim_detach, release_detach};
    bool asked = false;
    while (!asked || sp_cupti_detach_is_pending()) {
        uint32_t ticket = sp_bell_ticket(&wake);
        bool unwanted = host_calls > 0 || finishing || begun != ended;
        if ((unwanted || !asked) && claim_switch(unwanted)) {
            in_cupti_since = sp_now();
            const char *failure = unwanted ? NULL : sp_cupti_detach_at_next_sync(&guard);
            if (unwanted)
                sp_cupti_detach_cancel();
            if (failure)
                sp_log(SP_LOG_INFO, "CUPTI stays attached: %s", failure);
            release_switch();
            asked = true;
        } else {
            sp_bell_wait(&wake, ticket, sp_now() + OPEN_POLL);
        }
    }
}

static void control_main(void)
{
    for (;;) {
        uint32_t ticket = sp_bell_ticket(&wake);
        if (ended == begun) {
            if (finishing)
                return;
            sp_bell_wait(&wake, ticket, SP_NEVER);
            continue;
        }
        run_collection(ended + 1);
        ended++;
        /* DETACH=auto means never, until the GPU checks have passed on real hardware. */
        if (sp_config.detach == SP_DETACH_ALWAYS && ever_traced && sp_stepper_ranges_done())
            detach();
        idle_since = sp_now();
        sp_bell_ring(&changed);
    }
}

void sp_control_begin(void)
{
    idle_since = SP_NEVER;
    begun++;
    if (!has_thread) {
        int error = sp_writer_start();
        if (!error)
            error = sp_thread_start("stepprof-cupti", control_main);
        has_thread = !error;
        if (error) {
            sp_log(SP_LOG_INFO, "nothing can be captured: a thread would not start: %s",
                   sp_error_text(error));
            ready = ended = begun;
            return;
        }
    }
    sp_state_set(SP_RECORDING);
    sp_bell_ring(&wake);
    sp_writer_wake();
}

uint64_t sp_control_collection(void)
{
    return begun;
}

void sp_control_note_work(void)
{
    if (!has_work) {
        has_work = true;
        sp_bell_ring(&wake);
    }
}

static bool attach_is_over(void)
{
    return ready == begun;
}

static bool attach_is_over_or_possible(void)
{
    return attach_is_over() || captures == 0;
}

static bool attach_is_over_or_barred(void)
{
    return attach_is_over() || (captures > 0 && !switching);
}

void sp_control_await_attach(bool thread_is_capturing)
{
    static _Atomic uint64_t waited_for_capture, waited_in_vain;
    uint64_t number = begun;
    if (ready == number || !has_work || !recorder())
        return;
    /* The capture may be waiting for this very thread, so that wait is short, and made once. */
    if (captures > 0 && !thread_is_capturing && waited_for_capture != number &&
        !await(attach_is_over_or_possible, SHORT_WAIT))
        waited_for_capture = number;
    if (waited_in_vain != number && !await(attach_is_over_or_barred, SP_PATIENCE))
        waited_in_vain = number;
    if (attach_is_over())
        return;
    given_up_at = sp_now();
    given_up = number;
}

static bool is_not_switching(void)
{
    return !switching;
}

void sp_control_note_graph(void)
{
    if (!sp_cupti_host.launched_graph)
        sp_cupti_host.launched_graph = true;
    /* Another thread may have just read that flag, and be finalising. */
    if (sp_cupti_detach_is_pending())
        await(is_not_switching, SP_PATIENCE);
}

void sp_control_capture_opening(void)
{
    /* An attach that is due goes first, or captures made back to back would starve it. */
    if (captures == 0)
        sp_control_await_attach(false);
    captures++;
    await(is_not_switching, SP_PATIENCE);
}

void sp_control_capture_closed(void)
{
    if (--captures == 0 && begun != ended) {
        sp_bell_ring(&wake);
        sp_bell_ring(&changed);
    }
}

static bool claim_despite_captures(void)
{
    return claim_switch(true);
}

bool sp_control_claim_switch(void)
{
    if (!await(claim_despite_captures, SP_PATIENCE))
        return false;
    in_cupti_since = sp_now();
    return true;
}

void sp_control_release_switch(void)
{
    release_switch();
}

bool sp_control_capture_is_open(void)
{
    return captures > 0;
}

static bool has_let_go(void)
{
    return !switching && !tracing && !sp_cupti_detach_is_pending();
}

void sp_control_yield(void)
{
    sp_cupti_host.seen = true;
    host_calls++;
    sp_bell_ring(&wake);
    /* A gated tool calls CUPTI from inside our own switch, which it must not wait for. */
    if (recorder())
        await(has_let_go, SP_PATIENCE);
}

void sp_control_yield_over(void)
{
    host_calls--;
    sp_bell_ring(&wake);
}

uint64_t sp_control_idle_since(void)
{
    return begun == 0 ? 0 : idle_since;
}

bool sp_control_left_cupti_attached(void)
{
    return ever_traced && sp_config.detach != SP_DETACH_ALWAYS;
}

static bool is_over(void)
{
    return begun == ended && !switching && !sp_cupti_detach_is_pending();
}

void sp_control_limit_patience(uint64_t ns)
{
    patience = ns;
}

void sp_control_note_exit(void)
{
    exiting = true;
}

void sp_control_finish(void)
{
    finishing = true;
    sp_bell_ring(&wake);
    while (!await(is_over, OPEN_POLL)) {
        if (cupti_has_hung()) {
            report_gap(0, SP_NEVER, "a call into CUPTI never returned");
            sp_inbox_close(sp_now());
            return;
        }
    }
}
