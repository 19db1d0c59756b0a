/*
 * Counts what the launching thread does besides launching, once the loop has settled. Locks and
 * allocations are counted by interposing, and system calls by a parent that traces the thread.
 */
#include "host.h"
#include "mock_driver.h"

#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define KERNELS 8
#define LAUNCHES_PER_STEP 400
#define SETTLING_STEPS 40
#define COUNTED_STEPS 50

mock_function cuLaunchKernel, cuMemsetD8Async, cuEventRecord;
int cuStreamSynchronize(void *stream);
int cuModuleGetFunction(void **function, void *module, const char *name);

static _Thread_local unsigned locks, allocations;

#define COUNTED(counter, type, name, parameters, arguments) \
    type name parameters                                    \
    {                                                       \
        static __typeof__(name) *_Atomic next;              \
        if (!next)                                          \
            next = dlsym(RTLD_NEXT, #name);                 \
        counter++;                                          \
        return next arguments;                              \
    }
COUNTED(locks, int, pthread_mutex_lock, (pthread_mutex_t * mutex), (mutex))
COUNTED(locks, int, pthread_mutex_trylock, (pthread_mutex_t * mutex), (mutex))
COUNTED(allocations, void *, malloc, (size_t size), (size))
COUNTED(allocations, void *, calloc, (size_t count, size_t size), (count, size))
COUNTED(allocations, void *, realloc, (void *old, size_t size), (old, size))

static const char *const names[KERNELS] = {"first", "a", "b", "c", "d", "e", "f", "sgd_update"};

static void launch(int kernel)
{
    cuLaunchKernel((uintptr_t)names[kernel], 1, 1, 1, 1, 1, 1, 0, 0, 0, 0);
    cuMemsetD8Async(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    cuEventRecord(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
}

static void run_steps(int count)
{
    for (int step = 0; step < count; step++) {
        launch(0);
        for (int i = 2; i < LAUNCHES_PER_STEP; i++)
            launch(1 + i % (KERNELS - 2));
        launch(KERNELS - 1);
        cuStreamSynchronize(NULL);
    }
}

static void run_traced(void)
{
    REQUIRE(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
    for (int i = 0; i < KERNELS; i++)
        cuModuleGetFunction(&(void *){(void *)names[i]}, NULL, names[i]);
    run_steps(SETTLING_STEPS);

    pid_t self = getpid();
    struct mock *mock = mock_state();
    locks = allocations = mock->calls = mock->questions = 0;
    kill(self, SIGUSR1);
    run_steps(COUNTED_STEPS);
    kill(self, SIGUSR1);
    unsigned launches = COUNTED_STEPS * LAUNCHES_PER_STEP;
    printf("launches %u locks %u allocations %u driver_calls %u\n", launches, locks, allocations,
           mock->questions + mock->calls - 3 * launches - COUNTED_STEPS);
}

int main(void)
{
    pid_t child = fork();
    if (child == 0) {
        run_traced();
        return 0;
    }
    int status = 0;
    unsigned stops = 0;
    REQUIRE(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
    do {
        REQUIRE(ptrace(PTRACE_SYSCALL, child, NULL, NULL) == 0);
        REQUIRE(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
    } while (WSTOPSIG(status) == SIGTRAP && ++stops);
    REQUIRE(ptrace(PTRACE_DETACH, child, NULL, NULL) == 0);
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    /* A call stops twice, and the last is the child's own kill(). */
    printf("system_calls %u\n", stops / 2 - 1);
    return 0;
}
