/* TOOL=cupti. */
#include "collect/cupti_activity.h"
#include "collect/cupti_buffers.h"
#include "collect/cupti_search.h"
#include "collect/tool.h"

static const char *start(const struct sp_settings *settings)
{
    return sp_cupti_start(settings->cupti, settings->omitted);
}

static const struct sp_recorder recorder = {
    .configure = sp_cupti_search_prepare,
    .start = start,
    .poll = sp_cupti_poll,
    .stop = sp_cupti_stop,
    .salvage = sp_cupti_salvage,
    .buffers_issued = sp_cupti_buffers_issued,
    .buffers_returned = sp_cupti_buffers_returned,
};

const struct sp_tool sp_tool_cupti = {.recorder = &recorder};
