#include "window/lifecycle.h"

#include "base/fork.h"
#include "base/intern.h"
#include "base/loader.h"
#include "base/mishap.h"
#include "base/thread.h"
#include "collect/python_frames.h"
#include "collect/sampler.h"
#include "collect/tool.h"
#include "trace/file.h"
#include "trace/json.h"
#include "trace/ledger.h"
#include "trace/output.h"
#include "trace/secrets.h"
#include "window/admission.h"
#include "window/control.h"
#include "window/demands.h"
#include "window/gate.h"
#include "window/slow/vigil.h"
#include "window/state.h"
#include "window/stepper.h"
#include "window/vitals.h"
#include "window/writer.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#define LEDGER_TICK (50 * SP_MS)
/* Longer than the control thread's own patience, so that it can still write a partial window. */
#define EXIT_PATIENCE (SP_PATIENCE + 5 * SP_SECOND)
/* The same pair, for an exit from inside a hook, whose locks may never be released. */
#define HURRIED_PATIENCE SP_SECOND
#define HURRIED_EXIT_PATIENCE (3 * SP_SECOND)
#define LONGEST_EXIT (60 * SP_SECOND)
#define LONGEST_COMMAND 4096

static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sp_text command;
static _Atomic pid_t started_in; /* the process that has our threads */
static atomic_bool start_began;
static bool forked_while_running;
static _Atomic int init_result = -1;

static struct sp_bell wake, done;
static _Atomic uint64_t exit_ns;
static atomic_bool over, selected;
static const char *_Atomic refusal; /* why RANKS or WORKERS leaves this process out */

static void after_fork_in_child(void)
{
    sp_intern_after_fork();
    init_result = -1;
    if (!start_began)
        return;
    /* Our threads did not come along, and CUPTI and the files are the parent's. */
    forked_while_running = true;
    started_in = 0; /* in a new namespace, the child can have its parent's number */
    pthread_mutex_init(&start_lock, NULL);
    sp_log_set_deferral(NULL);
    if (sp_state() != 0)
        sp_state_word = SP_ON | SP_UNSTARTED;
}

static void configure_once(void)
{
    sp_settings_read(&sp_config, environ);
    if (sp_config.armed) {
        sp_log_set_level(sp_config.log);
        sp_ray_configure();
        bool in_rays_logs = sp_ray_output() && !sp_config.given[SP_SETTING_OUTPUT];
        sp_output_configure(in_rays_logs ? sp_ray_output() : sp_config.output, sp_config.run);
        const struct sp_recorder *recorder = sp_tool(&sp_config)->recorder;
        if (recorder)
            recorder->configure();
        if (!sp_fork_in_child(after_fork_in_child) || !sp_loader_exclude_forks())
            sp_mishap_note_no_memory();
    } else if (sp_config.complaints.length == 0 && !sp_mishap()) {
        sp_settings_free(&sp_config);
        sp_state_word = 0;
    }
}

void sp_lifecycle_configure(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, configure_once);
}

bool sp_lifecycle_is_armed_here(void)
{
    sp_lifecycle_configure();
    return sp_config.armed && !forked_while_running;
}

void sp_lifecycle_set_command(int count, char *const *arguments)
{
    sp_secrets_add_command(&command, count, arguments, LONGEST_COMMAND);
}

static void describe_process(void)
{
    struct sp_text members = {0};
    sp_json_string(&members, "command", sp_text_string(&command));
    if (sp_config.watch)
        sp_json_bool(&members, "takes_requests", true);
    sp_text_add(&members, ",\"settings\":{");
    const char *separator = "";
    for (enum sp_setting setting = 0; setting < SP_SETTING_COUNT; setting++) {
        if (!sp_config.given[setting])
            continue;
        sp_text_format(&members, "%s\"%s\":", separator, sp_setting_name(setting));
        sp_text_json(&members, sp_config.given[setting]);
        separator = ",";
    }
    sp_text_add(&members, "}");
    if (!members.failed)
        sp_ledger_describe(sp_text_string(&members));
    sp_text_free(&members);
}

static void flush_ledger(void)
{
    sp_mishap_report();
    int error = sp_ledger_flush();
    if (error)
        sp_log(SP_LOG_QUIET, "the ledger in %s cannot be written: %s", sp_output_folder(),
               sp_error_text(error));
}

