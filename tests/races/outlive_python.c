/*
 * Preloaded into Python. Holds a thread's launch from the moment that the library has been given
 * the thread's Python state, until the interpreter has ended and freed it.
 */
#include "base/compiler.h"
#include "steps.h"

#include <semaphore.h>

static sem_t held, released, returned;
static SP_TLS void *awaited_state;

/* This is how PyGILState_GetThisThreadState finds it. */
SP_UNSANITIZED void *pthread_getspecific(pthread_key_t key)
{
    static __typeof__(pthread_getspecific) *_Atomic next;
    if (!next)
        next = dlsym(RTLD_NEXT, __func__);
    void *value = next(key);
    if (value && value == awaited_state) {
        awaited_state = NULL;
        sem_post(&held);
        sem_wait(&released);
    }
    return value;
}

static void release(void)
{
    sem_post(&released);
    sem_wait(&returned);
    puts("the launch returned");
}

void prepare(void)
{
    REQUIRE(!sem_init(&held, 0, 0) && !sem_init(&released, 0, 0) && !sem_init(&returned, 0, 0));
    start_cuda();
    step_through(1);
}

void launch_until_exit(void)
{
    CUDA(cuCtxSetCurrent(context));
    awaited_state = ((void *(*)(void))dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState"))();
    CUDA(launch(other_kernel, NO_STEP, NULL));
    sem_post(&returned);
    for (;;)
        pause();
}

void await_hold(void)
{
    sem_wait(&held);
    REQUIRE(atexit(release) == 0);
}
