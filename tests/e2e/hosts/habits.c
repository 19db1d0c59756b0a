/* habits SCENARIO: things that programs do to their own process. The tests' window is 4:6. */
#include "base/compiler.h"
#include "steps.h"

#include <fcntl.h>
#include <limits.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/resource.h>

#define LAST_STEP 8

static void train(void)
{
    start_cuda();
    step_through(LAST_STEP);
}

static void print_signal_state(void)
{
    sigset_t blocked;
    sigset_t pending;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    sigpending(&pending);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        printf("%d%d%d%d ", action.sa_handler == SIG_DFL, action.sa_handler == SIG_IGN,
               sigismember(&blocked, number), sigismember(&pending, number));
    }
    puts("");
}

static void die_loudly(int number)
{
    _exit(number);
}

/* A signal that the host's only thread blocks has to stay pending, and not reach one of ours. */
static void signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    REQUIRE(signal(SIGUSR1, die_loudly) != SIG_ERR);
    start_cuda();
    step_through(4);
    print_signal_state();
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGUSR1);
    step_through(LAST_STEP);
    usleep(100000);
    print_signal_state();
}

static void broken_stderr(void)
{
    int ends[2];
    REQUIRE(signal(SIGPIPE, SIG_DFL) != SIG_ERR && pipe(ends) == 0);
    dup2(ends[1], STDERR_FILENO);
    close(ends[0]);
    train();
    print_signal_state();
}

