#include "selftest/harness.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
    const char *name;
    void (*run)(void);
} cases[128];
static size_t case_count;

void add_case(const char *name, void (*run)(void))
{
    EXPECT(case_count < sizeof cases / sizeof cases[0]);
    cases[case_count].name = name;
    cases[case_count++].run = run;
}

void expectation_failed(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    exit(1);
}

cudaKernel_t kernel_named(const char *name)
{
    static cudaLibrary_t library;
    cudaKernel_t kernel;
    if (!library)
        OK(cudaLibraryLoadData(&library, "any image", NULL, NULL, 0, NULL, NULL, 0));
    OK(cudaLibraryGetKernel(&kernel, library, name));
    return kernel;
}

void launch(const char *name, cudaStream_t stream)
{
    OK(cudaLaunchKernel(kernel_named(name), (dim3){2, 3, 4}, (dim3){32, 1, 1}, NULL, 0, stream));
}

cudaStream_t new_stream(unsigned flags)
{
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

cudaEvent_t new_event(void)
{
    cudaEvent_t event;
    OK(cudaEventCreate(&event));
    return event;
}

void *device_memory(size_t size)
{
    void *memory;
    OK(cudaMalloc(&memory, size));
    return memory;
}

cudaStream_t begin_capture(enum cudaStreamCaptureMode mode)
{
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    OK(cudaStreamBeginCapture(stream, mode));
    return stream;
}

cudaGraphExec_t end_capture(cudaStream_t stream)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    OK(cudaGraphDestroy(graph));
    return executable;
}

static void *run_function(void *function)
{
    ((void (*)(void))function)();
    return NULL;
}

void on_another_thread(void (*run)(void))
{
    pthread_t thread;
    OK(pthread_create(&thread, NULL, run_function, (void *)run));
    OK(pthread_join(thread, NULL));
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < case_count; i++) {
        if (argc < 2) {
            puts(cases[i].name);
        } else if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    EXPECT(argc < 2);
    return 0;
}