/* A tool that is on already has to be stopped, which only the host's next call can do. */
static void await_gate(void)
{
    /* A start that is under way sets SP_GATING only as it returns. */
    if (sp_is_gating(&sp_config) && sp_control_claim_switch())
        sp_control_release_switch();
    while ((sp_state() & SP_GATING) && !exit_ns)
        sp_sleep(LEDGER_TICK);
}

static void keep_ledger(void)
{
    describe_process();
    for (;;) {
        uint32_t ticket = sp_bell_ticket(&wake);
        if (exit_ns || refusal || sp_stepper_is_spent())
            break;
        sp_stepper_update();
        sp_vigil_attend(false);
        sp_vitals_attend();
        if (sp_config.watch)
            sp_demands_poll();
        flush_ledger();
        sp_bell_wait(&wake, ticket, sp_now() + LEDGER_TICK);
    }
    /* No launch has come to settle it. */
    if (exit_ns && !selected)
        sp_lifecycle_screen(true);
    if (refusal) {
        sp_log(SP_LOG_DEBUG, "not profiled: %s", refusal);
        await_gate();
    }
    uint64_t exited_at = exit_ns;
    sp_stepper_finish(exited_at);
    sp_gate_finish();
    sp_identity();
    sp_vigil_attend(true);
    flush_ledger();
    sp_control_finish();
    sp_state_word = 0;
    sp_writer_finish();
    sp_sampler_finish();
    const char *why = exited_at ? "the program exited" : SP_END_SPENT;
    sp_stepper_sign_off(refusal ? refusal : why);
    flush_ledger();
    sp_mishap_report();
    sp_ledger_close();
}

static void stand_aside(int error)
{
    sp_log_set_level(SP_LOG_QUIET);
    sp_log(SP_LOG_QUIET,
           "cannot write to %s: %s. Set PROFILE_STEP_OUTPUT to a writable folder. The program runs "
           "on, unprofiled.",
           sp_output_folder(), sp_error_text(error));
    sp_ledger_abandon();
    sp_stepper_abandon();
    await_gate();
    sp_control_finish();
    sp_state_word = 0;
    sp_writer_finish();
    sp_sampler_finish();
}

static void ledger_main(void)
{
    int error = sp_output_prepare();
    if (error)
        stand_aside(error);
    else
        keep_ledger();
    over = true;
    sp_bell_ring(&done);
}

static void complain(void)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (sp_config.complaints.length > 0 && !atomic_flag_test_and_set(&said)) {
        sp_config.complaints.data[sp_config.complaints.length - 1] = '\0';
        sp_log(sp_config.armed ? SP_LOG_INFO : SP_LOG_QUIET, "%s", sp_config.complaints.data);
    }
}

static void refuse_to_start(const char *why)
{
    sp_log(SP_LOG_QUIET, "cannot start: %s. The program runs on, unprofiled.", why);
}

/* The state that counting begins in, or 0 if it cannot. */
static unsigned start_counting(void)
{
    const struct sp_marker_list *markers = &sp_config.markers;
    bool every_launch = sp_markers_back_date(markers) || sp_has_marker(markers, SP_MARKER_LAUNCH);
    bool uses_sites =
        sp_has_marker(markers, SP_MARKER_AUTO) || sp_has_marker(markers, SP_MARKER_OPTIMIZER);
    /* Registered after the CUDA runtime's own handler, so it runs while CUDA still works. */
    bool can_finish = atexit(sp_lifecycle_exit) == 0 && at_quick_exit(sp_lifecycle_exit) == 0;
    bool is_ready =
        can_finish && sp_journal_start(every_launch) && sp_stepper_start() && sp_vigil_start();
    int error = is_ready ? 0 : ENOMEM;
    if (!error) {
        sp_log_set_deferral(sp_ledger_note);
        error = sp_thread_start("stepprof-ledger", ledger_main);
    }
    if (error) {
        sp_log_set_deferral(NULL);
        refuse_to_start(sp_error_text(error));
        return 0;
    }
    started_in = getpid();
    selected = !sp_config.ranks && !sp_config.workers;
    if (selected)
        sp_gate_introduce();
    return SP_ON | SP_FIRST_LAUNCH | SP_NOTE_NEXT | (every_launch ? SP_JOURNAL_ALL : 0) |
           (sp_has_marker(markers, SP_MARKER_KERNEL) ? SP_MATCH_KERNELS : 0) |
           (sp_keeps_evidence(&sp_config) ? SP_TAPING : 0) |
           (uses_sites && sp_python_is_readable() ? SP_SITES_WANTED : 0);
}

