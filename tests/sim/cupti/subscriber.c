/* The callback API and its single subscriber. */
#include "cupti/tracer.h"

#include <stdio.h>
#include <string.h>

/* Guarded by tracer.lock. */
static struct CUpti_Subscriber_st {
    unsigned subscription;
    CUpti_CallbackFunc callback;
    void *argument;
    char name[64];
    bool enabled[CUPTI_CB_DOMAIN_SIZE][MAX_CBID];
} the_subscriber;

#define ANY_SITE_BUT_BUFFERS (OUTSIDE_CALLBACKS_OR_IN_API | SITE_STATE)

unsigned subscription(void)
{
    return the_subscriber.subscription;
}

const char *subscriber_name(void)
{
    return sim_controls()->foreign ? "Nsight Systems" : the_subscriber.name;
}

void forget_subscriber(void)
{
    memset(&the_subscriber, 0, sizeof the_subscriber);
}

CUptiResult subscribe(const char *function, CUpti_SubscriberHandle *handle,
                      CUpti_CallbackFunc callback, void *argument, const char *name)
{
    static unsigned subscription_count;
    TRY(admit_attached(function, "-", OUTSIDE_CALLBACKS_OR_IN_API));
    if (!handle)
        return CUPTI_ERROR_INVALID_PARAMETER;
    pthread_mutex_lock(&tracer.lock);
    bool taken = the_subscriber.subscription || sim_controls()->foreign;
    if (!taken) {
        the_subscriber.subscription = ++subscription_count;
        the_subscriber.callback = callback;
        the_subscriber.argument = argument;
        (void)snprintf(the_subscriber.name, sizeof the_subscriber.name, "%s",
                       name ? name : "CUPTI");
        *handle = &the_subscriber;
    }
    pthread_mutex_unlock(&tracer.lock);
    return taken ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata)
{
    return subscribe(__func__, subscriber, callback, userdata, NULL);
}

/* On success the caller holds tracer.lock. */
static CUptiResult lock_subscriber(const char *function, CUpti_SubscriberHandle handle)
{
    TRY(admit_attached(function, "-", ANY_SITE_BUT_BUFFERS));
    pthread_mutex_lock(&tracer.lock);
    if (handle == &the_subscriber && the_subscriber.subscription)
        return CUPTI_SUCCESS;
    pthread_mutex_unlock(&tracer.lock);
    return CUPTI_ERROR_INVALID_PARAMETER;
}

static CUptiResult unlock_subscriber(bool valid)
{
    pthread_mutex_unlock(&tracer.lock);
    return valid ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

static bool is_domain(CUpti_CallbackDomain domain)
{
    return domain > CUPTI_CB_DOMAIN_INVALID && domain < CUPTI_CB_DOMAIN_SIZE;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    TRY(lock_subscriber(__func__, subscriber));
    forget_subscriber();
    return unlock_subscriber(true);
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    TRY(lock_subscriber(__func__, subscriber));
    bool valid = is_domain(domain) && cbid < MAX_CBID;
    if (valid)
        subscriber->enabled[domain][cbid] = enable;
    return unlock_subscriber(valid);
}

CUptiResult cuptiGetCallbackState(uint32_t *enable, CUpti_SubscriberHandle subscriber,
                                  CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    TRY(lock_subscriber(__func__, subscriber));
    bool valid = enable && is_domain(domain) && cbid < MAX_CBID;
    if (valid)
        *enable = subscriber->enabled[domain][cbid];
    return unlock_subscriber(valid);
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber,
                              CUpti_CallbackDomain domain)
{
    TRY(lock_subscriber(__func__, subscriber));
    if (is_domain(domain))
        memset(subscriber->enabled[domain], enable != 0, sizeof subscriber->enabled[domain]);
    return unlock_subscriber(is_domain(domain));
}

CUptiResult cuptiEnableAllDomains(uint32_t enable, CUpti_SubscriberHandle subscriber)
{
    TRY(lock_subscriber(__func__, subscriber));
    memset(subscriber->enabled, enable != 0, sizeof subscriber->enabled);
    return unlock_subscriber(true);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
    static const char *const driver_names[MAX_CBID] = {
#include "driver_cbids.inc"
    };
    static const char *const runtime_names[MAX_CBID] = {
#include "runtime_cbids.inc"
    };
    TRY(admit_quietly(__func__));
    const char *found = NULL;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && cbid < MAX_CBID)
        found = driver_names[cbid];
    else if (domain == CUPTI_CB_DOMAIN_RUNTIME_API && cbid < MAX_CBID)
        found = runtime_names[cbid];
    TRY(STORE(name, found));
    return found ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

/* `expected` is the subscription that saw the call begin, or 0 for any. */
static void call_back(CUpti_CallbackDomain domain, uint32_t cbid, unsigned expected, enum site site,
                      const void *data)
{
    pthread_mutex_lock(&tracer.lock);
    bool wanted = the_subscriber.enabled[domain][cbid] &&
                  (!expected || expected == the_subscriber.subscription);
    CUpti_CallbackFunc callback = the_subscriber.callback;
    void *argument = the_subscriber.argument;
    pthread_mutex_unlock(&tracer.lock);
    if (!wanted || !callback)
        return;
    current_site = site;
    callback(argument, domain, cbid, data);
    current_site = SITE_ORDINARY;
}

void notify_subscriber(struct sim_call *call, CUpti_ApiCallbackSite site)
{
    CUpti_CallbackData data = {
        .callbackSite = site,
        .functionName = call->name,
        .functionReturnValue = &call->result,
        .symbolName = call->kernel_name,
        .correlationData = &call->tool.user_data,
        .correlationId = call->tool.correlation,
    };
    data.context = tracer.driver->current_context(&data.contextUid);
    call_back(call->domain, call->cbid, call->tool.subscription,
              site == CUPTI_API_ENTER ? SITE_API_ENTER : SITE_API_EXIT, &data);
}

void announce_fatal_error(void)
{
    CUpti_StateData data = {.notification = {CUPTI_ERROR_UNKNOWN, "simulated fatal error"}};
    call_back(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, 0, SITE_STATE, &data);
}
