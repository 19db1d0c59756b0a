/*
 * A CUDA program whose calls are its arguments, so that a test can state a workload in one line:
 *
 *     script repeat 6 { upload launch forward launch sgd sync }
 *
 * Every kernel's grid.x is the pass, from 1, of the outermost `repeat` around it, or 999 outside
 * any. A trace therefore shows by itself which iterations it holds. `in PASS`, `every PASSES` and
 * `if-file PATH` run their block only then.
 */
#include <cuda_profiler_api.h>
#include <cuda_runtime_api.h>
#include <malloc.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MOST_HANDLES 64
#define MOST_KERNELS 256
#define NO_PASS 999
#define BYTES 256

#define CHECK(call) check(call, #call)

struct frame {
    char **word;
    unsigned pass;
    cudaStream_t stream;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cudaStream_t streams[MOST_HANDLES];
static cudaEvent_t events[MOST_HANDLES];
static cudaGraphExec_t graphs[MOST_HANDLES];
static nvtxRangeId_t ranges[MOST_HANDLES];
static void *blocks[MOST_HANDLES];
static pthread_t threads[MOST_HANDLES];
static size_t thread_count;
static char host_bytes[BYTES];

static void check(cudaError_t error, const char *call)
{
    if (error == cudaSuccess)
        return;
    (void)fprintf(stderr, "script: %s gave %s\n", call, cudaGetErrorName(error));
    exit(70);
}

static const char *text(struct frame *frame)
{
    if (!*frame->word) {
        (void)fprintf(stderr, "script: it ends too soon\n");
        exit(64);
    }
    return *frame->word++;
}

static unsigned number(struct frame *frame)
{
    return (unsigned)strtoul(text(frame), NULL, 10);
}

static unsigned handle(struct frame *frame)
{
    return number(frame) % MOST_HANDLES;
}

static void *device_bytes(void)
{
    static _Thread_local void *memory;
    if (!memory)
        CHECK(cudaMalloc(&memory, BYTES));
    return memory;
}

static void *peer_bytes(void)
{
    void *memory = NULL;
    CHECK(cudaSetDevice(1));
    CHECK(cudaMalloc(&memory, BYTES));
    CHECK(cudaSetDevice(0));
    return memory;
}

static cudaKernel_t kernel_named(const char *name)
{
    static cudaLibrary_t library;
    static struct {
        const char *name;
        cudaKernel_t kernel;
    } known[MOST_KERNELS];
    pthread_mutex_lock(&lock);
    if (!library)
        CHECK(cudaLibraryLoadData(&library, "image", NULL, NULL, 0, NULL, NULL, 0));
    size_t i = 0;
    while (i + 1 < MOST_KERNELS && known[i].name && strcmp(known[i].name, name) != 0)
        i++;
    if (!known[i].name)
        CHECK(cudaLibraryGetKernel(&known[i].kernel, library, known[i].name = name));
    pthread_mutex_unlock(&lock);
    return known[i].kernel;
}

static void run(struct frame *frame);

static void skip_block(struct frame *frame)
{
    int depth = 0;
    do {
        const char *word = text(frame);
        depth += (strcmp(word, "{") == 0) - (strcmp(word, "}") == 0);
    } while (depth > 0);
}

static struct frame block_at(const struct frame *frame)
{
    return (struct frame){frame->word + 1, frame->pass, frame->stream};
}

static void do_repeat(struct frame *frame)
{
    unsigned count = number(frame);
    for (unsigned pass = 1; pass <= count; pass++) {
        struct frame body = block_at(frame);
        body.pass = frame->pass == NO_PASS ? pass : frame->pass;
        run(&body);
    }
    skip_block(frame);
}

static void run_block_if(struct frame *frame, bool condition)
{
    if (condition) {
        struct frame body = block_at(frame);
        run(&body);
    }
    skip_block(frame);
}

/* `fork { ... }`, and waits for the child. */
static void do_fork(struct frame *frame)
{
    pid_t child = fork();
    run_block_if(frame, child == 0);
    if (child == 0)
        exit(0);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
        abort();
}

static void *thread_main(void *body)
{
    run(body);
    free(body);
    return NULL;
}

static void do_thread(struct frame *frame)
{
    struct frame *body = malloc(sizeof *body);
    if (!body || thread_count == MOST_HANDLES)
        abort();
    *body = block_at(frame);
    if (pthread_create(&threads[thread_count++], NULL, thread_main, body) != 0)
        abort();
    skip_block(frame);
}

static void do_join(struct frame *frame)
{
    (void)frame;
    while (thread_count > 0)
        pthread_join(threads[--thread_count], NULL);
}

static void do_launch(struct frame *frame)
{
    CHECK(cudaLaunchKernel(kernel_named(text(frame)), (dim3){frame->pass, 1, 1}, (dim3){32, 1, 1},
                           NULL, 0, frame->stream));
}

/* Stream 0 is the legacy stream. */
static void do_stream(struct frame *frame)
{
    unsigned index = handle(frame);
    pthread_mutex_lock(&lock);
    if (index > 0 && !streams[index])
        CHECK(cudaStreamCreateWithFlags(&streams[index], cudaStreamNonBlocking));
    pthread_mutex_unlock(&lock);
    frame->stream = streams[index];
}

static void do_record(struct frame *frame)
{
    cudaEvent_t *event = &events[handle(frame)];
    if (!*event)
        CHECK(cudaEventCreate(event));
    CHECK(cudaEventRecord(*event, frame->stream));
}

static void do_end_capture(struct frame *frame)
{
    cudaGraph_t graph = NULL;
    CHECK(cudaStreamEndCapture(frame->stream, &graph));
    CHECK(cudaGraphInstantiate(&graphs[handle(frame)], graph, 0));
}

/* `domain-push DOMAIN NAME`, with a registered string. */
static void do_domain_push(struct frame *frame)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA(text(frame));
    nvtxEventAttributes_t event = {.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
    event.message.registered = nvtxDomainRegisterStringA(domain, text(frame));
    nvtxDomainRangePushEx(domain, &event);
}

static void do_start(struct frame *frame)
{
    nvtxRangeId_t *range = &ranges[handle(frame)];
    *range = nvtxRangeStartA(text(frame));
}

/* `malloc HANDLE BYTES` */
static void do_malloc(struct frame *frame)
{
    void **block = &blocks[handle(frame)];
    CHECK(cudaMalloc(block, number(frame)));
}

static void do_malloc_host(struct frame *frame)
{
    void **block = &blocks[handle(frame)];
    CHECK(cudaMallocHost(block, number(frame)));
}

/* `upload-pageable HANDLE BYTES`, into a block from `malloc`. */
static void do_upload_pageable(struct frame *frame)
{
    void *block = blocks[handle(frame)];
    size_t bytes = number(frame);
    void *source = calloc(1, bytes);
    CHECK(cudaMemcpy(block, source, bytes, cudaMemcpyHostToDevice));
    free(source);
}

/* Waits for a file, so that a test can look at a job that is still running. */
static void do_await(struct frame *frame)
{
    const char *path = text(frame);
    for (int tries = 0; tries < 6000 && access(path, F_OK) != 0; tries++)
        usleep(10000);
}

static long milliseconds_of_cpu(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

/* `spin MS` uses that much of the CPU's time. */
static void do_spin(struct frame *frame)
{
    long end = milliseconds_of_cpu() + number(frame);
    while (milliseconds_of_cpu() < end)
        continue;
}

/* `rename FROM TO` */
static void do_rename(struct frame *frame)
{
    const char *from = text(frame);
    (void)rename(from, text(frame));
}

/* clang-format off */
#define ONE_LINERS(X) \
    X(in, "in", run_block_if(frame, number(frame) == frame->pass)) \
    X(every, "every", run_block_if(frame, frame->pass % number(frame) == 0)) \
    X(if_file, "if-file", run_block_if(frame, access(text(frame), F_OK) == 0)) \
    X(device, "device", CHECK(cudaSetDevice((int)number(frame)))) \
    X(upload, "upload", CHECK(cudaMemcpyAsync(device_bytes(), host_bytes, BYTES, cudaMemcpyHostToDevice, frame->stream))) \
    X(fetch, "fetch", CHECK(cudaMemcpyAsync(host_bytes, device_bytes(), BYTES, cudaMemcpyDeviceToHost, NULL)); CHECK(cudaStreamSynchronize(NULL))) \
    X(download, "download", CHECK(cudaMemcpy(host_bytes, device_bytes(), BYTES, cudaMemcpyDeviceToHost))) \
    X(peer, "peer-copy", CHECK(cudaMemcpyPeerAsync(peer_bytes(), 1, device_bytes(), 0, BYTES, frame->stream))) \
    X(memset, "memset", CHECK(cudaMemsetAsync(device_bytes(), 0, BYTES, frame->stream))) \
    X(free, "free", CHECK(cudaFree(blocks[handle(frame)]))) \
    X(sync, "sync", CHECK(cudaDeviceSynchronize())) \
    X(sync_stream, "sync-stream", CHECK(cudaStreamSynchronize(frame->stream))) \
    X(sync_event, "sync-event", CHECK(cudaEventSynchronize(events[handle(frame)]))) \
    X(wait, "wait", CHECK(cudaStreamWaitEvent(frame->stream, events[handle(frame)], 0))) \
    X(capture, "capture", CHECK(cudaStreamBeginCapture(frame->stream, cudaStreamCaptureModeRelaxed))) \
    X(graph, "graph", CHECK(cudaGraphLaunch(graphs[handle(frame)], frame->stream))) \
    X(profiler_start, "profiler-start", CHECK(cudaProfilerStart())) \
    X(profiler_stop, "profiler-stop", CHECK(cudaProfilerStop())) \
    X(push, "push", nvtxRangePushA(text(frame))) \
    X(push_wide, "push-wide", nvtxRangePushW(L"\u00e9tape \u2603")) \
    X(pop, "pop", nvtxRangePop()) \
    X(mark, "mark", nvtxMarkA(text(frame))) \
    X(end, "end", nvtxRangeEnd(ranges[handle(frame)])) \
    X(domain_pop, "domain-pop", nvtxDomainRangePop(nvtxDomainCreateA(text(frame)))) \
    X(sleep, "sleep", usleep(1000 * number(frame))) \
    X(print, "print", (void)(puts(text(frame)) + fflush(stdout))) \
    X(heap, "heap", malloc_stats()) \
    X(setenv, "setenv", putenv((char *)text(frame))) \
    X(chdir, "chdir", (void)!chdir(text(frame))) \
    X(exit, "exit", exit((int)number(frame))) \
    X(exit_at_once, "_exit", _exit((int)number(frame)))
/* clang-format on */

#define DEFINE(name, word, statement)          \
    static void do_##name(struct frame *frame) \
    {                                          \
        (void)frame;                           \
        statement;                             \
    }
ONE_LINERS(DEFINE)

static const struct {
    const char *word;
    void (*run)(struct frame *frame);
} commands[] = {{"launch", do_launch},
                {"repeat", do_repeat},
                {"fork", do_fork},
                {"spin", do_spin},
                {"thread", do_thread},
                {"join", do_join},
                {"stream", do_stream},
                {"record", do_record},
                {"end-capture", do_end_capture},
                {"domain-push", do_domain_push},
                {"start", do_start},
                {"malloc", do_malloc},
                {"malloc-host", do_malloc_host},
                {"upload-pageable", do_upload_pageable},
                {"await", do_await},
                {"rename", do_rename},
#define ROW(name, word, statement) {word, do_##name},
                ONE_LINERS(ROW)};

static void run(struct frame *frame)
{
    while (*frame->word && strcmp(*frame->word, "}") != 0) {
        const char *word = text(frame);
        size_t i = 0;
        while (i < sizeof commands / sizeof commands[0] && strcmp(commands[i].word, word) != 0)
            i++;
        if (i == sizeof commands / sizeof commands[0]) {
            (void)fprintf(stderr, "script: no command is called %s\n", word);
            exit(64);
        }
        commands[i].run(frame);
    }
}

int main(int count, char **arguments)
{
    (void)count;
    run(&(struct frame){arguments + 1, NO_PASS, NULL});
    return 0;
}