/* Every number that was in use, ours and stderr's too, then leads to the host's own file. */
static void reused_descriptors(void)
{
    start_cuda();
    step_through(5);
    await_file("stepprof-out/*/*.partial");
    await_file("stepprof-out/*/*.jsonl");
    int own = open("own-file", O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    REQUIRE(own >= 0);
    for (int number = STDERR_FILENO; number < 600; number++) {
        if (number != own && fcntl(number, F_GETFD) >= 0)
            dup3(own, number, O_CLOEXEC);
    }
    step_through(LAST_STEP);
    await_trace();
}

static void closed_descriptors(void)
{
    start_cuda();
    step_through(5);
    await_file("stepprof-out/*/*.partial");
    await_file("stepprof-out/*/*.jsonl");
    for (int number = 0; number < 600; number++)
        close(number);
    step_through(LAST_STEP);
}

/* SIGALRM ends a child that waits for threads that it does not have. */
static pid_t fork_impatiently(void)
{
    pid_t child = fork();
    if (child == 0)
        alarm(8);
    return child;
}

static void forks(void)
{
    start_cuda();
    for (unsigned step = 1; step <= LAST_STEP; step++) {
        step_through(step);
        pid_t child = fork_impatiently();
        if (child == 0 && step == 4)
            REQUIRE(launch(step_kernel, NO_STEP, NULL) != CUDA_SUCCESS);
        if (child == 0)
            (step % 2 ? _exit : exit)(7);
        REQUIRE(status_of(child) == W_EXITCODE(7, 0));
    }
}

/* The simulated CUPTI aborts in a forked child, which shows that the call was not held up. */
static void cupti_in_child(void)
{
    start_cuda();
    step_through(4);
    int (*finalise)(void) = dlsym(dlopen("libcupti.so.13", RTLD_NOW), "cuptiFinalize");
    pid_t child = fork_impatiently();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        close(STDERR_FILENO);
        _exit(finalise());
    }
    int status = status_of(child);
    REQUIRE(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    step_through(LAST_STEP);
}

static atomic_bool holds_next_key;
static sem_t key_held, key_released;

/* The library makes a key as it starts, so this is a place to catch it half-way. */
SP_UNSANITIZED int pthread_key_create(pthread_key_t *key, void (*destroy)(void *))
{
    if (atomic_exchange(&holds_next_key, false)) {
        sem_post(&key_held);
        sem_wait(&key_released);
    }
    return ((__typeof__(pthread_key_create) *)dlsym(RTLD_NEXT, __func__))(key, destroy);
}

static void *step_once(void *unused)
{
    CUDA(cuCtxSetCurrent(context));
    step_through(steps_made + 1);
    return unused;
}

static void fork_while_starting(void)
{
    start_cuda();
    sem_init(&key_held, 0, 0);
    sem_init(&key_released, 0, 0);
    holds_next_key = true;
    pthread_t thread = start_thread(step_once);
    sem_wait(&key_held);
    pid_t child = fork_impatiently();
    if (child == 0)
        _exit(launch(step_kernel, NO_STEP, NULL) == CUDA_SUCCESS);
    sem_post(&key_released);
    pthread_join(thread, NULL);
    REQUIRE(status_of(child) == 0);
    step_through(LAST_STEP);
}

static void workers(void)
{
    pid_t children[4];
    for (int i = 0; i < 2; i++) {
        children[i] = fork();
        if (children[i] == 0) {
            train();
            (i ? _exit : exit)(0);
        }
    }
    /* Run folders are named to the second, so these would choose another if left to themselves. */
    sleep(1);
    char *arguments[] = {"habits", "train", NULL};
    for (int i = 2; i < 4; i++)
        REQUIRE(posix_spawn(&children[i], "/proc/self/exe", NULL, NULL, arguments, environ) == 0);
    for (int i = 0; i < 4; i++) {
        REQUIRE(status_of(children[i]) == 0);
        printf("%d\n", (int)children[i]);
    }
}

static void *train_and_exit(void *unused)
{
    (void)unused;
    CUDA(cuCtxSetCurrent(context));
    step_through(100);
    exit(0);
}

static void small_stack(void)
{
    start_cuda();
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    REQUIRE(pthread_create(&thread, &attributes, train_and_exit, NULL) == 0);
    pthread_join(thread, NULL);
}

static void step_while_dying(void *unused)
{
    (void)unused;
    step_once(NULL);
}

static void *step_now_and_at_exit(void *unused)
{
    /* Made after the library's key, so that its destructor runs after the library's. */
    static pthread_key_t key;
    step_once(NULL);
    if (steps_made == 1)
        REQUIRE(pthread_key_create(&key, step_while_dying) == 0);
    pthread_setspecific(key, &key);
    return unused;
}

static void short_lived_threads(void)
{
    start_cuda();
    while (steps_made < 100)
        pthread_join(start_thread(step_now_and_at_exit), NULL);
}

static void late_load(void)
{
    start_cuda();
    step_through(2);
    void *library = dlopen(getenv("LATE_LIBRARY"), RTLD_NOW | RTLD_GLOBAL);
    REQUIRE(library);
    step_through(4);
    dlclose(library);
    step_through(LAST_STEP);
}

/* Needs no CUDA. */
static void census(void)
{
    for (char **entry = environ; *entry; entry++)
        puts(*entry);
    const char *const folders[] = {"/proc/self/task/*", "/proc/self/fd/*"};
    for (size_t i = 0; i < COUNT(folders); i++) {
        glob_t found;
        REQUIRE(glob(folders[i], 0, NULL, &found) == 0);
        printf("%zu in %s\n", found.gl_pathc, folders[i]);
        globfree(&found);
    }
    print_signal_state();
}

static void census_after_training(void)
{
    train();
    census();
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        {"train", train},
        {"signals", signals},
        {"broken-stderr", broken_stderr},
        {"reused-descriptors", reused_descriptors},
        {"closed-descriptors", closed_descriptors},
        {"forks", forks},
        {"cupti-in-child", cupti_in_child},
        {"fork-while-starting", fork_while_starting},
        {"workers", workers},
        {"small-stack", small_stack},
        {"short-lived-threads", short_lived_threads},
        {"late-load", late_load},
        {"census", census},
        {"census-after-training", census_after_training},
    };
    return run_scenario(scenarios, COUNT(scenarios), count > 1 ? arguments[1] : NULL);
}
