/*
 * interleavings SCENARIO: orders of events that the stress test meets too rarely. Each holds a
 * thread inside a libc function that the library calls, while another thread does the damage.
 */
#include "base/compiler.h"
#include "steps.h"

#include <link.h>
#include <pty.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#define LAST_STEP 8
#define LONG_HOLD_US 300000

static sem_t held, released;
static _Thread_local bool holds_at_clock;
static atomic_bool holds_in_loader;

static void hold(void)
{
    sem_post(&held);
    sem_wait(&released);
}

SP_UNSANITIZED int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (holds_at_clock) {
        holds_at_clock = false;
        hold();
    }
    return result;
}

static void *launch_slowly(void *unused)
{
    CUDA(cuCtxSetCurrent(context));
    holds_at_clock = true;
    CUDA(launch(other_kernel, NO_STEP, NULL));
    return unused;
}

/* Another thread's launch begins before each step's sync, and is counted only after it. */
static void launch_across_sync(void)
{
    start_cuda();
    for (unsigned step = 1; step <= LAST_STEP; step++) {
        CUDA(launch(step_kernel, step, step_stream));
        CUDA(launch(other_kernel, step, step_stream));
        pthread_t thread = start_thread(launch_slowly);
        sem_wait(&held);
        CUDA(cuStreamSynchronize(step_stream));
        sem_post(&released);
        pthread_join(thread, NULL);
    }
}

/* Called with the loader's lock held. The fork must wait, so no release can come from it. */
static int linger(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    sem_post(&held);
    usleep(LONG_HOLD_US);
    return 1;
}

SP_UNSANITIZED int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data)
{
    __typeof__(dl_iterate_phdr) *next = dlsym(RTLD_NEXT, __func__);
    char name[16] = "";
    if (holds_in_loader && prctl(PR_GET_NAME, name) == 0 && same(name, "stepprof-cupti") &&
        atomic_exchange(&holds_in_loader, false))
        next(linger, NULL);
    return next(visit, data);
}

static pid_t (*make_child)(void) = fork;

static void *fork_once_held(void *unused)
{
    sem_wait(&held);
    pid_t child = make_child();
    if (child == 0) {
        alarm(20);
        _exit(dlopen("libresolv.so.2", RTLD_NOW) == NULL);
    }
    REQUIRE(status_of(child) == 0);
    return unused;
}

static void fork_beside_loader(void)
{
    start_cuda();
    holds_in_loader = true;
    pthread_t thread = start_thread(fork_once_held);
    step_through(LAST_STEP);
    pthread_join(thread, NULL);
}

static pid_t fork_on_terminal(void)
{
    int master = -1;
    return forkpty(&master, NULL, NULL, NULL);
}

static void forkpty_beside_loader(void)
{
    make_child = fork_on_terminal;
    fork_beside_loader();
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        {"launch-across-sync", launch_across_sync},
        {"fork-beside-loader", fork_beside_loader},
        {"forkpty-beside-loader", forkpty_beside_loader},
    };
    REQUIRE(sem_init(&held, 0, 0) == 0 && sem_init(&released, 0, 0) == 0);
    return run_scenario(scenarios, COUNT(scenarios), count > 1 ? arguments[1] : NULL);
}
