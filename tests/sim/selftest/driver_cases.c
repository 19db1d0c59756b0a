/* The simulated driver and runtime, as a program sees them. No case needs a control. */
#include "selftest/harness.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ADDRESS(pointer) ((CUdeviceptr)(uintptr_t)(pointer))

static cudaStream_t shared_stream;

static enum cudaStreamCaptureStatus capture_status(cudaStream_t stream)
{
    enum cudaStreamCaptureStatus status;
    OK(cudaStreamIsCapturing(stream, &status));
    return status;
}

static void make_wait(cudaStream_t waiter, cudaStream_t awaited)
{
    cudaEvent_t event = new_event();
    OK(cudaEventRecord(event, awaited));
    OK(cudaStreamWaitEvent(waiter, event, 0));
}

CASE(devices_say_that_they_are_simulated)
{
    int count;
    struct cudaDeviceProp properties;
    EXPECT(cuDeviceGetCount(&count) == CUDA_ERROR_NOT_INITIALIZED);
    OK(cudaGetDeviceCount(&count));
    EXPECT(count == 2);
    OK(cudaGetDeviceProperties(&properties, 1));
    EXPECT(strcmp(properties.name, "Simulated GPU") == 0);
    EXPECT(properties.warpSize == 32 && properties.sharedMemPerBlock == 49152);
    EXPECT(cudaSetDevice(2) == cudaErrorInvalidDevice);
    EXPECT(strcmp(cudaGetErrorName(cudaGetLastError()), "cudaErrorInvalidDevice") == 0);
    OK(cudaGetLastError());
}

CASE(work_completes_asynchronously)
{
    cudaStream_t busy = new_stream(cudaStreamNonBlocking), idle = new_stream(cudaStreamNonBlocking);
    cudaEvent_t event = new_event();
    launch(ENDLESS, busy);
    OK(cudaEventRecord(event, busy));
    EXPECT(cudaStreamQuery(busy) == cudaErrorNotReady);
    EXPECT(cudaEventQuery(event) == cudaErrorNotReady);
    OK(cudaStreamSynchronize(idle));
    OK(cudaStreamSynchronize(NULL));
    make_wait(idle, busy);
    EXPECT(cudaStreamQuery(idle) == cudaErrorNotReady);
}

CASE(a_name_sets_a_duration_and_syncs_wait_for_it)
{
    cudaEvent_t start = new_event(), end = new_event();
    float milliseconds;
    OK(cudaEventRecord(start, NULL));
    launch("slow_10000us", NULL);
    launch("slow_10000us", NULL);
    OK(cudaEventRecord(end, NULL));
    OK(cudaDeviceSynchronize());
    OK(cudaEventElapsedTime(&milliseconds, start, end));
    EXPECT(milliseconds >= 20);
}

CASE(the_legacy_stream_orders_blocking_streams)
{
    cudaStream_t blocking = new_stream(cudaStreamDefault);
    launch(ENDLESS, cudaStreamPerThread);
    OK(cudaStreamQuery(blocking));
    launch("after", NULL);
    launch("after", blocking);
    EXPECT(cudaStreamQuery(blocking) == cudaErrorNotReady);
}

static void expect_own_stream_idle(void)
{
    OK(cudaStreamQuery(cudaStreamPerThread));
}

CASE(each_thread_has_its_own_stream)
{
    launch(ENDLESS, cudaStreamPerThread);
    on_another_thread(expect_own_stream_idle);
}

CASE(contexts_are_independent)
{
    CUcontext created;
    launch(ENDLESS, NULL);
    OK(cuCtxCreate(&created, NULL, 0, 0));
    OK(cuCtxSynchronize());
    OK(cuCtxDestroy(created));
    EXPECT(cudaStreamQuery(NULL) == cudaErrorNotReady);
    OK(cudaSetDevice(1));
    OK(cudaDeviceSynchronize());
}

CASE(copies_and_memsets_move_data)
{
    char text[] = "abcdefgh", back[sizeof text] = "";
    char *first = device_memory(sizeof text);
    OK(cudaSetDevice(1));
    char *second = device_memory(sizeof text);
    OK(cudaMemcpy(first, text, sizeof text, cudaMemcpyHostToDevice));
    OK(cudaMemcpyPeer(second, 1, first, 0, sizeof text));
    OK(cuMemsetD16(ADDRESS(second), 'x' | 'y' << 8, 2));
    OK(cudaMemcpyAsync(back, second, sizeof text, cudaMemcpyDefault, NULL));
    EXPECT(strcmp(back, "xyxyefgh") == 0);
    OK(cudaMemcpy2D(back, 2, first, 4, 2, 2, cudaMemcpyDeviceToHost));
    EXPECT(strcmp(back, "abefefgh") == 0);
    EXPECT(cudaMemset(first, 0, sizeof text + 1) == cudaErrorInvalidValue);
}

CASE(arrays_and_batches_move_data)
{
    char text[] = "abcdefg", back[sizeof text] = "";
    CUdeviceptr to = ADDRESS(device_memory(sizeof text)), from = ADDRESS(text);
    size_t size = sizeof text;
    CUarray array;
    OK(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){size, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1}));
    OK(cuMemcpyBatchAsync(&to, &from, &size, 1, NULL, NULL, 0, cudaStreamPerThread));
    OK(cuMemcpyDtoA(array, 0, to, size));
    OK(cuMemcpyAtoH(back, array, 2, size - 2));
    EXPECT(strcmp(back, "cdefg") == 0);
    OK(cuArrayDestroy(array));
}

CASE(device_memory_is_limited)
{
    void *memory;
    EXPECT(cudaMalloc(&memory, (size_t)81 << 30) == cudaErrorMemoryAllocation);
}

