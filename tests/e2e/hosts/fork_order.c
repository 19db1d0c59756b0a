/* A fork waits for a library's mutex, whose holder meanwhile looks up the driver's functions. */
#include "steps.h"

#include <stdatomic.h>

static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_held, fork_is_waiting;

static void before_fork(void)
{
    fork_is_waiting = true;
    pthread_mutex_lock(&library_lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&library_lock);
}

/* Before any preload's constructor, as a linked library's is. */
static void register_handlers(void)
{
    REQUIRE(pthread_atfork(before_fork, after_fork, after_fork) == 0);
}

__attribute__((section(".preinit_array"),
               used)) static void (*const early)(void) = register_handlers;

static void *look_up(void *driver)
{
    pthread_mutex_lock(&library_lock);
    is_held = true;
    while (!fork_is_waiting)
        usleep(1000);
    for (int i = 0; i < 1000; i++)
        REQUIRE(dlsym(driver, "cuGetProcAddress_v2") != NULL);
    pthread_mutex_unlock(&library_lock);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, look_up, dlopen("libcuda.so.1", RTLD_NOW)) == 0);
    while (!is_held)
        usleep(1000);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    return status_of(child) + pthread_join(thread, NULL);
}
