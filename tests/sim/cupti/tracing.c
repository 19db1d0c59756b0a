/* What the driver tells an attached CUPTI: calls begin and end, and work is submitted. */
#include "cupti/tracer.h"

#include <string.h>

#define LAUNCHES_PER_DEVICE_BUFFER 64
#define FINALISE_POLL_NS (50 * SIM_NS_PER_US)

static bool gives_ids(void)
{
    return (atomic_load(&tracer.kinds) & API_KINDS) || tracer.settings.any_api_override;
}

static bool is_traced(const struct sim_call *call)
{
    bool runtime = call->domain == CUPTI_CB_DOMAIN_RUNTIME_API;
    if (tracer.settings.any_api_override && tracer.settings.api_overrides[runtime][call->cbid])
        return tracer.settings.api_overrides[runtime][call->cbid] > 0;
    return atomic_load(&tracer.kinds) & (runtime ? KIND_BIT(RUNTIME) : KIND_BIT(DRIVER));
}

static uint32_t id_of(const struct sim_call *call)
{
    return call && call->tool.session == atomic_load(&tracer.session) ? call->tool.correlation : 0;
}

static void correlate(struct sim_call *call)
{
    if (id_of(call->parent)) {
        call->tool.correlation = id_of(call->parent);
        call->tool.wants_record = sim_controls()->nested_driver && is_traced(call);
        return;
    }
    /* With a parent, this is the rest of a runtime call that began before tracing did. */
    call->tool.correlation = ++tracer.settings.last_correlation;
    call->tool.wants_record = is_traced(call) && !(call->parent && sim_controls()->half_call_lost);
}

/* NVIDIA's runtime asks for a kernel's name just before the launch's own record begins. */
static void record_name_call(void)
{
    struct sim_call call = {.domain = CUPTI_CB_DOMAIN_DRIVER_API,
                            .cbid = CUPTI_DRIVER_TRACE_CBID_cuKernelGetName};
    call.tool.start = clock_now();
    pthread_mutex_lock(&tracer.lock);
    if (is_traced(&call)) {
        call.tool.correlation = ++tracer.settings.last_correlation;
        record_call(&call, call.tool.start);
    }
    pthread_mutex_unlock(&tracer.lock);
}

static void entered(struct sim_call *call)
{
    if (current_site != SITE_ORDINARY)
        forbid("%s from %s", call->name, site_name());
    while (atomic_load(&tracer.finalising))
        sim_sleep_until(sim_now() + FINALISE_POLL_NS);
    if (is_cleaned_up())
        return;
    if (sim_controls()->name_calls && strstr(call->name, "cudaLaunchKernel"))
        record_name_call();

    pthread_mutex_lock(&tracer.lock);
    call->tool.session = atomic_load(&tracer.session);
    call->tool.subscription = subscription();
    if (gives_ids())
        correlate(call);
    if (call->tool.wants_record)
        record_external_ids(call->tool.correlation);
    pthread_mutex_unlock(&tracer.lock);

    if (call->tool.correlation || atomic_load(&tracer.kinds))
        call->tool.start = clock_now();
    if (call->tool.subscription)
        notify_subscriber(call, CUPTI_API_ENTER);
}

/* After the first session, a graph's nodes can carry an id that is not its launch's. */
static bool miscorrelates(const struct sim_work *work)
{
    return sim_controls()->known_bugs && work->graph && atomic_load(&tracer.session) > 1 &&
           version() < CUPTI_13_1_UPDATE_1;
}

/* NVIDIA's libraries may launch by no public call. Such a kernel has an id, but no API record. */
static void record_internal_launch(const struct sim_work *work)
{
    static int64_t kernels;
    int64_t every = sim_controls()->internal;
    if (every && work->kind == SIM_WORK_KERNEL && gives_ids() && ++kernels % every == 0)
        record_work(work, ++tracer.settings.last_correlation, 0);
}

static void submitted(struct sim_call *call, const struct sim_work *work)
{
    if (!atomic_load(&tracer.kinds) || is_cleaned_up())
        return;
    pthread_mutex_lock(&tracer.lock);
    if (!id_of(call) && gives_ids()) { /* the driver call itself began before tracing did */
        call->tool.session = atomic_load(&tracer.session);
        call->tool.correlation = ++tracer.settings.last_correlation;
        call->tool.wants_record = false;
    }
    if (atomic_load(&tracer.kinds)) {
        record_work(work, id_of(call) - (id_of(call) && miscorrelates(work)), id_of(call->parent));
        record_internal_launch(work);
    }
    pthread_mutex_unlock(&tracer.lock);
}

static void allocated(struct sim_call *call, const struct sim_allocation *allocation)
{
    if (!(atomic_load(&tracer.kinds) & KIND_BIT(MEMORY2)) || is_cleaned_up())
        return;
    uint64_t time = clock_now();
    pthread_mutex_lock(&tracer.lock);
    if (atomic_load(&tracer.kinds) & KIND_BIT(MEMORY2))
        record_allocation(allocation, id_of(call), time);
    pthread_mutex_unlock(&tracer.lock);
}

static void finish_records(const struct sim_call *call)
{
    uint64_t end = clock_now();
    pthread_mutex_lock(&tracer.lock);
    if (call->tool.session == atomic_load(&tracer.session)) {
        if (call->tool.wants_record && is_traced(call))
            record_call(call, end);
        if (call->sync.type && (atomic_load(&tracer.kinds) & KIND_BIT(SYNCHRONIZATION)))
            record_sync(call, end);
    }
    pthread_mutex_unlock(&tracer.lock);
}

static void leaving(struct sim_call *call)
{
    static atomic_uint traced_launches;
    if (is_cleaned_up())
        return;
    /* Device buffers grow on the application's thread, inside its launch. */
    if (call->submitted_work && atomic_load(&tracer.kinds) &&
        atomic_fetch_add(&traced_launches, 1) % LAUNCHES_PER_DEVICE_BUFFER == 0)
        own_calls_maintain();
    if (call->tool.start)
        finish_records(call);
    if (call->tool.subscription)
        notify_subscriber(call, CUPTI_API_EXIT);
    if (records_fatal_error_due())
        fail_fatally();
}

static bool serialises_kernels(void)
{
    return atomic_load(&tracer.kinds) & KIND_BIT(KERNEL);
}

const struct sim_tool tool = {entered, leaving, submitted, allocated, serialises_kernels};