static void try_cuda(void *result)
{
    *(cudaError_t *)result = cudaStreamQuery(NULL);
}

CASE(host_functions_run_before_a_sync_returns_and_cannot_use_cuda)
{
    cudaError_t result = cudaSuccess;
    launch("first_2000us", NULL);
    OK(cudaLaunchHostFunc(NULL, try_cuda, &result));
    OK(cudaStreamSynchronize(NULL));
    EXPECT(result == cudaErrorNotPermitted);
}

CASE(names_need_the_right_kind_of_handle_and_expire)
{
    CUlibrary library;
    CUkernel kernel;
    CUfunction function;
    const char *name;
    OK(cudaSetDevice(0));
    OK(cuLibraryLoadData(&library, "any image", NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&kernel, library, "named"));
    OK(cuKernelGetFunction(&function, kernel));
    EXPECT(cuFuncGetName(&name, (CUfunction)kernel) == CUDA_ERROR_INVALID_HANDLE);
    EXPECT(cuKernelGetName(&name, (CUkernel)function) == CUDA_ERROR_INVALID_HANDLE);
    OK(cuFuncGetName(&name, function));
    EXPECT(strcmp(name, "named") == 0);
    OK(cuLibraryUnload(library));
    EXPECT(strcmp(name, "named") != 0);
}

static void launch_into_shared_stream(void)
{
    launch(ENDLESS, shared_stream);
}

CASE(capture_spreads_through_events_and_threads_and_runs_nothing)
{
    shared_stream = new_stream(cudaStreamNonBlocking);
    cudaStream_t origin = begin_capture(cudaStreamCaptureModeGlobal);
    launch("root", origin);
    make_wait(shared_stream, origin);
    EXPECT(capture_status(shared_stream) == cudaStreamCaptureStatusActive);
    on_another_thread(launch_into_shared_stream);
    make_wait(origin, shared_stream);
    cudaGraphExec_t graph = end_capture(origin);
    EXPECT(capture_status(shared_stream) == cudaStreamCaptureStatusNone);
    OK(cudaDeviceSynchronize());
    OK(cudaGraphLaunch(graph, origin));
    EXPECT(cudaStreamQuery(origin) == cudaErrorNotReady);
}

CASE(an_unjoined_branch_fails_the_capture)
{
    cudaGraph_t graph;
    cudaStream_t branch = new_stream(cudaStreamNonBlocking);
    cudaStream_t origin = begin_capture(cudaStreamCaptureModeGlobal);
    make_wait(branch, origin);
    launch("stray", branch);
    EXPECT(cudaStreamEndCapture(origin, &graph) == cudaErrorStreamCaptureUnjoined);
}

static void synchronize_illegally(void)
{
    EXPECT(cudaDeviceSynchronize() == cudaErrorStreamCaptureUnsupported);
}

CASE(a_device_sync_on_any_thread_invalidates_a_capture)
{
    cudaGraph_t graph;
    cudaStream_t stream = begin_capture(cudaStreamCaptureModeRelaxed);
    on_another_thread(synchronize_illegally);
    EXPECT(capture_status(stream) == cudaStreamCaptureStatusInvalidated);
    EXPECT(cudaStreamEndCapture(stream, &graph) == cudaErrorStreamCaptureInvalidated && !graph);
    OK(cudaStreamSynchronize(stream));
}

static void allocate_relaxed_then_global(void)
{
    void *memory;
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    OK(cudaThreadExchangeStreamCaptureMode(&mode));
    OK(cudaMalloc(&memory, 1));
    OK(cudaThreadExchangeStreamCaptureMode(&mode));
    EXPECT(cudaMalloc(&memory, 1) == cudaErrorStreamCaptureUnsupported);
}

CASE(a_global_capture_restricts_other_threads)
{
    begin_capture(cudaStreamCaptureModeGlobal);
    on_another_thread(allocate_relaxed_then_global);
}

CASE(asking_about_the_legacy_stream_fails_but_keeps_the_capture)
{
    enum cudaStreamCaptureStatus status;
    cudaStream_t blocking = new_stream(cudaStreamDefault);
    OK(cudaStreamBeginCapture(blocking, cudaStreamCaptureModeGlobal));
    EXPECT(cudaStreamIsCapturing(NULL, &status) == cudaErrorStreamCaptureImplicit);
    EXPECT(capture_status(blocking) == cudaStreamCaptureStatusActive);
    EXPECT(cudaStreamSynchronize(blocking) == cudaErrorStreamCaptureUnsupported);
    EXPECT(capture_status(blocking) == cudaStreamCaptureStatusInvalidated);
}

CASE(built_graphs_run_their_nodes_on_each_launch)
{
    char text[] = "....";
    void *memory = device_memory(4);
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddMemsetNode(&node, graph, NULL, 0,
                              &(struct cudaMemsetParams){memory, 4, 'z', 1, 4, 1}));
    OK(cudaGraphAddMemcpyNode1D(&node, graph, &node, 1, text, memory, 4, cudaMemcpyDefault));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    EXPECT(strcmp(text, "....") == 0);

    cudaStream_t stream = begin_capture(cudaStreamCaptureModeGlobal);
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaGraphLaunch(end_capture(stream), stream));
    OK(cudaStreamSynchronize(stream));
    EXPECT(strcmp(text, "zzzz") == 0);
}

CASE(calls_leave_errno_alone)
{
    errno = EDOM;
    launch("first_100us", NULL);
    OK(cudaDeviceSynchronize());
    EXPECT(errno == EDOM);
}

CASE(a_forked_child_cannot_use_cuda)
{
    int status;
    OK(cudaSetDevice(0));
    if (fork() == 0)
        _exit(cudaDeviceSynchronize());
    EXPECT(wait(&status) > 0 && WEXITSTATUS(status) == cudaErrorInitializationError);
}
