/* How the strict CUPTI behaves when it is used properly and no control is set. */
#include "selftest/collector.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static uint64_t realtime(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

CASE(a_kernel_shares_the_id_of_its_runtime_call)
{
    OK(cudaSetDevice(0));
    uint64_t before = realtime();
    trace_kernels_and_calls();
    launch("work_300us", NULL);
    finish();
    const CUpti_ActivityKernel9 *kernel = &only(KIND(CONCURRENT_KERNEL))->kernel;
    const CUpti_ActivityAPI *call = call_record(KIND(RUNTIME), "cudaLaunchKernel_v7000");
    EXPECT(call && call->correlationId && call->correlationId == kernel->correlationId);
    EXPECT(count_of(KIND(DRIVER)) == 0);
    EXPECT(call->threadId == (uint32_t)pthread_self() && call->processId == (uint32_t)getpid());
    EXPECT(before < call->start && call->start < kernel->start && kernel->end < realtime());
    EXPECT(kernel->end - kernel->start == 300000);
    EXPECT(strcmp(kernel->name, "work_300us") == 0 && kernel->streamId == 7);
    EXPECT(kernel->gridX == 2 && kernel->gridY == 3 && kernel->gridZ == 4 && kernel->blockX == 32);
}

CASE(a_driver_launch_has_a_driver_record_and_system_thread_ids_can_be_chosen)
{
    OK(cudaSetDevice(0));
    OK(cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM));
    trace_kernels_and_calls();
    OK(cuLaunchKernel((CUfunction)kernel_named("work"), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    finish();
    const CUpti_ActivityAPI *call = call_record(KIND(DRIVER), "cuLaunchKernel");
    EXPECT(call && call->correlationId == kernel_record("work")->correlationId);
    EXPECT(call->threadId == (uint32_t)gettid());
}

CASE(there_are_no_ids_without_an_api_kind)
{
    trace_kernels();
    launch("work", NULL);
    finish();
    EXPECT(only(KIND(CONCURRENT_KERNEL))->kernel.correlationId == 0);
}

CASE(single_calls_can_be_traced)
{
    trace_kernels();
    OK(cuptiActivityEnableRuntimeApi(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, 1));
    launch("work", NULL);
    finish();
    EXPECT(only(KIND(RUNTIME))->call.correlationId == kernel_record("work")->correlationId);
}

CASE(copies_memsets_and_syncs_have_records)
{
    char text[64] = "";
    OK(cudaSetDevice(1));
    void *peer = device_memory(sizeof text);
    OK(cudaSetDevice(0));
    void *local = device_memory(sizeof text);
    register_collector();
    enable(KIND(MEMCPY));
    enable(KIND(MEMCPY2));
    enable(KIND(MEMSET));
    enable(KIND(SYNCHRONIZATION));
    OK(cudaMemcpy(local, text, 64, cudaMemcpyHostToDevice));
    OK(cudaMemcpyPeerAsync(peer, 1, local, 0, 32, NULL));
    OK(cudaMemsetAsync(local, 9, 16, NULL));
    finish();
    const CUpti_ActivityMemcpy5 *copy = &only(KIND(MEMCPY))->copy;
    EXPECT(copy->bytes == 64 && copy->copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
    EXPECT(copy->srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
    EXPECT(only(KIND(MEMCPY2))->peer.dstDeviceId == 1 && only(KIND(MEMCPY2))->peer.bytes == 32);
    EXPECT(only(KIND(MEMSET))->fill.value == 9 && only(KIND(MEMSET))->fill.start >= copy->end);
    EXPECT(only(KIND(SYNCHRONIZATION))->sync.type ==
           CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE);
}

CASE(graph_nodes_share_the_id_of_their_launch)
{
    cudaStream_t stream = begin_capture(cudaStreamCaptureModeGlobal);
    launch("first", stream);
    launch("second", stream);
    cudaGraphExec_t graph = end_capture(stream);
    trace_kernels_and_calls();
    OK(cudaGraphLaunch(graph, stream));
    finish();
    const CUpti_ActivityKernel9 *first = kernel_record("first"), *second = kernel_record("second");
    const CUpti_ActivityAPI *call = call_record(KIND(RUNTIME), "cudaGraphLaunch_v10000");
    EXPECT(call && first->correlationId == call->correlationId);
    EXPECT(second->correlationId == call->correlationId && second->start == first->end);
    EXPECT(first->graphId && first->graphNodeId != second->graphNodeId);
}

CASE(one_unfinished_record_withholds_its_buffer_until_forced)
{
    trace_kernels();
    launch("done", NULL);
    OK(cudaDeviceSynchronize());
    launch(ENDLESS, NULL);
    OK(cuptiActivityFlushAll(0));
    EXPECT(collector.completions == 0);
    OK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    EXPECT(kernel_record("done")->end > 0);
    EXPECT(kernel_record(ENDLESS)->start == 0 && kernel_record(ENDLESS)->end == 0);
}

CASE(the_worker_delivers_only_full_buffers_and_out_of_order)
{
    collector.buffer_size = 100 * sizeof(CUpti_ActivityKernel10);
    trace_kernels();
    for (int i = 0; i < 250; i++)
        launch("work", NULL);
    while (collector.completions < 2)
        usleep(1000);
    EXPECT(collector.record_count == 200 && collector.requests == 3);
    EXPECT(!pthread_equal(collector.completing_thread, pthread_self()));
    size_t inversions = 0;
    for (size_t i = 1; i < 100; i++)
        inversions += collector.records[i].kernel.start < collector.records[i - 1].kernel.start;
    EXPECT(inversions > 0);
    finish();
    EXPECT(collector.record_count == 250);
}

CASE(a_refused_buffer_counts_as_dropped_until_read)
{
    collector.buffer_size = 0;
    trace_kernels();
    launch("work", NULL);
    launch("work", NULL);
    EXPECT(dropped() == 2);
    EXPECT(dropped() == 0);
}

CASE(the_serial_kernel_kind_serialises)
{
    register_collector();
    enable(KIND(KERNEL));
    EXPECT(cuptiActivityEnable(KIND(CONCURRENT_KERNEL)) == CUPTI_ERROR_NOT_COMPATIBLE);
    launch("left_5000us", new_stream(cudaStreamNonBlocking));
    launch("right", new_stream(cudaStreamNonBlocking));
    finish();
    EXPECT(kernel_record("right")->start >= kernel_record("left_5000us")->end);
}

CASE(finalising_kills_names_and_restarts_ids)
{
    kernel_named("work");
    trace_kernels_and_calls();
    launch("work", NULL);
    finish();
    CUpti_ActivityKernel9 first = *kernel_record("work");
    OK(cuptiFinalize());
    EXPECT(strcmp(first.name, "work") != 0);
    trace_kernels_and_calls();
    launch("work", NULL);
    finish();
    EXPECT(kernel_record("work")->correlationId == first.correlationId);
}

static void finalise(void)
{
    OK(cuptiFinalize());
}

CASE(finalising_from_an_exit_callback_synchronises_and_loses_the_unflushed)
{
    cudaStream_t other = new_stream(cudaStreamNonBlocking);
    trace_kernels();
    at_driver_call(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, CUPTI_API_EXIT, finalise);
    launch("slow_50000us", other);
    OK(cudaStreamSynchronize(NULL));
    OK(cudaStreamQuery(other));
    EXPECT(collector.completions == 0);
    EXPECT(cuptiActivityFlushAll(0) == CUPTI_ERROR_INVALID_OPERATION);
}

CASE(there_is_one_subscriber)
{
    CUpti_SubscriberHandle first, second;
    char holder[32] = "";
    CUpti_SubscriberParams named = {sizeof named, "first", holder, sizeof holder};
    OK(cuptiSubscribe_v2(&first, NULL, NULL, &named));
    EXPECT(cuptiSubscribe(&second, NULL, NULL) == 39);
    EXPECT(cuptiSubscribe_v2(&second, NULL, NULL, &named) == 39 && strcmp(holder, "first") == 0);
    OK(cuptiUnsubscribe(first));
    OK(cuptiSubscribe(&second, NULL, NULL));
}

static char calls_seen[256];

static void note_call(void *argument, CUpti_CallbackDomain domain, CUpti_CallbackId cbid,
                      const void *data)
{
    const char *name;
    size_t length = strlen(argument);
    bool entering = ((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_ENTER;
    OK(cuptiGetCallbackName(domain, cbid, &name));
    snprintf(calls_seen + length, sizeof calls_seen - length, "%c%s", entering ? '>' : '<', name);
}

CASE(callbacks_nest)
{
    CUpti_SubscriberHandle subscriber;
    OK(cudaSetDevice(0));
    OK(cuptiSubscribe(&subscriber, note_call, calls_seen));
    OK(cuptiEnableAllDomains(1, subscriber));
    OK(cudaDeviceSynchronize());
    EXPECT(strcmp(calls_seen, ">cudaDeviceSynchronize_v3020>cuCtxSynchronize_v2"
                              "<cuCtxSynchronize_v2<cudaDeviceSynchronize_v3020") == 0);
}

static size_t bytes_stolen;

static void refuse(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = NULL;
    *size = *max_records = 0;
}

static void steal(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid)
{
    (void)context, (void)stream, (void)buffer, (void)size;
    bytes_stolen += valid;
}

CASE(a_second_registration_takes_the_first_ones_buffers)
{
    trace_kernels();
    launch("work", NULL);
    OK(cuptiActivityRegisterCallbacks(refuse, steal));
    finish();
    EXPECT(collector.completions == 0 && bytes_stolen > 0);
}

static uint64_t microseconds(void)
{
    return realtime() / 1000;
}

CASE(a_custom_clock_times_everything)
{
    uint64_t before = microseconds();
    OK(cuptiActivityRegisterTimestampCallback(microseconds));
    trace_kernels();
    launch("work_20000us", NULL);
    finish();
    const CUpti_ActivityKernel9 *kernel = kernel_record("work_20000us");
    EXPECT(before <= kernel->start && kernel->end <= microseconds() + 1);
    EXPECT(kernel->end - kernel->start > 19900 && kernel->end - kernel->start < 20100);
}

static void *launch_many(void *stream)
{
    for (int i = 0; i < 2000; i++)
        launch("work_1us", stream);
    return NULL;
}

CASE(flushing_beside_launching_threads_loses_nothing)
{
    pthread_t threads[3];
    kernel_named("work_1us");
    collector.buffer_size = 4096;
    trace_kernels();
    for (size_t i = 0; i < 3; i++)
        OK(pthread_create(&threads[i], NULL, launch_many, cudaStreamPerThread));
    for (size_t i = 0; i < 3; i++)
        while (pthread_tryjoin_np(threads[i], NULL) != 0)
            OK(cuptiActivityFlushAll(0));
    finish();
    EXPECT(collector.record_count == 6000 && collector.requests == collector.completions);
}
