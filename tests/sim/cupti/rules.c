/* What every public call goes through: the log, the rules of use, and injected faults. */
#include "cupti/tracer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOREVER UINT64_MAX

_Thread_local enum site current_site = SITE_ORDINARY;

static bool forked;

struct fault {
    char *function;
    uint64_t nth;   /* 0 for every call */
    uint64_t value; /* the error, or the delay in milliseconds */
    _Atomic uint64_t calls;
    struct fault *next;
};
static struct fault *failures, *delays;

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

/* Takes the next ":number" from `fields`, leaving `*number` alone if there is none. */
static bool take_number(char **fields, uint64_t *number)
{
    char *field = strsep(fields, ":");
    if (!field)
        return true;
    if (strcmp(field, "forever") == 0) {
        *number = FOREVER;
        return true;
    }
    char *end;
    *number = strtoull(field, &end, 10);
    return end != field && !*end;
}

static struct fault *parse_faults(const char *variable, const char *text, bool is_delay)
{
    struct fault *list = NULL;
    char *items = text ? sim_copy_text(text) : NULL; /* the faults keep pointers into it */
    for (char *fields; (fields = strsep(&items, ","));) {
        struct fault *fault = sim_alloc(sizeof *fault);
        fault->function = strsep(&fields, ":");
        fault->value = CUPTI_ERROR_UNKNOWN;
        fault->next = list;
        list = fault;
        uint64_t *first = is_delay ? &fault->value : &fault->nth;
        uint64_t *second = is_delay ? &fault->nth : &fault->value;
        if (strncmp(fault->function, "cupti", 5) != 0 || (is_delay && !fields) ||
            !take_number(&fields, first) || !take_number(&fields, second) || fields)
            sim_reject_control(variable, text,
                               is_delay ? "cuptiFunction:ms[:nth]" : "cuptiFunction[:nth[:code]]");
    }
    return list;
}

static void read_faults(void)
{
    failures = parse_faults("SIM_CUPTI_FAIL", sim_controls()->fail, false);
    delays = parse_faults("SIM_CUPTI_DELAY", sim_controls()->delay, true);
}

static bool strikes(struct fault *fault, const char *function)
{
    if (strcmp(fault->function, function) != 0)
        return false;
    uint64_t call = atomic_fetch_add(&fault->calls, 1) + 1;
    return fault->nth == 0 || fault->nth == call;
}

static CUptiResult inject_faults(const char *function)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_faults);
    for (struct fault *delay = delays; delay; delay = delay->next) {
        if (!strikes(delay, function))
            continue;
        while (delay->value == FOREVER)
            pause();
        sim_sleep_until(sim_now() + delay->value * SIM_NS_PER_MS);
    }
    CUptiResult result = CUPTI_SUCCESS;
    for (struct fault *failure = failures; failure; failure = failure->next)
        if (strikes(failure, function))
            result = (CUptiResult)failure->value;
    return result;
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
