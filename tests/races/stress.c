/*
 * stress SEED MARKER STEPS PACE ENDING: 16 threads launch, capture, fork, die and are born, while a
 * leader marks steps. test_stress.py chooses the arguments and checks the outcome.
 *
 * The host keeps its own account in the file `launches`: a row for each, with the earliest and the
 * latest *tick* at which it can have happened. Tick 2n begins step n, and tick 2n + 1 ends its
 * body.
 */
#include "steps.h"

#include <cuda_profiler_api.h>
#include <cuda_runtime_api.h>
#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mman.h>

#define WORKERS 16
#define MOST_LAUNCHES 65536
#define ACTIONS_PER_STEP 5
#define BURST 4500 /* more than a journal ring holds */
#define CHILD_STATUS 7
#define OWN_STATUS 3
#define CHILD_SECONDS 30

/* Unlike glibc's allocator, a sanitizer's may be left locked by a fork. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define CHILD_MAY_ALLOCATE false
#else
#define CHILD_MAY_ALLOCATE true
#endif

/* Once the process is ending, the runtime may be unloading. */
#define CHECK(call) REQUIRE((int)(call) == 0 || is_ending)

struct row {
    uint32_t tag;              /* the grid.x of its kernels; the replays of a graph share one */
    uint32_t kernels;          /* which number themselves in grid.y */
    uint32_t earliest, latest; /* `latest` is 0 until the call has returned */
};

/* A thread's work, which outlives it: a worker that dies hands this to its successor. */
struct lane {
    uint64_t random;
    CUstream stream, side_stream;
    CUevent event;
    CUgraphExec graph;
    struct row graph_row;
    unsigned step, actions_left;
};

static const char *marker, *ending;
static unsigned step_count;
static bool in_lockstep;
static CUfunction opener;

static struct row *rows;
static _Atomic uint32_t row_count, last_tag;
/* Only the leader writes these: before and after the call that makes a tick. */
static _Atomic uint32_t tick_due, tick_made;
static atomic_bool is_ending, should_stop, has_burst;

static pthread_barrier_t barrier;
static pthread_key_t last_words;
static sem_t retired;
static _Atomic unsigned actions_done;

static unsigned pick(struct lane *lane, unsigned count)
{
    lane->random = lane->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)(lane->random >> 33) % count;
}

