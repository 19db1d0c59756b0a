/* The driver's cuProfilerStart and cuProfilerStop, which tell NVIDIA's tools when to record. */
#ifndef SP_COLLECT_PROFILER_API_H
#define SP_COLLECT_PROFILER_API_H

#include <stdbool.h>

/* `find` gives the driver's own export, so our calls never pass through our hooks. */
void sp_profiler_api_prepare(void *(*find)(const char *symbol));

/* Acts on the calling thread's current context. Returns a CUresult. */
int sp_profiler_api_switch(bool on);

#endif
