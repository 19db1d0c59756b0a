#include "selftest/collector.h"

#include <stdlib.h>
#include <string.h>

struct collector collector = {.buffer_size = 1 << 20, .next_record = cuptiActivityGetNextRecord};

static void request(uint8_t **buffer, size_t *size, size_t *max_records)
{
    if (collector.on_request)
        collector.on_request();
    *size = collector.buffer_size;
    uint8_t *memory = *size ? malloc(*size + collector.misalignment) : NULL;
    *buffer = memory ? memory + collector.misalignment : NULL;
    *max_records = 0;
    collector.requests++;
}

static void complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid)
{
    EXPECT(!context && !stream && valid <= size);
    if (collector.on_completion)
        collector.on_completion();
    CUpti_Activity *record = NULL;
    CUptiResult result;
    while ((result = collector.next_record(buffer, valid, &record)) == CUPTI_SUCCESS) {
        size_t left = (size_t)(buffer + valid - (uint8_t *)record);
        EXPECT(collector.record_count < MAX_RECORDS);
        memcpy(&collector.records[collector.record_count], record,
               left < sizeof(union record) ? left : sizeof(union record));
        collector.record_count++;
    }
    EXPECT(result == CUPTI_ERROR_MAX_LIMIT_REACHED);
    free(buffer);
    collector.valid_bytes += valid;
    collector.completing_thread = pthread_self();
    collector.completions++;
}

void register_collector(void)
{
    OK(cuptiActivityRegisterCallbacks(request, complete));
}

void enable(CUpti_ActivityKind kind)
{
    OK(cuptiActivityEnable(kind));
}

void trace_kernels(void)
{
    register_collector();
    enable(KIND(CONCURRENT_KERNEL));
}

void trace_kernels_and_calls(void)
{
    trace_kernels();
    enable(KIND(RUNTIME));
    enable(KIND(DRIVER));
}

void finish(void)
{
    OK(cudaDeviceSynchronize());
    OK(cuptiActivityFlushAll(0));
}

size_t count_of(CUpti_ActivityKind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < collector.record_count; i++)
        count += collector.records[i].any.kind == kind;
    return count;
}

const union record *only(CUpti_ActivityKind kind)
{
    EXPECT(count_of(kind) == 1);
    const union record *record = collector.records;
    while (record->any.kind != kind)
        record++;
    return record;
}

const CUpti_ActivityKernel9 *kernel_record(const char *name)
{
    for (size_t i = 0; i < collector.record_count; i++) {
        const CUpti_ActivityKernel9 *kernel = &collector.records[i].kernel;
        bool is_kernel = kernel->kind == KIND(CONCURRENT_KERNEL) || kernel->kind == KIND(KERNEL);
        if (is_kernel && strcmp(kernel->name, name) == 0)
            return kernel;
    }
    expectation_failed(__FILE__, __LINE__, name);
}

const CUpti_ActivityAPI *call_record(CUpti_ActivityKind kind, const char *name)
{
    CUpti_CallbackDomain domain =
        kind == KIND(DRIVER) ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
    for (size_t i = 0; i < collector.record_count; i++) {
        const CUpti_ActivityAPI *call = &collector.records[i].call;
        const char *found;
        if (call->kind != kind)
            continue;
        OK(cuptiGetCallbackName(domain, call->cbid, &found));
        if (strcmp(found, name) == 0)
            return call;
    }
    return NULL;
}

size_t dropped(void)
{
    size_t count;
    OK(cuptiActivityGetNumDroppedRecords(NULL, 0, &count));
    return count;
}

static void (*pending_action)(void);
static CUpti_ApiCallbackSite action_site;

static void on_call(void *argument, CUpti_CallbackDomain domain, CUpti_CallbackId cbid,
                    const void *data)
{
    (void)argument, (void)domain, (void)cbid;
    void (*action)(void) = pending_action;
    if (action && ((const CUpti_CallbackData *)data)->callbackSite == action_site) {
        pending_action = NULL;
        action();
    }
}

void at_driver_call(CUpti_CallbackId cbid, CUpti_ApiCallbackSite site, void (*action)(void))
{
    CUpti_SubscriberHandle subscriber;
    pending_action = action;
    action_site = site;
    OK(cuptiSubscribe(&subscriber, on_call, NULL));
    OK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, cbid));
}
