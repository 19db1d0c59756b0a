#include "collect/cupti_host.h"

struct sp_cupti_host sp_cupti_host;

void sp_cupti_host_set_kind(CUpti_ActivityKind kind, bool enabled)
{
    _Atomic uint64_t *word = &sp_cupti_host.kinds[(unsigned)kind / 64 % 2];
    uint64_t bit = UINT64_C(1) << (unsigned)kind % 64;
    if (enabled)
        atomic_fetch_or(word, bit);
    else
        atomic_fetch_and(word, ~bit);
}

void sp_cupti_host_set_callbacks(CUpti_BuffersCallbackRequestFunc request,
                                 CUpti_BuffersCallbackCompleteFunc complete)
{
    sp_cupti_host.request = request;
    sp_cupti_host.complete = complete;
}

void sp_cupti_host_finalised(void)
{
    sp_cupti_host.subscribed = false;
    sp_cupti_host.kinds[0] = 0;
    sp_cupti_host.kinds[1] = 0;
    sp_cupti_host_set_callbacks(NULL, NULL);
}

bool sp_cupti_host_is_tracing(void)
{
    return sp_cupti_host.kinds[0] || sp_cupti_host.kinds[1];
}
