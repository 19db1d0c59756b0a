/* What the host itself is doing with CUPTI, as our hooks saw it. CUPTI has room for one owner. */
#ifndef SP_COLLECT_CUPTI_HOST_H
#define SP_COLLECT_CUPTI_HOST_H

#include "collect/cupti_api.h"

#include <stdatomic.h>
#include <stdbool.h>

struct sp_cupti_host {
    atomic_bool seen; /* it has called CUPTI at some time, so CUPTI is not ours to finalise */
    atomic_bool subscribed;
    atomic_bool launched_graph;
    _Atomic uint64_t kinds[2]; /* a bit for each activity kind that it has on */
    _Atomic CUpti_BuffersCallbackRequestFunc request;
    _Atomic CUpti_BuffersCallbackCompleteFunc complete;
};

extern SP_HIDDEN struct sp_cupti_host sp_cupti_host;

void sp_cupti_host_set_kind(CUpti_ActivityKind kind, bool enabled);
void sp_cupti_host_set_callbacks(CUpti_BuffersCallbackRequestFunc request,
                                 CUpti_BuffersCallbackCompleteFunc complete);
void sp_cupti_host_finalised(void);
bool sp_cupti_host_is_tracing(void);

#endif