/* Relaxed, so that the host's own account hides no race from ThreadSanitizer. */
static uint32_t take(_Atomic uint32_t *counter)
{
    return atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

static struct row *open_row(struct row row)
{
    uint32_t index = take(&row_count);
    REQUIRE(index < MOST_LAUNCHES);
    row.earliest = tick_made;
    rows[index] = row;
    return &rows[index];
}

static void submit(struct lane *lane, CUfunction kernel, dim3 grid, CUstream stream)
{
    if (pick(lane, 2))
        CHECK(cuLaunchKernel(kernel, grid.x, grid.y, 1, 1, 1, 1, 0, stream, NULL, NULL));
    else
        CHECK(cudaLaunchKernel(kernel, grid, (dim3){1, 1, 1}, NULL, 0, stream));
}

static void launch_as(struct lane *lane, CUfunction kernel)
{
    struct row *row = open_row((struct row){.tag = take(&last_tag) + 1, .kernels = 1});
    submit(lane, kernel, (dim3){row->tag, 1, 1}, lane->stream);
    row->latest = tick_due;
}

static void launch_one(struct lane *lane)
{
    launch_as(lane, pick(lane, 2) ? step_kernel : other_kernel);
}

static void launch_new_kernel(struct lane *lane)
{
    char name[32];
    (void)snprintf(name, sizeof name, "fresh_%u", pick(lane, 1000));
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    CHECK(cuModuleLoadData(&module, "image"));
    CHECK(cuModuleGetFunction(&kernel, module, name));
    launch_as(lane, kernel);
}

static void launch_burst(struct lane *lane)
{
    if (pick(lane, 40) != 0 || atomic_exchange(&has_burst, true))
        return;
    for (unsigned i = 0; i < BURST; i++)
        launch_one(lane);
}

static void launch_in_range(struct lane *lane)
{
    nvtxRangePushA("work");
    nvtxRangeId_t range = nvtxRangeStartA("span");
    launch_one(lane);
    nvtxMarkA("mark");
    nvtxRangeEnd(range);
    nvtxRangePop();
}

static void replay(struct lane *lane)
{
    if (!lane->graph)
        return;
    struct row *row = open_row(lane->graph_row);
    CHECK(cuGraphLaunch(lane->graph, lane->stream));
    row->latest = tick_due;
}

static void follow(struct lane *lane, CUstream leading, CUstream following)
{
    CHECK(cuEventRecord(lane->event, leading));
    CHECK(cuStreamWaitEvent(following, lane->event, 0));
}

static void capture(struct lane *lane)
{
    struct row made = {.tag = take(&last_tag) + 1, .kernels = 1 + pick(lane, 4)};
    CHECK(cuStreamBeginCapture(lane->stream, pick(lane, 2) ? CU_STREAM_CAPTURE_MODE_RELAXED
                                                           : CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    follow(lane, lane->stream, lane->side_stream);
    for (unsigned node = 1; node <= made.kernels; node++)
        submit(lane, other_kernel, (dim3){made.tag, node, 1},
               pick(lane, 2) ? lane->stream : lane->side_stream);
    if (pick(lane, 4) == 0)
        usleep(pick(lane, 2000));
    follow(lane, lane->side_stream, lane->stream);
    CUgraph graph = NULL;
    CHECK(cuStreamEndCapture(lane->stream, &graph));
    CHECK(cuGraphInstantiateWithFlags(&lane->graph, graph, 0));
    lane->graph_row = made;
    replay(lane);
}

static void synchronise(struct lane *lane)
{
    CHECK(cuStreamSynchronize(lane->stream));
}

static void pause_briefly(struct lane *lane)
{
    usleep(pick(lane, 1000));
}

static char *const child_command[] = {"/proc/self/exe", NULL};

/* Every hook that a child can reach, and the loader, which we may have been using at the fork. */
static void meddle_as_child(const struct lane *lane)
{
    CUfunction kernel = NULL;
    nvtxRangePop();
    nvtxDomainCreateA("child");
    nvtxRangePushA("step");
    REQUIRE(cuModuleGetFunction(&kernel, NULL, "in_child") != CUDA_SUCCESS);
    REQUIRE(launch(opener, NO_STEP, lane->stream) != CUDA_SUCCESS);
    REQUIRE(cuStreamBeginCapture(lane->stream, CU_STREAM_CAPTURE_MODE_RELAXED) != CUDA_SUCCESS);
    REQUIRE(cuStreamSynchronize(lane->stream) != CUDA_SUCCESS);
    REQUIRE(dlopen("libresolv.so.2", RTLD_NOW));
}

static pid_t start_by_fork(struct lane *lane)
{
    unsigned way = pick(lane, CHILD_MAY_ALLOCATE ? 4 : 2);
    pid_t child = fork();
    if (child != 0)
        return child;
    alarm(CHILD_SECONDS);
    /* As the process ends, libraries are finalised and their fork handlers are dropped. */
    if (is_ending)
        _exit(CHILD_STATUS);
    if (way == 0)
        execv(child_command[0], child_command);
    if (way == 3)
        meddle_as_child(lane);
    (way == 2 ? exit : _exit)(CHILD_STATUS);
    return -1;
}

// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork): programs use it, so it is under test
static pid_t start_by_vfork(bool executes)
{
    pid_t child = vfork();
    if (child != 0)
        return child;
    if (executes)
        execv(child_command[0], child_command);
    _exit(CHILD_STATUS);
}
// NOLINTEND(clang-analyzer-security.insecureAPI.vfork)

/*
 * exit() removes ThreadSanitizer's own fork handlers, and a fork at that moment leaves its locks
 * taken in both processes. So under it, forks stop once the library's exit handler has run.
 */
static pthread_rwlock_t forking = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void stop_forks(void)
{
#ifdef __SANITIZE_THREAD__
    pthread_rwlock_wrlock(&forking);
#endif
}

static void run_child(struct lane *lane)
{
    unsigned way = pick(lane, 8);
    pid_t child = -1;
    pthread_rwlock_rdlock(&forking);
    if (way == 0)
        REQUIRE(posix_spawn(&child, child_command[0], NULL, NULL, child_command, environ) == 0);
    else
        child = way <= 2 ? start_by_vfork(way == 1) : start_by_fork(lane);
    pthread_rwlock_unlock(&forking);
    REQUIRE(child > 0 && status_of(child) == W_EXITCODE(CHILD_STATUS, 0));
}

static void *work(void *lane);

static void start_worker(struct lane *lane)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, work, lane) == 0);
    pthread_detach(thread);
}

/* The key is made after the library's own, so the thread's ring is gone when this runs. */
static void hand_over(void *lane)
{
    launch_one(lane);
    start_worker(lane);
}

static void die(struct lane *lane)
{
    if (pick(lane, 2))
        pthread_setspecific(last_words, lane);
    else
        start_worker(lane);
    pthread_exit(NULL);
}

static void act(struct lane *lane)
{
    static const struct {
        unsigned percent;
        void (*run)(struct lane *lane);
    } actions[] = {{50, launch_one},  {5, launch_new_kernel},
                   {1, launch_burst}, {10, launch_in_range},
                   {4, capture},      {10, replay},
                   {8, synchronise},  {6, pause_briefly},
                   {2, run_child},    {4, die}};
    unsigned roll = pick(lane, 100);
    size_t i = 0;
    for (; roll >= actions[i].percent; i++)
        roll -= actions[i].percent;
    atomic_fetch_add_explicit(&actions_done, 1, memory_order_relaxed);
    actions[i].run(lane);
}

