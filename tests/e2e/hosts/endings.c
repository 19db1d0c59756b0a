/* endings WAY: six steps, then the process ends in that way, with status 3 unless it is killed. */
#include "steps.h"

#include <signal.h>
#include <sys/time.h>

#define STEPS 6
#define STATUS 3

static void exit_from_handler(int signal)
{
    (void)signal;
    _exit(STATUS);
}

static void exit_in(long microseconds)
{
    REQUIRE(signal(SIGALRM, exit_from_handler) != SIG_ERR);
    REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = microseconds}, NULL) ==
            0);
}

static void by_exit(void)
{
    exit(STATUS);
}

static void by_posix_exit(void)
{
    _exit(STATUS);
}

static void by_c_exit(void)
{
    _Exit(STATUS);
}

static void by_quick_exit(void)
{
    quick_exit(STATUS);
}

static void from_handler(void)
{
    exit_in(1);
    for (;;)
        pause();
}

static void *exit_from_thread(void *unused)
{
    (void)unused;
    _exit(STATUS);
}

static void from_many_threads(void)
{
    for (int i = 0; i < 4; i++)
        start_thread(exit_from_thread);
    _exit(STATUS);
}

/* The child shares our memory, so an exit that took it for us would end the window early. */
static void after_vfork(void)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): it is the subject
    if (child == 0)
        _exit(7);
    REQUIRE(WEXITSTATUS(status_of(child)) == 7);
    step_through(STEPS + 2);
    _exit(STATUS);
}

static void from_handler_in_sync(void)
{
    launch_endless(step_stream);
    exit_in(50000);
    CUDA(cuStreamSynchronize(step_stream));
}

/* At whichever instruction of the driver, of CUPTI or of a hook the timer finds the thread. */
static void from_handler_while_launching(void)
{
    exit_in(100 + getpid() % 900);
    for (;;)
        CUDA(launch(other_kernel, STEPS, step_stream));
}

/* The rest wait until the test has seen the records on disk. */
static void by_abort(void)
{
    await_file("go");
    abort();
}

static void by_exec(void)
{
    await_file("go");
    execl("/bin/sh", "sh", "-c", "exit 3", NULL);
}

int main(int count, char **arguments)
{
    static const struct scenario ways[] = {
        {"exit", by_exit},
        {"_exit", by_posix_exit},
        {"_Exit", by_c_exit},
        {"quick_exit", by_quick_exit},
        {"handler", from_handler},
        {"threads", from_many_threads},
        {"vfork", after_vfork},
        {"handler-in-sync", from_handler_in_sync},
        {"handler-while-launching", from_handler_while_launching},
        {"abort", by_abort},
        {"exec", by_exec},
    };
    start_cuda();
    step_through(STEPS);
    return run_scenario(ways, COUNT(ways), count > 1 ? arguments[1] : NULL);
}
