/* What differs between libcupti.so.12 and libcupti.so.13. Compiled once for each. */
#include "cupti/tracer.h"

#include <stdio.h>

#ifndef SIM_CUPTI_MAJOR
#define SIM_CUPTI_MAJOR 13
#endif

uint32_t version(void)
{
    if (sim_controls()->cupti_version)
        return (uint32_t)sim_controls()->cupti_version;
    return SIM_CUPTI_MAJOR == 12 ? CUPTI_12_8 : CUPTI_13_0_UPDATE_1;
}

#if SIM_CUPTI_MAJOR >= 13
CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                              void *userdata, CUpti_SubscriberParams *pParams)
{
    CUptiResult result = subscribe(__func__, subscriber, callback, userdata,
                                   pParams ? pParams->subscriberName : NULL);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED && pParams &&
        pParams->oldSubscriberName)
        (void)snprintf(pParams->oldSubscriberName, pParams->oldSubscriberSize, "%s",
                       subscriber_name());
    return result;
}
#endif
