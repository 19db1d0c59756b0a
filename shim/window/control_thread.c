#include "window/control_thread.h"

#include "collect/cupti_detach.h"
#include "collect/sampler.h"
#include "trace/inbox.h"
#include "window/interlock.h"
#include "window/lifecycle.h"
#include "window/state.h"
#include "window/stepper.h"
#include "window/writer.h"

#define CLOSING_POLL (10 * SP_MS)
/* A margin for records that CUPTI hands over later than it promises. */
#define DELIVERY_MARGIN (500 * SP_MS)
/* If CUPTI has held nothing unfinished for this long, what lacks a record will never get one. */
#define QUIET (2 * SP_SECOND)

const struct sp_recorder *sp_control_recorder(void)
{
    return sp_tool(&sp_config)->recorder;
}

void sp_control_report_gap(uint64_t from, uint64_t until, const char *reason)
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

/* Not before there is work: until then the process may yet be left out, or never use CUDA. */
static void start_sampling(void)
{
    if (sp_interlock.has_work && sp_collects(&sp_config, SP_COLLECT_GPU))
        sp_sampler_switch(true);
}

static bool claim_attach(void)
{
    if (!sp_interlock.has_work || !sp_interlock_claim(false))
        return false;
    if (sp_interlock.host_calls == 0)
        return true;
    sp_interlock_release();
    return false;
}

