/* One thread is held inside fork() while another exits, and so drops each library's fork handlers.
 */
#include "base/compiler.h"
#include "steps.h"

#include <link.h>
#include <stdatomic.h>

#define CHILD_STATUS 7

static atomic_bool is_held, is_finalised;
static _Thread_local bool holds_in_loader;
static _Atomic int child_status = -1;

static void await(const atomic_bool *flag)
{
    while (!*flag)
        usleep(1000);
}

static void hold(void)
{
    is_held = true;
    await(&is_finalised);
}

static void do_nothing(void)
{
}

static void finish_fork(int status, void *unused)
{
    (void)status, (void)unused;
    is_finalised = true;
    while (child_status < 0)
        usleep(1000);
    printf("the child ended with %d\n", WEXITSTATUS(child_status));
}

/* Before any preload's constructor, as a linked library's is. */
static void start_early(int count, char **arguments)
{
    /* So early a handler runs after the libraries' destructors. */
    REQUIRE(count == 2 && on_exit(finish_fork, NULL) == 0);
    for (int i = 0; i < 3 && same(arguments[1], "held-by-us"); i++)
        REQUIRE(pthread_atfork(NULL, NULL, do_nothing) == 0);
}

__attribute__((section(".preinit_array"), used)) static void (*const early)(int,
                                                                            char **) = start_early;

SP_UNSANITIZED int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data)
{
    if (holds_in_loader)
        hold();
    __typeof__(dl_iterate_phdr) *next = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    return next(visit, data);
}

/* The preload lists the libraries during this lookup, and a fork waits for that. */
static void *look_up(void *unused)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    holds_in_loader = true;
    REQUIRE(dlsym(driver, "cuGetProcAddress_v2") != NULL);
    return unused;
}

static void *run_child(void *unused)
{
    pid_t child = fork();
    if (child == 0)
        _exit(CHILD_STATUS);
    child_status = status_of(child);
    return unused;
}

static void be_held_by_us(void)
{
    REQUIRE(pthread_atfork(NULL, NULL, do_nothing) == 0);
    pthread_detach(start_thread(look_up));
    await(&is_held);
    pthread_detach(start_thread(run_child));
    /* The wait cannot be seen. A fork that comes later than this only misses the race. */
    usleep(200000);
}

static void be_held_by_own_handler(void)
{
    REQUIRE(pthread_atfork(hold, NULL, NULL) == 0);
    pthread_detach(start_thread(run_child));
    await(&is_held);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {{"held-by-us", be_held_by_us},
                                                {"held-by-own-handler", be_held_by_own_handler}};
    return run_scenario(scenarios, COUNT(scenarios), arguments[count - 1]);
}
