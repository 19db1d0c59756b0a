/* TOOL=nsys: Nsight Systems. Windows and steps also reach it as NVTX ranges. */
#include "base/env.h"
#include "collect/tool.h"

#include <inttypes.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

static nvtxDomainHandle_t domain;
static nvtxStringHandle_t window_name;

/* Started and ended, not pushed and popped: each edge is on whichever thread meets it. */
struct range {
    bool open;
    nvtxRangeId_t id;
};

static struct range window_range, step_range;

static bool is_absent(void)
{
    return !sp_env_get("NSYS_PROFILING_SESSION_ID");
}

static void prepare(void)
{
    domain = nvtxDomainCreateA("stepprof");
    /* Registered, since by default only such a name can be nsys's --nvtx-capture. */
    window_name = nvtxDomainRegisterStringA(domain, "window");
}

static void start_range(struct range *range, nvtxMessageType_t type, nvtxMessageValue_t name)
{
    nvtxEventAttributes_t event = {.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = type,
                                   .message = name};
    *range = (struct range){true, nvtxDomainRangeStartEx(domain, &event)};
}

static void end_range(struct range *range)
{
    if (range->open)
        nvtxDomainRangeEnd(domain, range->id);
    range->open = false;
}

static void show_window(bool open)
{
    end_range(&window_range);
    if (open)
        start_range(&window_range, NVTX_MESSAGE_TYPE_REGISTERED,
                    (nvtxMessageValue_t){.registered = window_name});
}

static void show_step(enum sp_phase phase, uint64_t step)
{
    end_range(&step_range);
    if (step == 0)
        return;
    char name[48];
    (void)snprintf(name, sizeof name, "ProfilerStep#%" PRIu64 "%s", step,
                   phase == SP_PHASE_EVAL ? " (eval)" : "");
    start_range(&step_range, NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){.ascii = name});
}

static const struct sp_gated_tool gated = {
    /* By default, nsys kills the job at the first stop. */
    .usage = "nsys profile --capture-range=cudaProfilerApi --capture-range-end=repeat --kill=none",
    .is_absent = is_absent,
    .prepare = prepare,
    .show_window = show_window,
    .show_step = show_step,
};

const struct sp_tool sp_tool_nsys = {.gated = &gated};
