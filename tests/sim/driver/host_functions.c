/* Host functions run on one driver thread, in the order in which they fall due. */
#include "driver/driver.h"

#include <stdlib.h>

struct job {
    CUhostFn function;
    void *argument;
    CUcontext context;
    uint64_t due;
    struct job *next;
};

static struct job *waiting; /* earliest first */
static struct job *running;
static pthread_cond_t job_added;

static void *run_jobs(void *unused)
{
    (void)unused;
    this_thread.in_host_function = true;
    pthread_mutex_lock(&driver_lock);
    for (;;) {
        if (!waiting) {
            pthread_cond_wait(&job_added, &driver_lock);
        } else if (waiting->due > sim_now()) {
            struct timespec due = sim_timespec(waiting->due);
            pthread_cond_timedwait(&job_added, &driver_lock, &due);
        } else {
            running = waiting;
            waiting = running->next;
            pthread_mutex_unlock(&driver_lock);
            running->function(running->argument);
            pthread_mutex_lock(&driver_lock);
            free(running);
            running = NULL;
        }
    }
    return NULL;
}

static CUresult start_thread(void)
{
    static bool started;
    if (started)
        return CUDA_SUCCESS;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&job_added, &attributes);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_jobs, NULL) != 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    pthread_detach(thread);
    started = true;
    return CUDA_SUCCESS;
}

CUresult launch_host_function(CUstream stream, CUhostFn function, void *argument)
{
    if (!function)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(stream_resolve(&stream));
    TRY(start_thread());
    struct operation operation = {
        .work.kind = SIM_WORK_HOST, .host_function = function, .host_argument = argument};
    return operation_submit(&operation, stream);
}

void host_function_schedule(const struct operation *operation, CUcontext context, uint64_t due)
{
    struct job **link = &waiting;
    while (*link && (*link)->due <= due)
        link = &(*link)->next;
    struct job *job = sim_alloc(sizeof *job);
    *job = (struct job){operation->host_function, operation->host_argument, context, due, *link};
    *link = job;
    pthread_cond_signal(&job_added);
}

bool host_functions_pending(CUcontext context, uint64_t due_by)
{
    if (running && running->due <= due_by && (!context || running->context == context))
        return true;
    for (const struct job *job = waiting; job && job->due <= due_by; job = job->next)
        if (!context || job->context == context)
            return true;
    return false;
}
