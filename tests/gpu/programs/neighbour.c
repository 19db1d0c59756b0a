#include "neighbour.h"

#include "gpu.h"

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    REST_MICROSECONDS = 100,
    /* Steps are so short that a profiler's threads would otherwise have no time to do harm. */
    LINGER_MICROSECONDS = 300000,
};

/* The two threads take turns to move this on. */
enum stage {
    ABSENT,
    STARTED,
    WORKING,
    ASKED_TO_END_CAPTURE,
    CAPTURE_ENDED,
    ASKED_TO_FINISH,
};

static _Atomic enum stage stage;
static pthread_t thread;

static void await_stage(enum stage wanted)
{
    while (stage < wanted)
        usleep(REST_MICROSECONDS);
}

static void start(void *(*job)(void *))
{
    stage = STARTED;
    if (pthread_create(&thread, NULL, job, NULL) != 0)
        errx(EXIT_FAILURE, "cannot start a thread");
    await_stage(WORKING);
}

static void hold_capture_open(void)
{
    gpu_launch(KERNEL_do_nothing, 1, 1, (struct kernel_arguments){0});
    stage = WORKING;
    await_stage(ASKED_TO_END_CAPTURE);
    gpu_launch(KERNEL_do_nothing, 1, 1, (struct kernel_arguments){0});
}

static void *capture(void *unused)
{
    gpu_open_thread();
    gpu_capture_graph(hold_capture_open);
    stage = CAPTURE_ENDED;
    await_stage(ASKED_TO_FINISH);
    gpu_launch_graph();
    gpu_wait_for_stream();
    puts("the second thread's capture stayed valid");
    return unused;
}

static void *synchronise(void *unused)
{
    gpu_open_thread();
    stage = WORKING;
    while (stage != ASKED_TO_FINISH) {
        gpu_wait_for_stream();
        usleep(REST_MICROSECONDS);
    }
    puts("the second thread's syncs all succeeded");
    return unused;
}

void neighbour_begin_capture(void)
{
    gpu_ignore_other_captures();
    start(capture);
}

void neighbour_end_capture(void)
{
    usleep(LINGER_MICROSECONDS);
    stage = ASKED_TO_END_CAPTURE;
    await_stage(CAPTURE_ENDED);
}

void neighbour_keep_synchronising(void)
{
    start(synchronise);
}

void neighbour_finish(void)
{
    if (stage == ABSENT)
        return;
    stage = ASKED_TO_FINISH;
    pthread_join(thread, NULL);
}
