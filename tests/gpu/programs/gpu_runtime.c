/* gpu.h on cudart. Each call has one prototype in 12.9 and 13, so one object links with either. */
#include "gpu.h"

#include <cuda_runtime_api.h>
#include <err.h>
#include <stdlib.h>

#define CALL(call) check(call, #call)

static cudaKernel_t kernels[KERNEL_COUNT];
static _Thread_local cudaStream_t stream;
static _Thread_local cudaEvent_t event;
static _Thread_local cudaGraphExec_t graph;

static void check(cudaError_t error, const char *call)
{
    if (error != cudaSuccess)
        errx(EXIT_FAILURE, "CUDA runtime error %d from %s", (int)error, call);
}

void gpu_open(void)
{
    cudaLibrary_t library;

    gpu_open_thread();
    CALL(cudaLibraryLoadData(&library, kernels_ptx, NULL, NULL, 0, NULL, NULL, 0));
    for (enum kernel kernel = 0; kernel < KERNEL_COUNT; kernel++)
        CALL(cudaLibraryGetKernel(&kernels[kernel], library, kernel_name(kernel)));
}

void gpu_open_thread(void)
{
    CALL(cudaSetDevice(0));
    CALL(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CALL(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
}

void *gpu_stream(void)
{
    return stream;
}

gpu_address gpu_allocate(size_t bytes)
{
    void *address;
    CALL(cudaMalloc(&address, bytes));
    return (gpu_address)address;
}

void gpu_free(gpu_address address)
{
    CALL(cudaFree((void *)address));
}

void *gpu_allocate_pinned(size_t bytes)
{
    void *memory;
    CALL(cudaMallocHost(&memory, bytes));
    return memory;
}

void gpu_upload(gpu_address to, const void *from, size_t bytes)
{
    CALL(cudaMemcpyAsync((void *)to, from, bytes, cudaMemcpyHostToDevice, stream));
}

void gpu_download(void *to, gpu_address from, size_t bytes)
{
    CALL(cudaMemcpyAsync(to, (const void *)from, bytes, cudaMemcpyDeviceToHost, stream));
}

void gpu_clear(gpu_address address, size_t bytes)
{
    CALL(cudaMemsetAsync((void *)address, 0, bytes, stream));
}

void gpu_launch(enum kernel kernel, unsigned rows, unsigned columns,
                struct kernel_arguments arguments)
{
    void *pointers[] = {KERNEL_ARGUMENT_POINTERS(arguments)};
    dim3 grid = {rows, 1, 1};
    dim3 block = {columns, 1, 1};
    CALL(cudaLaunchKernel(kernels[kernel], grid, block, pointers, 0, stream));
}

void gpu_call_host(void (*function)(void *unused))
{
    CALL(cudaLaunchHostFunc(stream, function, NULL));
}

void gpu_wait_for_stream(void)
{
    CALL(cudaStreamSynchronize(stream));
}

void gpu_wait_for_device(void)
{
    CALL(cudaDeviceSynchronize());
}

void gpu_wait_for_event(void)
{
    CALL(cudaEventRecord(event, stream));
    CALL(cudaEventSynchronize(event));
}

void gpu_download_and_wait(void *to, gpu_address from, size_t bytes)
{
    CALL(cudaEventRecord(event, stream));
    CALL(cudaStreamWaitEvent(NULL, event, 0));
    CALL(cudaMemcpy(to, (const void *)from, bytes, cudaMemcpyDeviceToHost));
}

void gpu_ignore_other_captures(void)
{
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    CALL(cudaThreadExchangeStreamCaptureMode(&mode));
}

void gpu_capture_graph(void (*enqueue)(void))
{
    cudaGraph_t captured;
    CALL(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    enqueue();
    CALL(cudaStreamEndCapture(stream, &captured));
    CALL(cudaGraphInstantiateWithFlags(&graph, captured, 0));
}

void gpu_launch_graph(void)
{
    CALL(cudaGraphLaunch(graph, stream));
}
