#include "collect/cupti_activity.h"

#include "base/clock.h"
#include "base/collectable.h"
#include "base/log.h"
#include "base/thread.h"
#include "collect/cupti_buffers.h"
#include "collect/cupti_clock.h"
#include "collect/cupti_host.h"
#include "collect/cupti_records.h"
#include "trace/inbox.h"

#include <string.h>

/* For buffers that CUPTI's own thread is still handing over when a flush returns. */
#define STRAGGLER_WAIT (500 * SP_MS)

/* The API kinds go on first and off last: GPU records get their correlation ids from them. */
static const struct {
    CUpti_ActivityKind kind;
    unsigned part_of; /* the bit of the name in COLLECT that can leave it out, or 0 */
} kinds[] = {
    {CUPTI_ACTIVITY_KIND_RUNTIME, 0},
    {CUPTI_ACTIVITY_KIND_DRIVER, 0},
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, 0},
    {CUPTI_ACTIVITY_KIND_MEMCPY, 1U << SP_COLLECT_COPIES},
    {CUPTI_ACTIVITY_KIND_MEMCPY2, 1U << SP_COLLECT_COPIES},
    {CUPTI_ACTIVITY_KIND_MEMSET, 1U << SP_COLLECT_COPIES},
    {CUPTI_ACTIVITY_KIND_MEMORY2, 1U << SP_COLLECT_MEMORY},
};

static bool is_on[SP_COUNT(kinds)]; /* stays set for a kind that CUPTI would not disable */
static CUpti_ActivityThreadIdType previous_thread_ids;
static uint64_t drops_counted_ns;

static void CUPTIAPI ignore_callback(void *context, CUpti_CallbackDomain domain,
                                     CUpti_CallbackId id, const void *data)
{
    (void)context, (void)domain, (void)id, (void)data;
}

/* A subscription is the only way to notice nsys. Holding it would blank torch.profiler. */
static const char *check_for_other_owner(void)
{
    if (sp_cupti_host.subscribed)
        return NULL; /* the host's, and it traces nothing: activity needs no subscription */
    CUpti_SubscriberHandle probe = NULL;
    CUptiResult result = sp_cupti.Subscribe(&probe, ignore_callback, NULL);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return "another tool, such as nsys, ncu or cuda-gdb, holds CUPTI";
    if (result != CUPTI_SUCCESS)
        return sp_cupti_failure("cuptiSubscribe", result);
    return sp_cupti_unsubscribe(probe);
}

static size_t take_drop_count(void)
{
    size_t dropped = 0;
    return sp_cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped) == CUPTI_SUCCESS ? dropped : 0;
}

static void count_drops(void)
{
    struct sp_loss loss = {.count = take_drop_count(), .from = drops_counted_ns};
    drops_counted_ns = sp_now();
    loss.to = drops_counted_ns;
    sp_inbox_lose(&loss);
}

static bool any_is_on(void)
{
    return memchr(is_on, true, sizeof is_on) != NULL;
}

static const char *enable_kinds(unsigned omitted)
{
    /* Or our first records would go into a buffer that the host has left half full. */
    const char *failure = sp_cupti_host.complete ? SP_CUPTI_TRY(ActivityFlushAll, 0) : NULL;
    if (!failure && !any_is_on())
        failure = SP_CUPTI_TRY(SetThreadIdType, CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    if (!failure)
        failure = sp_cupti_buffers_take_over();
    if (!failure)
        take_drop_count(); /* an earlier owner's */
    drops_counted_ns = sp_now();
    for (size_t i = 0; !failure && i < SP_COUNT(kinds); i++) {
        if (kinds[i].part_of & omitted)
            continue;
        failure = is_on[i] ? NULL : SP_CUPTI_TRY(ActivityEnable, kinds[i].kind);
        is_on[i] = !failure;
    }
    return failure;
}

const char *sp_cupti_start(const char *chosen, unsigned omitted)
{
    if (sp_cupti_host_is_tracing())
        return "the program's own profiler is using CUPTI";
    const char *failure = sp_cupti_load(chosen);
    if (!failure)
        failure = check_for_other_owner();
    if (!failure)
        failure = sp_cupti_clock_calibrate();
    if (!failure && !any_is_on())
        failure = SP_CUPTI_TRY(GetThreadIdType, &previous_thread_ids);
    if (failure)
        return failure;
    sp_cupti_records_prepare();
    failure = enable_kinds(omitted);
    if (failure)
        sp_cupti_stop();
    return failure;
}

const char *sp_cupti_poll(void)
{
    sp_cupti_clock_refine();
    const char *failure = SP_CUPTI_TRY(ActivityFlushAll, 0);
    count_drops();
    return failure;
}

void sp_cupti_salvage(void)
{
    sp_cupti_clock_refine();
    const char *failure = SP_CUPTI_INSIST(ActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (failure)
        sp_log(SP_LOG_INFO, "the last GPU records may be missing: %s", failure);
    uint64_t issued = sp_cupti_buffers_issued();
    uint64_t deadline = sp_now() + STRAGGLER_WAIT;
    while (!failure && !sp_cupti_buffers_returned(issued) && sp_now() < deadline)
        sp_sleep(SP_MS);
    count_drops();
    sp_cupti_buffers_disown();
}

static void disable_kinds(void)
{
    const char *failure = NULL;
    for (size_t i = SP_COUNT(kinds); i-- > 0;) {
        const char *refusal = is_on[i] ? SP_CUPTI_INSIST(ActivityDisable, kinds[i].kind) : NULL;
        is_on[i] = refusal != NULL;
        failure = refusal ? refusal : failure;
    }
    if (failure)
        sp_log(SP_LOG_INFO, "CUPTI may go on tracing, and slow the program: %s", failure);
}

void sp_cupti_stop(void)
{
    bool was_tracing = any_is_on();
    disable_kinds();
    if (was_tracing)
        sp_cupti_salvage();

    /* CUPTI forbids the change while any kind is enabled. */
    if (!any_is_on())
        (void)SP_CUPTI_INSIST(SetThreadIdType, previous_thread_ids);
    sp_cupti_buffers_hand_back();
}
