#include "base/env.h"
#include "cli/doctor/driver.h"
#include "cli/doctor/visit.h"
#include "cli/job/gated_tool.h"
#include "collect/cupti_api.h"

#define STAND_APART \
    "Run the job without that tool, or give --tool nsys, ncu or host, which leave CUPTI alone."

/* Variables by which other tools get into a CUDA program. */
static const struct {
    const char *variable;
    bool takes_cupti;
    const char *effect, *remedy;
} rivals[] = {
    {"NSYS_PROFILING_SESSION_ID", true, "so this is running under nsys", STAND_APART},
    {"CUDA_INJECTION64_PATH", true, "which the driver loads, and which may take CUPTI",
     "If a trace holds host calls only, unset it."},
    {"KINETO_USE_DAEMON", true, "so PyTorch's profiler may take CUPTI whenever dynolog asks",
     "Unset it, or ask for no trace during a window."},
    {"NVTX_INJECTION64_PATH", false, "so NVTX ranges go to that tool, unless they are the marker",
     "Unset it to have them in the trace."},
};

static void CUPTIAPI ignore_callback(void *context, CUpti_CallbackDomain domain,
                                     CUpti_CallbackId id, const void *data)
{
    (void)context, (void)domain, (void)id, (void)data;
}

/* After cuInit, which is when the driver loads an injected tool. */
void sp_probe_subscribe(const struct sp_settings *settings)
{
    if (!sp_probed_driver_load() || !SP_DRIVER_CALL(cuInit, 0))
        return;
    sp_answer_doing("cuptiSubscribe");
    const char *failure = sp_cupti_load(settings->cupti);
    CUpti_SubscriberHandle subscriber = NULL;
    if (!failure) {
        CUptiResult result = sp_cupti.Subscribe(&subscriber, ignore_callback, NULL);
        sp_answer("taken", "%d", result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
        failure = sp_cupti_failure("cuptiSubscribe", result);
    }
    if (!failure)
        failure = SP_CUPTI_TRY(Unsubscribe, subscriber);
    if (failure)
        sp_answer("failed", "%s", failure);
}

static bool check_subscription(const struct sp_visit *visit, sp_remarks *remarks)
{
    sp_variables variables = {0};
    sp_variables_set(&variables, SP_SETTING_PREFIX "CUPTI", visit->cupti);
    struct sp_child child = sp_visit_probe(visit, "subscribe", &variables);
    const char *failure = child.mishap ? child.mishap : sp_child_answer(&child, "failed");
    if (sp_child_number(&child, "taken"))
        sp_remark(remarks, SP_BAD, STAND_APART,
                  "another tool, such as nsys, ncu or cuda-gdb, holds CUPTI");
    else if (failure)
        sp_remark(remarks, SP_BAD, "Name a CUPTI that is no newer than the driver with --cupti.",
                  "CUPTI cannot attach: %s%s", child.mishap ? "it " : "", failure);
    return !failure;
}

static void check_variables(const struct sp_settings *settings, sp_remarks *remarks)
{
    for (size_t i = 0; i < SP_COUNT(rivals); i++) {
        const char *value = sp_env_get(rivals[i].variable);
        bool matters = !rivals[i].takes_cupti || settings->tool == SP_TOOL_ID_cupti;
        if (value && matters && !strstr(value, "libstepprof"))
            sp_remark(remarks, SP_DOUBTFUL, rivals[i].remedy, "%s is %s, %s", rivals[i].variable,
                      sp_shown(value), rivals[i].effect);
    }
}

void sp_check_profilers(struct sp_visit *visit, sp_remarks *remarks)
{
    const struct sp_settings *settings = &visit->job.settings;
    if (sp_is_gating(settings)) {
        const char *tool = sp_gated_tool_is_wanted(settings) ? sp_gated_tool_find(settings, remarks)
                                                             : "the tool that is running this";
        if (tool)
            sp_remark(remarks, SP_GOOD, NULL, "windows go to %s", sp_shown(tool));
        return;
    }
    bool can_ask = visit->driver_works && visit->cupti;
    if (can_ask && !check_subscription(visit, remarks))
        visit->cupti = NULL;
    check_variables(settings, remarks);
    if (remarks->count == 0)
        sp_remark(remarks, SP_GOOD, NULL,
                  can_ask ? "no other tool holds CUPTI" : "the environment names no other tool");
}