static void attach(uint64_t number)
{
    const char *late = "CUPTI took too long to attach";
    for (;;) {
        uint32_t ticket = sp_bell_ticket(&sp_interlock.wake);
        if (sp_interlock.captures > 0)
            late = "CUPTI could not attach during a stream capture";
        uint64_t needed = sp_stepper_needed_until();
        if (needed != 0 && claim_attach())
            break;
        if (needed != SP_NEVER) {
            sp_control_report_gap(
                0, SP_NEVER, sp_interlock.has_work ? late : "the program gave the GPU no work");
            return;
        }
        sp_bell_wait(&sp_interlock.wake, ticket, sp_now() + SP_OPEN_POLL);
    }
    start_sampling(); /* NVML gets ready while CUPTI does */
    sp_interlock.in_cupti_since = sp_now();
    sp_cupti_detach_cancel();
    const char *failure = sp_control_recorder()->start(&sp_config);
    /* Again, now that CUPTI has registered its own clean-up: ours must run first. */
    if (!failure && !sp_interlock.ever_traced && atexit(sp_lifecycle_exit) != 0) {
        sp_control_recorder()->stop();
        failure = "there is no memory for an exit handler";
    }
    sp_interlock.tracing = !failure;
    sp_interlock.ever_traced = sp_interlock.ever_traced || !failure;
    if (failure)
        go_host_only(0, failure);
    else if (sp_interlock.given_up == number)
        sp_control_report_gap(0, sp_interlock.given_up_at, late);
    else
        sp_inbox_notify(&(struct sp_notice){.kind = SP_NOTICE_ATTACHED, .ns = sp_now()});
    sp_interlock.ready =
        number; /* before a waiting capture can begin, and seem to bar the attach */
    sp_interlock_release();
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
    sp_interlock.in_cupti_since = now;
    const char *failure = sp_control_recorder()->poll();
    sp_interlock.in_cupti_since = 0;
    if (failure && !watch->poll_failed)
        sp_log(SP_LOG_DEBUG, "%s", failure);
    watch->poll_failed = failure != NULL;
    if (failure)
        return;

    if (watch->probe.at && now > watch->probe.at + DELIVERY_MARGIN &&
        sp_control_recorder()->buffers_returned(watch->probe.buffers)) {
        bool quiet = watch->probe.at > watch->progressed_at + QUIET - DELIVERY_MARGIN;
        announce_delivery(watch, quiet ? watch->probe.at : watch->probe.finished);
        watch->probe.at = 0;
    }
    if (!watch->probe.at) {
        watch->probe.at = now;
        watch->probe.finished = watch->finished;
        watch->probe.buffers = sp_control_recorder()->buffers_issued();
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

    bool hurry = needed != SP_NEVER || sp_interlock.host_calls > 0;
    if (!sp_interlock.tracing)
        announce_delivery(watch, sp_now());
    /* A capture that is open at exit may never end. */
    else if ((sp_interlock.captures == 0 || sp_interlock.exiting) && finished <= needed &&
             (hurry || sp_now() >= watch->polled_at + SP_OPEN_POLL))
        poll_cupti(watch);
}

/* With the switch claimed. */
static void stop_tracing(void)
{
    sp_interlock.in_cupti_since = sp_now();
    if (sp_interlock.captures > 0 && sp_interlock.host_calls == 0 && sp_interlock.exiting)
        sp_control_recorder()->salvage();
    else
        sp_control_recorder()->stop();
    sp_interlock.tracing = false;
    sp_interlock_release();
    sp_log(SP_LOG_DEBUG, "CUPTI is off");
}

static void consider_yielding(struct watch *watch, uint64_t needed)
{
    if (!sp_interlock.tracing || sp_interlock.host_calls == 0)
        return;
    if (watch->yield_asked_at == 0)
        watch->yield_asked_at = sp_now();
    bool work_is_in = watch->finished > SP_MIN(needed, watch->yield_asked_at);
    if ((!work_is_in && sp_now() < watch->yield_asked_at + SP_SHORT_WAIT) ||
        !sp_interlock_claim(true))
        return;
    if (needed == SP_NEVER)
        go_host_only(sp_now(), "the program's own profiler has taken CUPTI");
    stop_tracing();
}

static bool try_to_end(const struct watch *watch, uint64_t needed)
{
    if (needed == SP_NEVER)
        return false;
    bool timed_out = sp_now() > SP_MAX(needed, watch->progressed_at) + sp_interlock.patience;
    bool records_are_in =
        watch->finished > needed || (sp_interlock.tracing && watch->delivered > needed);
    if (sp_interlock.tracing &&
        !((records_are_in || timed_out) && sp_interlock_claim(sp_interlock.exiting)))
        return false;
    uint64_t closed_at = sp_stepper_end_collection(needed);
    if (sp_interlock.tracing && closed_at)
        stop_tracing();
    else if (sp_interlock.tracing)
        sp_interlock_release();
    if (closed_at)
        sp_inbox_close(closed_at);
    return closed_at != 0;
}

static void run_collection(uint64_t number)
{
    if (sp_control_recorder())
        attach(number);
    sp_interlock.ready = number;
    sp_bell_ring(&sp_interlock.changed);

    struct watch watch = {.progressed_at = sp_now(), .polled_at = sp_now()};
    for (;;) {
        uint32_t ticket = sp_bell_ticket(&sp_interlock.wake);
        uint64_t needed = sp_stepper_needed_until();
        /* Whoever ends the process may kill it next, so no tick of the writer is waited for. */
        if (sp_interlock.finishing)
            sp_writer_catch_up(CLOSING_POLL);
        start_sampling();
        observe(&watch, needed);
        consider_yielding(&watch, needed);
        if (try_to_end(&watch, needed))
            break;
        sp_bell_wait(&sp_interlock.wake, ticket, sp_now() + CLOSING_POLL);
    }
    sp_sampler_switch(false);
    sp_writer_wake();
}

static bool claim_detach(void)
{
    if (!sp_interlock_claim(false))
        return false;
    if (sp_interlock.host_calls == 0 && !sp_interlock.finishing &&
        sp_interlock.begun == sp_interlock.ended)
        return true;
    sp_interlock_release();
    return false;
}

static void release_detach(void)
{
    sp_interlock_release();
    sp_bell_ring(&sp_interlock.wake);
}

/* Returns once CUPTI is finalised, or something has come up that rules it out. */
static void detach(void)
{
    static const struct sp_detach_guard guard = {claim_detach, release_detach};
    bool asked = false;
    while (!asked || sp_cupti_detach_is_pending()) {
        uint32_t ticket = sp_bell_ticket(&sp_interlock.wake);
        bool unwanted = sp_interlock.host_calls > 0 || sp_interlock.finishing ||
                        sp_interlock.begun != sp_interlock.ended;
        if ((unwanted || !asked) && sp_interlock_claim(unwanted)) {
            sp_interlock.in_cupti_since = sp_now();
            const char *failure = unwanted ? NULL : sp_cupti_detach_at_next_sync(&guard);
            if (unwanted)
                sp_cupti_detach_cancel();
            if (failure)
                sp_log(SP_LOG_INFO, "CUPTI stays attached: %s", failure);
            sp_interlock_release();
            asked = true;
        } else {
            sp_bell_wait(&sp_interlock.wake, ticket, sp_now() + SP_OPEN_POLL);
        }
    }
}

void sp_control_thread_main(void)
{
    for (;;) {
        uint32_t ticket = sp_bell_ticket(&sp_interlock.wake);
        if (sp_interlock.ended == sp_interlock.begun) {
            if (sp_interlock.finishing)
                return;
            sp_bell_wait(&sp_interlock.wake, ticket, SP_NEVER);
            continue;
        }
        run_collection(sp_interlock.ended + 1);
        sp_interlock.ended++;
        /* DETACH=auto means never: finalising has not been tried in a job with several GPUs. */
        if (sp_config.detach == SP_DETACH_ALWAYS && sp_interlock.ever_traced &&
            sp_stepper_ranges_done())
            detach();
        sp_interlock.idle_since = sp_now();
        sp_bell_ring(&sp_interlock.changed);
    }
}
