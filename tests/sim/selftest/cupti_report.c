/* Small traced programs that print what CUPTI gave them, to show each control's effect. */
#include "selftest/collector.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void print_records(void)
{
    for (size_t i = 0; i < collector.record_count; i++) {
        const CUpti_ActivityKernel9 *kernel = &collector.records[i].kernel;
        const CUpti_ActivityAPI *call = &collector.records[i].call;
        bool is_driver = call->kind == KIND(DRIVER);
        const char *name;
        if (kernel->kind == KIND(CONCURRENT_KERNEL)) {
            printf("kernel %s %u %" PRIu64 " %" PRIu64 "\n", kernel->name ? kernel->name : "NULL",
                   kernel->correlationId, kernel->start, kernel->end);
        } else if (is_driver || call->kind == KIND(RUNTIME)) {
            OK(cuptiGetCallbackName(is_driver ? CUPTI_CB_DOMAIN_DRIVER_API
                                              : CUPTI_CB_DOMAIN_RUNTIME_API,
                                    call->cbid, &name));
            printf("call %s %u %" PRIu64 " %" PRIu64 "\n", name, call->correlationId, call->start,
                   call->end);
        }
    }
    printf("dropped %zu\n", dropped());
}

CASE(ten_kernels)
{
    OK(cudaSetDevice(0));
    trace_kernels_and_calls();
    for (int i = 0; i < 10; i++)
        launch("work_10000us", NULL);
    finish();
    print_records();
}

static void enable_at_enter(void *argument, CUpti_CallbackDomain domain, CUpti_CallbackId cbid,
                            const void *data)
{
    (void)argument, (void)domain, (void)cbid;
    if (((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_ENTER)
        on_another_thread(trace_kernels_and_calls);
}

/* Tracing starts between a runtime call and its driver call, as it does under a driver hook. */
CASE(half_call)
{
    CUpti_SubscriberHandle subscriber;
    OK(cudaSetDevice(0));
    OK(cuptiSubscribe(&subscriber, enable_at_enter, NULL));
    OK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API,
                           CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000));
    launch("work", NULL);
    finish();
    print_records();
}

CASE(old_graph_with_memset)
{
    void *memory = device_memory(4);
    cudaStream_t stream = begin_capture(cudaStreamCaptureModeGlobal);
    OK(cudaMemsetAsync(memory, 0, 4, stream));
    cudaGraphExec_t graph = end_capture(stream);
    trace_kernels();
    OK(cudaGraphLaunch(graph, stream));
    finish();
    print_records();
}

CASE(old_graph_with_copies)
{
    static char host[4];
    char *memory = device_memory(8);
    cudaStream_t stream = begin_capture(cudaStreamCaptureModeGlobal);
    OK(cudaMemsetAsync(memory, 0, 4, stream));
    OK(cudaMemcpyAsync(memory, host, 4, cudaMemcpyHostToDevice, stream));
    OK(cudaMemcpyAsync(memory, memory + 4, 4, cudaMemcpyDeviceToDevice, stream));
    cudaGraphExec_t graph = end_capture(stream);
    trace_kernels();
    OK(cudaGraphLaunch(graph, stream));
    finish();
    print_records();
}

CASE(empty_transfers)
{
    char *memory = device_memory(8);
    trace_kernels_and_calls();
    enable(KIND(MEMCPY));
    enable(KIND(MEMSET));
    OK(cudaMemcpyAsync(memory, memory + 4, 0, cudaMemcpyDeviceToDevice, NULL));
    OK(cudaMemsetAsync(memory, 0, 0, NULL));
    finish();
    EXPECT(count_of(KIND(MEMCPY)) + count_of(KIND(MEMSET)) == 0);
    print_records();
}

CASE(attach_while_busy)
{
    launch(getenv("KERNEL"), NULL);
    register_collector();
    puts(cudaStreamQuery(NULL) == cudaSuccess ? "idle" : "busy");
}

static void launch_one(void)
{
    launch("work", NULL);
}

CASE(buffers_for_two_threads)
{
    trace_kernels();
    launch_one();
    on_another_thread(launch_one);
    finish();
    printf("%zu %zu\n", collector.completions, collector.valid_bytes / 2);
}

CASE(results)
{
    CUpti_SubscriberHandle subscriber;
    printf("%d", cuptiSubscribe(&subscriber, NULL, NULL));
    register_collector();
    printf(" %d", cuptiActivityEnable(KIND(MEMCPY)));
    printf(" %d\n", cuptiActivityEnable(KIND(MEMSET)));
}

static void print_state(void *argument, CUpti_CallbackDomain domain, CUpti_CallbackId cbid,
                        const void *data)
{
    (void)argument, (void)data;
    if (domain == CUPTI_CB_DOMAIN_STATE && cbid == CUPTI_CBID_STATE_FATAL_ERROR)
        puts("fatal");
}

CASE(fatal_error)
{
    CUpti_SubscriberHandle subscriber;
    OK(cuptiSubscribe(&subscriber, print_state, NULL));
    OK(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_STATE));
    trace_kernels();
    for (int i = 0; i < 3; i++)
        launch_one();
    printf("%d\n", cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
}

static void flush_at_exit(void)
{
    printf("%d\n", cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
}

CASE(exit_handlers_before_and_after_attach)
{
    OK(atexit(flush_at_exit));
    trace_kernels();
    OK(atexit(flush_at_exit));
}

/* NVIDIA's parser needs no driver, so it can check the simulator's record sizes. */
CASE(parsed_by_nvidia)
{
    void *library = dlopen(getenv("NVIDIA_CUPTI"), RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    EXPECT(library);
    collector.next_record =
        (__typeof__(collector.next_record))dlsym(library, "cuptiActivityGetNextRecord");
    EXPECT(collector.next_record && collector.next_record != cuptiActivityGetNextRecord);
    OK(cudaSetDevice(1));
    void *peer = device_memory(8);
    OK(cudaSetDevice(0));
    void *local = device_memory(8);
    const CUpti_ActivityKind kinds[] = {KIND(MEMCPY), KIND(MEMCPY2), KIND(MEMSET),
                                        KIND(SYNCHRONIZATION)};
    trace_kernels_and_calls();
    for (size_t i = 0; i < 4; i++)
        enable(kinds[i]);
    for (int i = 0; i < 20; i++) {
        launch_one();
        OK(cudaMemcpy(local, &i, sizeof i, cudaMemcpyHostToDevice));
        OK(cudaMemcpyPeer(peer, 1, local, 0, 8));
        OK(cudaMemset(local, 0, 8));
        finish();
    }
    for (size_t i = 0; i < 4; i++)
        EXPECT(count_of(kinds[i]) == 20);
    EXPECT(count_of(KIND(CONCURRENT_KERNEL)) == 20);
}
