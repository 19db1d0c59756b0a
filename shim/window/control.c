#include "window/control.h"

#include "collect/cupti_detach.h"
#include "collect/cupti_host.h"
#include "trace/file.h"
#include "trace/inbox.h"
#include "window/control_thread.h"
#include "window/interlock.h"
#include "window/state.h"
#include "window/writer.h"

void sp_control_begin(void)
{
    static atomic_bool has_thread;
    sp_interlock.idle_since = SP_NEVER;
    sp_interlock.begun++;
    if (!has_thread) {
        int error = sp_writer_start();
        if (!error)
            error = sp_thread_start("stepprof-cupti", sp_control_thread_main);
        has_thread = !error;
        if (error) {
            sp_log(SP_LOG_INFO, "nothing can be captured: a thread would not start: %s",
                   sp_error_text(error));
            sp_interlock.ready = sp_interlock.ended = sp_interlock.begun;
            return;
        }
    }
    sp_state_set(SP_RECORDING);
    sp_bell_ring(&sp_interlock.wake);
    sp_writer_wake();
}

uint64_t sp_control_collection(void)
{
    return sp_interlock.begun;
}

void sp_control_note_work(void)
{
    if (!sp_interlock.has_work) {
        sp_interlock.has_work = true;
        sp_bell_ring(&sp_interlock.wake);
    }
}

bool sp_control_is_ready(void)
{
    return sp_interlock.ready == sp_interlock.begun;
}

static bool attach_is_over_or_possible(void)
{
    return sp_control_is_ready() || sp_interlock.captures == 0;
}

static bool attach_is_over_or_barred(void)
{
    return sp_control_is_ready() || (sp_interlock.captures > 0 && !sp_interlock.switching);
}

void sp_control_await_attach(bool thread_is_capturing)
{
    static _Atomic uint64_t waited_for_capture, waited_in_vain;
    uint64_t number = sp_interlock.begun;
    if (sp_interlock.ready == number || !sp_interlock.has_work || !sp_control_recorder())
        return;
    /* The capture may be waiting for this very thread, so that wait is short, and made once. */
    if (sp_interlock.captures > 0 && !thread_is_capturing && waited_for_capture != number &&
        !sp_interlock_await(attach_is_over_or_possible, SP_SHORT_WAIT))
        waited_for_capture = number;
    if (waited_in_vain != number && !sp_interlock_await(attach_is_over_or_barred, SP_PATIENCE))
        waited_in_vain = number;
    if (sp_control_is_ready())
        return;
    sp_interlock.given_up_at = sp_now();
    sp_interlock.given_up = number;
}

static bool is_not_switching(void)
{
    return !sp_interlock.switching;
}

void sp_control_note_graph(void)
{
    if (!sp_cupti_host.launched_graph)
        sp_cupti_host.launched_graph = true;
    /* Another thread may have just read that flag, and be finalising. */
    if (sp_cupti_detach_is_pending())
        sp_interlock_await(is_not_switching, SP_PATIENCE);
}

void sp_control_capture_opening(void)
{
    /* An attach that is due goes first, or captures made back to back would starve it. */
    if (sp_interlock.captures == 0)
        sp_control_await_attach(false);
    sp_interlock.captures++;
    sp_interlock_await(is_not_switching, SP_PATIENCE);
}

void sp_control_capture_closed(void)
{
    if (--sp_interlock.captures == 0 && sp_interlock.begun != sp_interlock.ended) {
        sp_bell_ring(&sp_interlock.wake);
        sp_bell_ring(&sp_interlock.changed);
    }
}

static bool claim_despite_captures(void)
{
    return sp_interlock_claim(true);
}

bool sp_control_claim_switch(void)
{
    if (!sp_interlock_await(claim_despite_captures, SP_PATIENCE))
        return false;
    sp_interlock.in_cupti_since = sp_now();
    return true;
}

void sp_control_release_switch(void)
{
    sp_interlock_release();
}

bool sp_control_capture_is_open(void)
{
    return sp_interlock.captures > 0;
}

static bool has_let_go(void)
{
    return !sp_interlock.switching && !sp_interlock.tracing && !sp_cupti_detach_is_pending();
}

void sp_control_yield(void)
{
    sp_cupti_host.seen = true;
    sp_interlock.host_calls++;
    sp_bell_ring(&sp_interlock.wake);
    /* A gated tool calls CUPTI from inside our own switch, which it must not wait for. */
    if (sp_control_recorder())
        sp_interlock_await(has_let_go, SP_PATIENCE);
}

void sp_control_yield_over(void)
{
    sp_interlock.host_calls--;
    sp_bell_ring(&sp_interlock.wake);
}

uint64_t sp_control_idle_since(void)
{
    return sp_interlock.begun == 0 ? 0 : sp_interlock.idle_since;
}

bool sp_control_left_cupti_attached(void)
{
    return sp_interlock.ever_traced && sp_config.detach != SP_DETACH_ALWAYS;
}

static bool is_over(void)
{
    return sp_interlock.begun == sp_interlock.ended && !sp_interlock.switching &&
           !sp_cupti_detach_is_pending();
}

void sp_control_limit_patience(uint64_t ns)
{
    sp_interlock.patience = ns;
}

void sp_control_note_exit(void)
{
    sp_interlock.exiting = true;
}

void sp_control_finish(void)
{
    sp_interlock.finishing = true;
    sp_bell_ring(&sp_interlock.wake);
    while (!sp_interlock_await(is_over, SP_OPEN_POLL)) {
        if (sp_interlock_has_hung()) {
            sp_control_report_gap(0, SP_NEVER, "a call into CUPTI never returned");
            sp_inbox_close(sp_now());
            return;
        }
    }
}
