#include "collect/cupti_detach.h"

#include "base/log.h"
#include "base/thread.h"
#include "collect/cupti_host.h"
#include "trace/ledger.h"

#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <errno.h>

#define CUPTI_12_6 24

static const struct {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
} syncs[] = {
    {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020},
    {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_v3020},
    {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_ptsz_v7000},
    {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaEventSynchronize_v3020},
    {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy_v3020},
    {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize},
    {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize_v2},
    {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize},
    {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize_ptsz},
    {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuEventSynchronize},
    {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoH_v2},
};

static _Atomic CUpti_SubscriberHandle subscription;
static struct sp_detach_guard detach_guard;
/* Runtime syncs open on this thread. CUPTI still has to report their exits, so it must outlive
 * them. */
static SP_TLS bool in_runtime_sync;

static const char *obstacle(void)
{
    if (sp_cupti_host.seen)
        return "the program uses it too";
    if (sp_cupti_host.launched_graph && sp_cupti.version < CUPTI_12_6)
        return "the program launches graphs, and detaching then can crash a CUPTI older than 12.6";
    return NULL;
}

static void finalise(void)
{
    int saved_errno = errno;
    bool was_inside = sp_thread_inside;
    sp_thread_inside = true;
    sp_cupti_unsubscribe(subscription);
    const char *failure = obstacle(); /* again: the first graph may have come since */
    /* After a success, any CUPTI call would start it again. */
    if (!failure)
        failure = sp_cupti_failure("cuptiFinalize", sp_cupti.Finalize());
    if (failure)
        sp_log(SP_LOG_INFO, "CUPTI stays attached: %s", failure);
    else
        sp_ledger_line("detach", &(struct sp_text){0});
    subscription = NULL;
    sp_thread_inside = was_inside;
    errno = saved_errno;
}

static void CUPTIAPI on_sync(void *context, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void *data)
{
    (void)context, (void)id;
    bool is_exit = ((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_EXIT;
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API)
        in_runtime_sync = !is_exit;
    if (!is_exit || in_runtime_sync || sp_thread_is_ours || !detach_guard.claim())
        return;
    if (subscription)
        finalise();
    detach_guard.release();
}

const char *sp_cupti_detach_at_next_sync(const struct sp_detach_guard *guard)
{
    const char *failure = obstacle();
    if (failure)
        return failure;
    detach_guard = *guard;
    CUpti_SubscriberHandle handle = NULL;
    failure = SP_CUPTI_TRY(Subscribe, &handle, on_sync, NULL);
    if (failure)
        return failure;
    subscription = handle;
    /* An older CUPTI refuses the calls that it does not know. */
    bool any = false;
    for (size_t i = 0; i < SP_COUNT(syncs); i++)
        any |= sp_cupti.EnableCallback(1, handle, syncs[i].domain, syncs[i].id) == CUPTI_SUCCESS;
    if (any)
        return NULL;
    sp_cupti_detach_cancel();
    return "cuptiEnableCallback failed";
}

void sp_cupti_detach_cancel(void)
{
    CUpti_SubscriberHandle handle = atomic_exchange(&subscription, NULL);
    if (handle)
        sp_cupti_unsubscribe(handle);
}

bool sp_cupti_detach_is_pending(void)
{
    return subscription != NULL;
}