static void work_in_lockstep(struct lane *lane)
{
    for (;;) {
        while (lane->actions_left > 0) {
            lane->actions_left--;
            act(lane);
        }
        if (lane->step > 0)
            pthread_barrier_wait(&barrier);
        if (lane->step++ == step_count)
            return;
        pthread_barrier_wait(&barrier);
        lane->actions_left = ACTIONS_PER_STEP;
    }
}

static unsigned actions_by(unsigned step)
{
    return step * WORKERS * ACTIONS_PER_STEP;
}

/* It may run a few steps' work ahead of the leader, and so is busy at every tick. */
static void work_freely(struct lane *lane)
{
    while (!should_stop) {
        if (actions_done < actions_by(2 * tick_due))
            act(lane);
        else
            usleep(500);
    }
}

static void *work(void *lane)
{
    CUDA(cuCtxSetCurrent(context));
    (in_lockstep ? work_in_lockstep : work_freely)(lane);
    sem_post(&retired);
    return NULL;
}

static void open_step(struct lane *lane, unsigned step)
{
    /* Under an ending marker, any thread's launch may begin the step once the last has ended. */
    tick_due = 2 * step;
    if (same(marker, "sync:event") && step > 1) {
        CUDA(cuEventRecord(lane->event, lane->stream));
        CUDA(cuEventSynchronize(lane->event));
    } else if (same(marker, "nvtx:step")) {
        nvtxRangePushA("step");
    } else if (same(marker, "profiler")) {
        CHECK(cudaProfilerStart());
    }
    if (in_lockstep)
        tick_made = tick_due;
    launch_as(lane, opener);
    tick_made = tick_due;
    launch_one(lane);
}

static void close_step(void)
{
    tick_due++;
    if (same(marker, "nvtx:step"))
        nvtxRangePop();
    else if (same(marker, "profiler"))
        CHECK(cudaProfilerStop());
    tick_made++;
}

static void lead(struct lane *lane, unsigned step)
{
    unsigned goal = actions_done + actions_by(1);
    open_step(lane, step);
    if (in_lockstep) {
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
    }
    while (!in_lockstep && actions_done < goal && actions_done < actions_by(2 * tick_due))
        usleep(200);
    close_step();
}

static void *exit_now(void *unused)
{
    (void)unused;
    exit(OWN_STATUS);
}

/* Apart from the first, these come while free workers are in the middle of anything. */
static void end(struct lane *lane)
{
    if (same(ending, "return")) {
        should_stop = true;
        for (unsigned i = 0; i < WORKERS; i++)
            sem_wait(&retired);
        return;
    }
    if (same(ending, "exit-in-capture"))
        CUDA(cuStreamBeginCapture(lane->stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    tick_due++;
    is_ending = true;
    if (same(ending, "exit-on-thread"))
        pthread_join(start_thread(exit_now), NULL);
    if (same(ending, "two-exits"))
        pthread_detach(start_thread(exit_now));
    if (same(ending, "two-exits") || same(ending, "_exit"))
        _exit(OWN_STATUS);
}

static void open_account(void)
{
    size_t bytes = MOST_LAUNCHES * sizeof *rows;
    int file = open("launches", O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    REQUIRE(file >= 0 && ftruncate(file, (off_t)bytes) == 0);
    rows = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(rows != MAP_FAILED);
}

static void prepare_lane(struct lane *lane, uint64_t seed)
{
    lane->random = seed * UINT64_C(0x9e3779b97f4a7c15);
    lane->stream = new_stream();
    lane->side_stream = new_stream();
    CUDA(cuEventCreate(&lane->event, 0));
}

int main(int count, char **arguments)
{
    static struct lane lanes[WORKERS + 1];
    if (count == 1)
        return CHILD_STATUS;
    REQUIRE(count == 6);
    marker = arguments[2];
    step_count = (unsigned)strtoul(arguments[3], NULL, 10);
    in_lockstep = same(arguments[4], "lockstep");
    ending = arguments[5];

    REQUIRE(atexit(stop_forks) == 0);
    open_account();
    start_cuda();
    CUmodule module = NULL;
    CUDA(cuModuleLoadData(&module, "image"));
    CUDA(cuModuleGetFunction(&opener, module, "opener"));
    for (size_t i = 0; i < COUNT(lanes); i++)
        prepare_lane(&lanes[i], strtoull(arguments[1], NULL, 10) * COUNT(lanes) + i);
    /* These load libraries at first use, and a child forked meanwhile gets a broken loader. */
    REQUIRE(dlopen("libgcc_s.so.1", RTLD_NOW)); /* for pthread_exit */
    CHECK(cudaSetDevice(0));
    nvtxMarkA("ready");
    REQUIRE(pthread_barrier_init(&barrier, NULL, WORKERS + 1) == 0 && !sem_init(&retired, 0, 0));
    /* The first CUDA work makes the library's key. */
    CUDA(cuStreamSynchronize(lanes->stream));
    REQUIRE(pthread_key_create(&last_words, hand_over) == 0);

    for (size_t i = 1; i <= WORKERS; i++)
        start_worker(&lanes[i]);
    for (unsigned step = 1; step <= step_count; step++)
        lead(lanes, step);
    end(lanes);
    return OWN_STATUS;
}
