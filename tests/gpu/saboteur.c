/* A preload that harms its host as a bad profiler would, to prove that the checks can fail. */
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DRIVER(library, name) ((__typeof__(name) *)dlsym(library, #name))

enum {
    REST_MICROSECONDS = 1000,
};

static bool is_chosen(const char *harm)
{
    const char *chosen = getenv("SABOTAGE");
    return chosen && strcmp(chosen, harm) == 0;
}

/* That invalidates any open capture. */
static void *keep_synchronising(void *unused)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    CUcontext context;

    if (!driver || DRIVER(driver, cuInit)(0) != CUDA_SUCCESS ||
        DRIVER(driver, cuDevicePrimaryCtxRetain)(&context, 0) != CUDA_SUCCESS ||
        DRIVER(driver, cuCtxSetCurrent)(context) != CUDA_SUCCESS)
        abort();
    while (DRIVER(driver, cuCtxSynchronize)() == CUDA_SUCCESS)
        usleep(REST_MICROSECONDS);
    return unused;
}

static void die(void)
{
    syscall(SYS_exit_group, EXIT_FAILURE);
}

__attribute__((constructor)) static void on_load(void)
{
    pthread_t thread;

    if (is_chosen("capture") && pthread_create(&thread, NULL, keep_synchronising, NULL) != 0)
        abort();
    if (is_chosen("fork"))
        pthread_atfork(NULL, NULL, die);
}

/* Hides the call from a profiler that is preloaded later, whichever harm was chosen. */
void _exit(int status)
{
    for (;;)
        syscall(SYS_exit_group, status);
}
