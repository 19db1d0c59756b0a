/*
 * captures SCENARIO: stream captures around a window of steps 4 and 5, whose warm-up is step 3.
 * The simulated CUPTI aborts if it is switched during one, and the host fails if one is spoilt.
 */
#include "steps.h"

#include <semaphore.h>
#include <stdatomic.h>

#define LAST_STEP 8

static CUstream origin;
static sem_t has_begun, may_end;

/* The captured kernel is the marker's, so counting it would shift every later step. */
static void begin_capture(CUstream stream)
{
    CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    CUDA(launch(step_kernel, NO_STEP, stream));
}

static void end_capture(CUstream stream)
{
    CUgraph graph = NULL;
    CUDA(cuStreamEndCapture(stream, &graph));
    CUDA(cuGraphDestroy(graph));
}

/* With no sync, which a thread may not make while it captures. */
static void launch_through(unsigned last)
{
    while (steps_made < last) {
        CUDA(launch(step_kernel, ++steps_made, step_stream));
        CUDA(launch(other_kernel, steps_made, step_stream));
        CUDA(launch(other_kernel, steps_made, step_stream));
    }
}

static void own_capture_over(unsigned first, unsigned last)
{
    step_through(first - 1);
    begin_capture(origin);
    launch_through(last);
    usleep(100000);
    end_capture(origin);
}

static void own_at_open(void)
{
    own_capture_over(3, 3);
}

static void own_into_window(void)
{
    own_capture_over(3, 4);
}

static void own_at_close(void)
{
    own_capture_over(5, 7);
}

static void own_throughout(void)
{
    own_capture_over(2, 7);
}

static void *capture_until_told(void *unused)
{
    CUDA(cuCtxSetCurrent(context));
    begin_capture(origin);
    sem_post(&has_begun);
    sem_wait(&may_end);
    usleep(100000);
    end_capture(origin);
    return unused;
}

static void other_capture_over(unsigned first, unsigned last)
{
    step_through(first - 1);
    pthread_t thread = start_thread(capture_until_told);
    sem_wait(&has_begun);
    step_through(last);
    sem_post(&may_end);
    pthread_join(thread, NULL);
}

static void other_at_open(void)
{
    other_capture_over(3, 3);
}

static void other_at_close(void)
{
    other_capture_over(5, 7);
}

static atomic_bool enough;

static void *capture_back_to_back(void *unused)
{
    CUDA(cuCtxSetCurrent(context));
    while (!enough) {
        begin_capture(origin);
        sem_post(&has_begun);
        usleep(2000);
        end_capture(origin);
    }
    return unused;
}

static void back_to_back(void)
{
    pthread_t thread = start_thread(capture_back_to_back);
    sem_wait(&has_begun);
    step_through(LAST_STEP);
    usleep(200000);
    enough = true;
    pthread_join(thread, NULL);
}

static CUevent fork_event, join_event;

static void *join_the_capture(void *unused)
{
    CUDA(cuCtxSetCurrent(context));
    CUstream side = new_stream();
    CUDA(cuStreamWaitEvent(side, fork_event, 0));
    CUDA(launch(step_kernel, NO_STEP, side));
    CUDA(cuEventRecord(join_event, side));
    return unused;
}

static void spreading(void)
{
    CUDA(cuEventCreate(&fork_event, 0));
    CUDA(cuEventCreate(&join_event, 0));
    for (unsigned step = 1; step < LAST_STEP; step++) {
        step_through(step);
        begin_capture(origin);
        CUDA(cuEventRecord(fork_event, origin));
        pthread_join(start_thread(join_the_capture), NULL);
        CUDA(cuStreamWaitEvent(origin, join_event, 0));
        end_capture(origin);
    }
}

static void per_thread_stream(void)
{
    step_through(1);
    begin_capture(CU_STREAM_PER_THREAD);
    end_capture(CU_STREAM_PER_THREAD);
}

static void refused(void)
{
    step_through(1);
    REQUIRE(cuStreamBeginCapture(CU_STREAM_LEGACY, CU_STREAM_CAPTURE_MODE_GLOBAL) != CUDA_SUCCESS);
    begin_capture(origin);
    REQUIRE(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL) != CUDA_SUCCESS);
    end_capture(origin);
}

static void invalidated(void)
{
    step_through(1);
    begin_capture(origin);
    REQUIRE(cuStreamSynchronize(origin) != CUDA_SUCCESS);
    REQUIRE(launch(step_kernel, NO_STEP, origin) != CUDA_SUCCESS);
    REQUIRE(cuStreamEndCapture(origin, &(CUgraph){NULL}) != CUDA_SUCCESS);
}

static void destroyed(void)
{
    step_through(1);
    begin_capture(origin);
    CUDA(cuStreamDestroy(origin));
}

static void never_ended(void)
{
    step_through(4);
    CUDA(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_RELAXED));
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        {"own-at-open", own_at_open},
        {"own-into-window", own_into_window},
        {"own-at-close", own_at_close},
        {"own-throughout", own_throughout},
        {"other-at-open", other_at_open},
        {"other-at-close", other_at_close},
        {"back-to-back", back_to_back},
        {"spreading", spreading},
        {"per-thread-stream", per_thread_stream},
        {"refused", refused},
        {"invalidated", invalidated},
        {"destroyed", destroyed},
        {"never-ended", never_ended},
    };
    sem_init(&has_begun, 0, 0);
    sem_init(&may_end, 0, 0);
    start_cuda();
    origin = new_stream();
    int status = run_scenario(scenarios, COUNT(scenarios), count > 1 ? arguments[1] : NULL);
    step_through(LAST_STEP);
    return status;
}
