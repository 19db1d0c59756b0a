/* Loading, attaching to the driver, finalising and process exit. */
#include "cupti/tracer.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tracer tracer = {.lock = PTHREAD_MUTEX_INITIALIZER};

static pthread_mutex_t lifecycle_lock = PTHREAD_MUTEX_INITIALIZER;
static bool exit_handler_registered;
static atomic_bool cleaned_up;

static void reset_settings(void)
{
    memset(&tracer.settings, 0, sizeof tracer.settings);
    size_t *attributes = tracer.settings.attributes;
    attributes[CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE] = 3200000;
    attributes[CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT] = 250;
    attributes[CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_PRE_ALLOCATE_VALUE] = 3;
    attributes[CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER] = version() >= CUPTI_13_0;
    clock_reset();
}

__attribute__((constructor)) static void on_load(void)
{
    sim_log("cupti", "load", "-");
    reset_settings();
}

/* Exit handlers run in reverse, so only those registered after the first attach can use CUPTI. */
static void clean_up(void)
{
    atomic_store(&cleaned_up, true);
}

bool is_cleaned_up(void)
{
    return atomic_load(&cleaned_up);
}

__attribute__((destructor)) static void on_unload(void)
{
    if (is_forked_child())
        return;
    /* At exit the handler has run by now. Under dlclose it runs later. */
    if (exit_handler_registered && !is_cleaned_up())
        forbid("unloaded after use, or first used from a library's constructor");
    char kinds[2048] = "";
    size_t length = 0;
    for (int kind = 0; kind < CUPTI_ACTIVITY_KIND_COUNT; kind++)
        if (atomic_load(&tracer.kinds) >> kind & 1)
            length += (size_t)snprintf(kinds + length, sizeof kinds - length, "%s%s",
                                       length ? "," : "", kind_name((CUpti_ActivityKind)kind));
    sim_log("cupti", "exit", length ? kinds : "-");
}

static CUptiResult find_driver(void)
{
    if (tracer.driver)
        return CUPTI_SUCCESS;
    void *library = open_driver();
    if (library && sim_controls()->devices > 0) {
        __typeof__(simGetLink) *get_link = (__typeof__(simGetLink) *)dlsym(library, "simGetLink");
        if (!get_link)
            return CUPTI_ERROR_NOT_INITIALIZED;
        tracer.driver = get_link();
        return CUPTI_SUCCESS;
    }
    return version() >= CUPTI_13_0 ? CUPTI_ERROR_UNKNOWN : CUPTI_ERROR_NOT_INITIALIZED;
}

static CUptiResult attach_to_driver(const char *function)
{
    if (atomic_load(&tracer.session))
        return CUPTI_SUCCESS;
    TRY(find_driver());
    require_safe_moment(function);
    if (sim_controls()->attach_waits)
        tracer.driver->wait_for_all_contexts();
    unsigned session = tracer.driver->attach(&tool);
    if (!session)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    watch_for_forks();
    if (!exit_handler_registered)
        exit_handler_registered = atexit(clean_up) == 0;
    own_calls_at_attach();
    CUptiResult result = buffers_start_worker();
    if (result == CUPTI_SUCCESS)
        atomic_store(&tracer.session, session);
    else
        tracer.driver->detach();
    return result;
}

CUptiResult attach(const char *function)
{
    if (atomic_load(&tracer.session))
        return CUPTI_SUCCESS;
    int saved_errno = errno;
    pthread_mutex_lock(&lifecycle_lock);
    CUptiResult result = attach_to_driver(function);
    pthread_mutex_unlock(&lifecycle_lock);
    errno = saved_errno;
    return result;
}

static void tear_down(void)
{
    pthread_mutex_lock(&lifecycle_lock);
    if (atomic_load(&tracer.session)) {
        atomic_store(&tracer.finalising, true);
        tracer.driver->wait_for_all_contexts();
        pthread_mutex_lock(&tracer.lock);
        atomic_store(&tracer.kinds, 0);
        tracer.settings.any_api_override = false;
        pthread_mutex_unlock(&tracer.lock);
        buffers_stop();
        tracer.driver->detach();
    }
    pthread_mutex_lock(&tracer.lock);
    atomic_store(&tracer.session, 0);
    forget_subscriber();
    records_poison_names();
    reset_settings();
    pthread_mutex_unlock(&tracer.lock);
    atomic_store(&tracer.finalising, false);
    pthread_mutex_unlock(&lifecycle_lock);
}

void fail_fatally(void)
{
    sim_log("cupti", "fatal", "-");
    announce_fatal_error();
    tear_down();
}

static void require_finalisable(void)
{
    struct sim_status status = tracer.driver->status();
    require_safe_moment("cuptiFinalize");
    if (sim_controls()->foreign)
        forbid("cuptiFinalize while another tool owns CUPTI");
    if (status.graph_launched && version() < CUPTI_12_6)
        forbid("cuptiFinalize after a graph launch, before CUPTI 12.6");
    if (current_site == SITE_API_EXIT)
        return;
    if (status.caller_in_cuda)
        forbid("cuptiFinalize inside a CUDA call but outside its exit callback");
    if (status.threads_in_cuda)
        forbid("cuptiFinalize outside an API exit callback while other threads are in CUDA");
    if (status.gpu_busy)
        forbid("cuptiFinalize outside an API exit callback while the GPU is busy");
    if (buffers_outstanding())
        forbid("cuptiFinalize outside an API exit callback with unflushed records");
}

CUptiResult cuptiFinalize(void)
{
    TRY(admit(__func__, "-", SITE_ORDINARY | SITE_API_EXIT));
    if (atomic_load(&tracer.session))
        require_finalisable();
    tear_down();
    return CUPTI_SUCCESS;
}
