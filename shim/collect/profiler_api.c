#include "collect/profiler_api.h"

#include <cudaProfilerTypedefs.h>
#include <stdatomic.h>

static _Atomic PFN_cuProfilerStart_v4000 start;
static _Atomic PFN_cuProfilerStop_v4000 stop;

void sp_profiler_api_prepare(void *(*find)(const char *symbol))
{
    start = (PFN_cuProfilerStart_v4000)find("cuProfilerStart");
    stop = (PFN_cuProfilerStop_v4000)find("cuProfilerStop");
}

int sp_profiler_api_switch(bool on)
{
    /* Without both, a tool that was started could never be stopped. */
    if (!start || !stop)
        return CUDA_ERROR_NOT_FOUND;
    return (int)(on ? start : stop)();
}