bool sp_lifecycle_start(void)
{
    if (!(sp_state_word & SP_UNSTARTED))
        return sp_state() != 0;
    sp_lifecycle_configure();
    start_began = true;
    pthread_mutex_lock(&start_lock);
    if (sp_state_word & SP_UNSTARTED) {
        if (forked_while_running)
            sp_log(SP_LOG_INFO, "process %d was forked from a profiled one, and is not profiled",
                   (int)getpid());
        /* The settings, or the folder's name, may have been only partly kept. */
        else if (sp_mishap())
            refuse_to_start(sp_mishap());
        bool can_start = sp_config.armed && !forked_while_running && !sp_mishap();
        unsigned state = can_start ? start_counting() : 0;
        complain();
        if (state == 0)
            sp_state_word = 0;
        sp_state_set(state);
        sp_state_clear(SP_UNSTARTED);
    }
    pthread_mutex_unlock(&start_lock);
    return sp_state() != 0;
}

void sp_lifecycle_screen(bool is_launching)
{
    static atomic_flag introduced = ATOMIC_FLAG_INIT;
    const char *why = refusal ? refusal : sp_admission_by_worker();
    if (is_launching && !why)
        why = sp_admission_by_rank();
    if (why) {
        /* First, or the ledger thread would report on ranges that were never ours. */
        sp_stepper_abandon();
        refusal = why;
        sp_bell_ring(&wake);
    } else if (is_launching) {
        if (!atomic_exchange(&selected, true))
            sp_gate_introduce();
        if (sp_output_is_split() && !atomic_flag_test_and_set(&introduced))
            sp_log(SP_LOG_INFO,
                   "this job's launcher gives its nodes no common id, so each names its own run "
                   "folder. Set PROFILE_STEP_RUN to join them");
    }
}

bool sp_lifecycle_is_selected(void)
{
    return selected;
}

void sp_lifecycle_wake(void)
{
    sp_bell_ring(&wake);
}

void sp_lifecycle_cuda_initialised(int result)
{
    sp_lifecycle_configure();
    init_result = result;
    if (!sp_config.armed || result != 0)
        complain();
    else
        sp_gate_prepare();
}

/* A signal handler has interrupted this thread's CUDA call, which will never return. */
static void abandon_call(void)
{
    sp_control_limit_patience(HURRIED_PATIENCE);
    if (sp_own_ring)
        sp_ring_leave(sp_own_ring);
}

void sp_lifecycle_exit(void)
{
    if (started_in != getpid() || over || sp_thread_is_ours)
        return;
    int saved_errno = errno;
    uint64_t patience = sp_thread_inside ? HURRIED_EXIT_PATIENCE : EXIT_PATIENCE;
    if (sp_thread_inside)
        abandon_call();
    sp_control_note_exit();
    uint64_t first_caller = 0;
    atomic_compare_exchange_strong(&exit_ns, &first_caller, sp_now());
    sp_bell_ring(&wake);

    uint64_t progress = sp_writer_progress();
    uint64_t progressed_at = exit_ns;
    for (uint32_t ticket = sp_bell_ticket(&done); !over; ticket = sp_bell_ticket(&done)) {
        uint64_t now = sp_now();
        if (sp_writer_progress() != progress) {
            progress = sp_writer_progress();
            progressed_at = now;
        }
        if (now > progressed_at + patience || now > exit_ns + LONGEST_EXIT) {
            static const char late[] =
                "stepprof: gave up waiting for the disk or the GPU at "
                "exit; `stepprof recover` makes a trace of what was written\n";
            if (!atomic_exchange(&over, true) && sp_config.log != SP_LOG_QUIET)
                sp_log_write_raw(late, sizeof late - 1);
            break;
        }
        sp_bell_wait(&done, ticket, now + LEDGER_TICK);
    }
    errno = saved_errno;
}

void sp_lifecycle_unload(void)
{
    sp_lifecycle_exit();
    if (!sp_config.armed || start_began || init_result < 0)
        return;
    complain();
    if (init_result == 0)
        sp_log(SP_LOG_INFO, "process %d initialised CUDA but gave it no work: nothing to profile",
               (int)getpid());
    else
        sp_log(SP_LOG_INFO, "nothing to profile: cuInit failed with error %d", init_result);
}
