/* The public activity API. */
#include "cupti/tracer.h"

#include <stdio.h>
#include <string.h>

/* A request callback runs under CUPTI's lock, so a call that needs the lock would deadlock. */
#define ANY_SITE_BUT_REQUEST (~(unsigned)SITE_BUFFER_REQUEST)

_Static_assert(CUPTI_ACTIVITY_KIND_COUNT <= 64, "kinds are kept as bits of one word");

CUptiResult cuptiGetVersion(uint32_t *number)
{
    sim_log("cupti", __func__, "-");
    TRY(admit_quietly(__func__));
    return STORE(number, version());
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    static const char *const names[] = {
#include "cupti_results.inc"
    };
    TRY(admit_quietly(__func__));
    const char *name = (size_t)result < SIM_COUNT(names) ? names[result] : NULL;
    TRY(STORE(str, name ? name : "<unknown>"));
    return name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    TRY(admit_quietly(__func__));
    return STORE(timestamp, clock_now());
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
    TRY(admit_attached(__func__, "-", OUTSIDE_CALLBACKS_OR_IN_API));
    if (!funcTimestamp)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (atomic_load(&tracer.kinds))
        forbid("%s while kinds are enabled", __func__);
    clock_register(funcTimestamp);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    TRY(admit_attached(__func__, "-", OUTSIDE_CALLBACKS_OR_IN_API));
    if (type >= CUPTI_ACTIVITY_THREAD_ID_TYPE_SIZE)
        return CUPTI_ERROR_NOT_SUPPORTED;
    pthread_mutex_lock(&tracer.lock);
    if (type != tracer.settings.thread_id_type && atomic_load(&tracer.kinds))
        forbid("%s changes the type while kinds are enabled", __func__);
    tracer.settings.thread_id_type = type;
    pthread_mutex_unlock(&tracer.lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetThreadIdType(CUpti_ActivityThreadIdType *type)
{
    TRY(admit_attached(__func__, "-", ANY_SITE_BUT_REQUEST));
    pthread_mutex_lock(&tracer.lock);
    CUptiResult result = STORE(type, tracer.settings.thread_id_type);
    pthread_mutex_unlock(&tracer.lock);
    return result;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    TRY(admit(__func__, "-", OUTSIDE_CALLBACKS_OR_IN_API));
    if (!funcBufferRequested || !funcBufferCompleted)
        return CUPTI_ERROR_INVALID_PARAMETER;
    (void)attach(__func__); /* registration succeeds even with no driver */
    pthread_mutex_lock(&tracer.lock);
    tracer.settings.request = funcBufferRequested;
    tracer.settings.complete = funcBufferCompleted;
    pthread_mutex_unlock(&tracer.lock);
    return CUPTI_SUCCESS;
}

/* Under tracer.lock. */
static void require_callbacks(const char *function)
{
    if (!tracer.settings.request)
        forbid("%s with no buffer callbacks registered", function);
}

static CUptiResult switch_kind(const char *function, CUpti_ActivityKind kind, bool enable)
{
    TRY(admit_change(function, kind_name(kind)));
    if (sim_controls()->foreign)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    if (kind == CUPTI_ACTIVITY_KIND_INVALID || kind >= CUPTI_ACTIVITY_KIND_COUNT)
        return CUPTI_ERROR_INVALID_KIND;
    if (!enable && kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && sim_controls()->known_bugs &&
        version() < CUPTI_13_0_UPDATE_1 && tracer.driver->status().threads_in_cuda)
        forbid("disabling CONCURRENT_KERNEL beside a CUDA call can deadlock before 13.0 Update 1");

    const uint64_t both_kernel_kinds = KIND_BIT(KERNEL) | KIND_BIT(CONCURRENT_KERNEL);
    uint64_t bit = UINT64_C(1) << kind;
    pthread_mutex_lock(&tracer.lock);
    if (enable)
        require_callbacks(function);
    uint64_t kinds = enable ? atomic_load(&tracer.kinds) | bit : atomic_load(&tracer.kinds) & ~bit;
    bool compatible = (kinds & both_kernel_kinds) != both_kernel_kinds;
    if (compatible)
        atomic_store(&tracer.kinds, kinds);
    if (bit & API_KINDS)
        memset(tracer.settings.api_overrides[kind == CUPTI_ACTIVITY_KIND_RUNTIME], 0, MAX_CBID);
    if ((bit & API_KINDS) && !memchr(tracer.settings.api_overrides, 1, (size_t)2 * MAX_CBID) &&
        !(kinds & API_KINDS))
        tracer.settings.any_api_override = false;
    pthread_mutex_unlock(&tracer.lock);
    return compatible ? CUPTI_SUCCESS : CUPTI_ERROR_NOT_COMPATIBLE;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    return switch_kind(__func__, kind, true);
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind)
{
    return switch_kind(__func__, kind, true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    return switch_kind(__func__, kind, false);
}

static CUptiResult switch_api(const char *function, bool runtime, CUpti_CallbackId cbid,
                              bool enable)
{
    TRY(admit_change(function, enable ? "1" : "0"));
    if (cbid >= MAX_CBID)
        return CUPTI_ERROR_INVALID_PARAMETER;
    pthread_mutex_lock(&tracer.lock);
    if (enable)
        require_callbacks(function);
    tracer.settings.api_overrides[runtime][cbid] = enable ? 1 : -1;
    tracer.settings.any_api_override = true;
    pthread_mutex_unlock(&tracer.lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId cbid, uint8_t enable)
{
    return switch_api(__func__, false, cbid, enable);
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId cbid, uint8_t enable)
{
    return switch_api(__func__, true, cbid, enable);
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    char detail[16];
    (void)snprintf(detail, sizeof detail, "%u", flag);
    TRY(admit_attached(__func__, detail, OUTSIDE_CALLBACKS_OR_IN_API));
    pthread_mutex_lock(&tracer.lock);
    bool registered = tracer.settings.complete;
    bool per_thread = tracer.settings.attributes[CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER];
    pthread_mutex_unlock(&tracer.lock);
    if (!registered)
        return CUPTI_ERROR_INVALID_OPERATION;
    if (per_thread && version() < CUPTI_12_6) {
        struct sim_status status = tracer.driver->status();
        if (status.threads_in_cuda > status.caller_in_cuda)
            forbid("flushing per-thread buffers beside a CUDA call is unsafe before 12.6");
    }
    buffers_flush(flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return CUPTI_SUCCESS;
}

/* The worker already delivers, promptly, all that a periodic flush would. */
CUptiResult cuptiActivityFlushPeriod(uint32_t time)
{
    (void)time;
    return admit_attached(__func__, "-", OUTSIDE_CALLBACKS_OR_IN_API);
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
    (void)context;
    (void)streamId;
    TRY(admit_attached(__func__, "-", ANY_SITE_BUT_REQUEST));
    if (!dropped)
        return CUPTI_ERROR_INVALID_PARAMETER;
    pthread_mutex_lock(&tracer.lock);
    *dropped = tracer.settings.dropped;
    tracer.settings.dropped = 0;
    pthread_mutex_unlock(&tracer.lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **record)
{
    TRY(admit_quietly(__func__));
    if (!buffer || !record)
        return CUPTI_ERROR_INVALID_PARAMETER;
    uint8_t *next = *record ? (uint8_t *)*record + record_size((*record)->kind) : buffer;
    size_t offset = (size_t)(next - buffer);
    if (offset >= validBufferSizeBytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    size_t size = record_size(((CUpti_Activity *)next)->kind);
    if (size == 0 || size > validBufferSizeBytes - offset)
        return CUPTI_ERROR_INVALID_KIND;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

/* Checks the arguments that getting and setting share, and gives the attribute's width. */
static CUptiResult attribute_width(size_t *width, CUpti_ActivityAttribute attribute,
                                   const size_t *size, const void *value)
{
    bool per_thread = attribute == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER;
    if (!size || !value || attribute >= ATTRIBUTE_COUNT || (per_thread && version() < CUPTI_12_3))
        return CUPTI_ERROR_INVALID_PARAMETER;
    bool is_flag = per_thread || attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER ||
                   attribute == CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED;
    *width = is_flag ? sizeof(uint8_t) : sizeof(size_t);
    return *size < *width ? CUPTI_ERROR_PARAMETER_SIZE_NOT_SUFFICIENT : CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize, void *value)
{
    size_t width, number = 0;
    TRY(admit_attached(__func__, "-", OUTSIDE_CALLBACKS_OR_IN_API));
    TRY(attribute_width(&width, attr, valueSize, value));
    memcpy(&number, value, width); /* little-endian */
    pthread_mutex_lock(&tracer.lock);
    if (attr == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER && atomic_load(&tracer.kinds) &&
        !number != !tracer.settings.attributes[attr])
        forbid("the buffer mode changes while kinds are enabled");
    tracer.settings.attributes[attr] = number;
    pthread_mutex_unlock(&tracer.lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize, void *value)
{
    size_t width;
    TRY(admit_attached(__func__, "-", ANY_SITE_BUT_REQUEST));
    TRY(attribute_width(&width, attr, valueSize, value));
    pthread_mutex_lock(&tracer.lock);
    memcpy(value, &tracer.settings.attributes[attr], width);
    pthread_mutex_unlock(&tracer.lock);
    *valueSize = width;
    return CUPTI_SUCCESS;
}
