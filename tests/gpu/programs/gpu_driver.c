/* gpu.h on the driver API, loaded at run time so that building needs no libcuda. */
#include "gpu.h"

#include "symbols.h"

#include <cuda.h>
#include <err.h>
#include <stdlib.h>

/* cuda.h's macros turn each name into the versioned symbol that matches its prototype. */
#define DRIVER_FUNCTIONS(X)              \
    X(cuInit)                            \
    X(cuDeviceGet)                       \
    X(cuDevicePrimaryCtxRetain)          \
    X(cuCtxSetCurrent)                   \
    X(cuCtxSynchronize)                  \
    X(cuModuleLoadData)                  \
    X(cuModuleGetFunction)               \
    X(cuMemAlloc)                        \
    X(cuMemFree)                         \
    X(cuMemAllocHost)                    \
    X(cuMemcpyHtoDAsync)                 \
    X(cuMemcpyDtoHAsync)                 \
    X(cuMemcpyDtoH)                      \
    X(cuEventCreate)                     \
    X(cuEventRecord)                     \
    X(cuEventSynchronize)                \
    X(cuStreamWaitEvent)                 \
    X(cuThreadExchangeStreamCaptureMode) \
    X(cuMemsetD8Async)                   \
    X(cuLaunchKernel)                    \
    X(cuLaunchHostFunc)                  \
    X(cuStreamCreate)                    \
    X(cuStreamSynchronize)               \
    X(cuStreamBeginCapture)              \
    X(cuStreamEndCapture)                \
    X(cuGraphInstantiateWithFlags)       \
    X(cuGraphLaunch)

#define STRING(symbol) #symbol
#define CALL(call) check(driver.call, #call)

static struct {
#define X(name) __typeof__(name) *name;
    DRIVER_FUNCTIONS(X)
#undef X
} driver;

static CUcontext context;
static CUfunction functions[KERNEL_COUNT];
static _Thread_local CUstream stream;
static _Thread_local CUevent event;
static _Thread_local CUgraphExec graph;

static void check(CUresult result, const char *call)
{
    if (result != CUDA_SUCCESS)
        errx(EXIT_FAILURE, "CUDA driver error %d from %s", (int)result, call);
}

static void load_driver(void)
{
    void *library = required(dlopen("libcuda.so.1", RTLD_NOW));
#define X(name) driver.name = required(dlsym(library, STRING(name)));
    DRIVER_FUNCTIONS(X)
#undef X
}

void gpu_open(void)
{
    CUdevice device;
    CUmodule module;

    load_driver();
    CALL(cuInit(0));
    CALL(cuDeviceGet(&device, 0));
    /* The primary context is the one that cuBLAS works in. */
    CALL(cuDevicePrimaryCtxRetain(&context, device));
    gpu_open_thread();
    CALL(cuModuleLoadData(&module, kernels_ptx));
    for (enum kernel kernel = 0; kernel < KERNEL_COUNT; kernel++)
        CALL(cuModuleGetFunction(&functions[kernel], module, kernel_name(kernel)));
}

void gpu_open_thread(void)
{
    CALL(cuCtxSetCurrent(context));
    CALL(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CALL(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
}

void *gpu_stream(void)
{
    return stream;
}

gpu_address gpu_allocate(size_t bytes)
{
    CUdeviceptr address;
    CALL(cuMemAlloc(&address, bytes));
    return address;
}

void gpu_free(gpu_address address)
{
    CALL(cuMemFree(address));
}

void *gpu_allocate_pinned(size_t bytes)
{
    void *memory;
    CALL(cuMemAllocHost(&memory, bytes));
    return memory;
}

void gpu_upload(gpu_address to, const void *from, size_t bytes)
{
    CALL(cuMemcpyHtoDAsync(to, from, bytes, stream));
}

void gpu_download(void *to, gpu_address from, size_t bytes)
{
    CALL(cuMemcpyDtoHAsync(to, from, bytes, stream));
}

void gpu_clear(gpu_address address, size_t bytes)
{
    CALL(cuMemsetD8Async(address, 0, bytes, stream));
}

void gpu_launch(enum kernel kernel, unsigned rows, unsigned columns,
                struct kernel_arguments arguments)
{
    void *pointers[] = {KERNEL_ARGUMENT_POINTERS(arguments)};
    CALL(cuLaunchKernel(functions[kernel], rows, 1, 1, columns, 1, 1, 0, stream, pointers, NULL));
}

void gpu_call_host(void (*function)(void *unused))
{
    CALL(cuLaunchHostFunc(stream, function, NULL));
}

void gpu_wait_for_stream(void)
{
    CALL(cuStreamSynchronize(stream));
}

void gpu_wait_for_device(void)
{
    CALL(cuCtxSynchronize());
}

void gpu_wait_for_event(void)
{
    CALL(cuEventRecord(event, stream));
    CALL(cuEventSynchronize(event));
}

void gpu_download_and_wait(void *to, gpu_address from, size_t bytes)
{
    CALL(cuEventRecord(event, stream));
    CALL(cuStreamWaitEvent(NULL, event, 0));
    CALL(cuMemcpyDtoH(to, from, bytes));
}

void gpu_ignore_other_captures(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CALL(cuThreadExchangeStreamCaptureMode(&mode));
}

void gpu_capture_graph(void (*enqueue)(void))
{
    CUgraph captured;
    CALL(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    enqueue();
    CALL(cuStreamEndCapture(stream, &captured));
    CALL(cuGraphInstantiateWithFlags(&graph, captured, 0));
}

void gpu_launch_graph(void)
{
    CALL(cuGraphLaunch(graph, stream));
}
