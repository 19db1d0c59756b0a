/* What every public call goes through: the log, the rules of use, and injected faults. */
#include "common/faults.h"
#include "cupti/tracer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

_Thread_local enum site current_site = SITE_ORDINARY;

static bool forked;

static struct sim_faults faults;

void forbid(const char *format, ...)
{
    char message[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "sim-cupti: %s\n", message);
    abort();
}

const char *site_name(void)
{
    switch (current_site) {
    case SITE_API_ENTER:
        return "an API enter callback";
    case SITE_API_EXIT:
        return "an API exit callback";
    case SITE_STATE:
        return "a state callback";
    case SITE_BUFFER_COMPLETE:
        return "a buffer completion callback";
    case SITE_BUFFER_REQUEST:
        return "a buffer request callback";
    default:
        return "ordinary code";
    }
}

const char *kind_name(CUpti_ActivityKind kind)
{
    static const char *const names[] = {
#include "activity_kinds.inc"
    };
    return (size_t)kind < SIM_COUNT(names) && names[kind] ? names[kind] : "?";
}

static void note_fork(void)
{
    forked = true;
}

static void register_fork_handler(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

void watch_for_forks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_fork_handler);
}

bool is_forked_child(void)
{
    return forked;
}

static void read_faults(void)
{
    faults = sim_faults_parse("cupti", sim_controls()->fail, sim_controls()->delay);
}

static CUptiResult inject_faults(const char *function)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_faults);
    return (CUptiResult)sim_faults_inject(&faults, function);
}

static void require_original_process(const char *function)
{
    if (forked)
        forbid("%s in a forked child", function);
}

CUptiResult admit_quietly(const char *function)
{
    require_original_process(function);
    return inject_faults(function);
}

static void announce(const char *function, const char *detail, unsigned sites)
{
    sim_log("cupti", function, detail);
    require_original_process(function);
    if (!(current_site & sites))
        forbid("%s from %s", function, site_name());
}

static CUptiResult proceed(const char *function)
{
    TRY(inject_faults(function));
    if (!is_cleaned_up())
        return CUPTI_SUCCESS;
    dprintf(STDERR_FILENO, "sim-cupti: %s after CUPTI's exit handler; its records are gone\n",
            function);
    return CUPTI_ERROR_NOT_INITIALIZED;
}

CUptiResult admit(const char *function, const char *detail, unsigned sites)
{
    announce(function, detail, sites);
    return proceed(function);
}

CUptiResult admit_attached(const char *function, const char *detail, unsigned sites)
{
    TRY(admit(function, detail, sites));
    return attach(function);
}

void require_safe_moment(const char *function)
{
    struct sim_status status = tracer.driver->status();
    if (status.open_captures)
        forbid("%s during an open stream capture", function);
    if (status.caller_in_host_function)
        forbid("%s from a stream's host function", function);
    if (status.caller_initialises_runtime)
        forbid("%s while the runtime initialises", function);
}

CUptiResult admit_change(const char *function, const char *detail)
{
    /* The moment must be safe from the call's start to its end, however long it is delayed. */
    announce(function, detail, OUTSIDE_CALLBACKS_OR_IN_API);
    if (atomic_load(&tracer.session))
        require_safe_moment(function);
    TRY(proceed(function));
    TRY(attach(function));
    require_safe_moment(function);
    return CUPTI_SUCCESS;
}
