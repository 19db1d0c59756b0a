/* quirks SCENARIO: rare things that programs do to their threads and process. The window is 4:6. */
#include "steps.h"

#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <locale.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define LAST_STEP 8
#define NOBODY 65534

static void train(void)
{
    start_cuda();
    step_through(LAST_STEP);
}

static void enter_window(void)
{
    start_cuda();
    step_through(4);
    await_file("stepprof-out/*/*.jsonl");
}

static void say_goodbye(void)
{
    puts("exit handlers ran");
}

static void main_ends_in_window(void)
{
    REQUIRE(atexit(say_goodbye) == 0);
    start_cuda();
    step_through(5);
    pthread_exit(NULL);
}

static void main_ends_after_window(void)
{
    REQUIRE(atexit(say_goodbye) == 0);
    start_cuda();
    for (; steps_made < 100; usleep(5000))
        step_through(steps_made + 1);
    pthread_exit(NULL);
}

static pthread_t main_thread;

static void *outlive_main(void *unused)
{
    pthread_join(main_thread, NULL);
    start_cuda();
    step_through(4);
    usleep(400000);
    step_through(LAST_STEP);
    return unused;
}

static void main_ends_first(void)
{
    REQUIRE(atexit(say_goodbye) == 0);
    main_thread = pthread_self();
    start_thread(outlive_main);
    pthread_exit(NULL);
}

/* Nobody reads the other end. */
static void full_stderr(void)
{
    int ends[2];
    REQUIRE(pipe2(ends, O_NONBLOCK) == 0);
    while (write(ends[1], "x", 1) == 1) {
    }
    REQUIRE(fcntl(ends[1], F_SETFL, 0) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
    train();
}

static void stderr_at_size_limit(void)
{
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, 1 << 20}) == 0);
    REQUIRE(lseek(STDERR_FILENO, 1 << 20, SEEK_SET) > 0);
    train();
}

/* With a bad setting, these first calls print a message. */
static void *launch_while_cancelled(void *unused)
{
    pthread_cancel(pthread_self());
    start_cuda();
    CUDA(launch(step_kernel, ++steps_made, step_stream));
    pthread_testcancel();
    return unused;
}

static CUfunction slow_kernel(void)
{
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    CUDA(cuModuleLoadData(&module, "image"));
    CUDA(cuModuleGetFunction(&kernel, module, "slow_1000us"));
    return kernel;
}

static void cancel_first_launch(void)
{
    void *result = NULL;
    pthread_join(start_thread(launch_while_cancelled), &result);
    REQUIRE(result == PTHREAD_CANCELED && steps_made == 1);
    CUDA(cuCtxSetCurrent(context));
    CUDA(launch(other_kernel, steps_made, step_stream));
    step_through(LAST_STEP);
}

/* libinterrupter.so calls this from beneath our hook, where a signal could arrive. */
void (*interruption)(void);
static sigjmp_buf escape;

static void interrupt_next_call(void (*handler)(void))
{
    interruption = handler;
}

static void jump_out(void)
{
    siglongjmp(escape, 1);
}

static void jump_out_of_sync(void)
{
    enter_window();
    if (sigsetjmp(escape, 0) == 0) {
        interrupt_next_call(jump_out);
        cuStreamSynchronize(step_stream);
        abort();
    }
    step_through(LAST_STEP);
    await_trace();
}

static void jump_out_of_launch(void)
{
    enter_window();
    if (sigsetjmp(escape, 0) == 0) {
        interrupt_next_call(jump_out);
        launch(other_kernel, NO_STEP, step_stream);
        abort();
    }
    step_through(LAST_STEP);
    await_trace();
}

static void end_thread(void)
{
    pthread_cancel(pthread_self());
    pthread_testcancel();
}

static void *launch_and_be_cancelled(void *unused)
{
    CUDA(cuCtxSetCurrent(context));
    interrupt_next_call(end_thread);
    launch(other_kernel, NO_STEP, step_stream);
    return unused;
}

static void cancel_in_launch(void)
{
    void *result = NULL;
    enter_window();
    pthread_join(start_thread(launch_and_be_cancelled), &result);
    REQUIRE(result == PTHREAD_CANCELED);
    step_through(LAST_STEP);
    await_trace();
}

static void launch_once(void)
{
    CUDA(launch(other_kernel, steps_made, step_stream));
}

static void launch_in_sync(void)
{
    enter_window();
    interrupt_next_call(launch_once);
    CUDA(cuStreamSynchronize(step_stream));
    step_through(LAST_STEP);
}

static void fork_once(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    REQUIRE(status_of(child) == 0);
}

/* The library copies a kernel's name under a lock, which is where the signal then arrives. */
char *strdup(const char *text)
{
    if (same(text, "slow_1000us") && interruption)
        interruption();
    size_t size = strlen(text) + 1;
    char *copy = malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

static void fork_in_hook(void)
{
    enter_window();
    interrupt_next_call(fork_once);
    slow_kernel();
    step_through(LAST_STEP);
}

static void float_traps(void)
{
    start_cuda();
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_ALL_EXCEPT);
    int traps = fegetexcept();
    step_through(100);
    REQUIRE(fegetexcept() == traps && fegetround() == FE_UPWARD);
    REQUIRE(fetestexcept(FE_ALL_EXCEPT) == 0);
    fedisableexcept(FE_ALL_EXCEPT);
}

static void describe_threads(void)
{
    glob_t found;
    REQUIRE(glob("/proc/self/task/*", 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        pid_t thread = (pid_t)strtol(basename(found.gl_pathv[i]), NULL, 10);
        cpu_set_t cpus;
        REQUIRE(sched_getaffinity(thread, sizeof cpus, &cpus) == 0);
        printf("%s %d %d\n", thread == getpid() ? "main" : "other", CPU_COUNT(&cpus),
               sched_getscheduler(thread));
    }
    globfree(&found);
}

/* Where real time is not allowed, the priority stays as it was. */
static void pinned(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    REQUIRE(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1});
    enter_window();
    await_file("stepprof-out/*/*.partial");
    describe_threads();
    step_through(LAST_STEP);
}

static void exec_in_window(void)
{
    enter_window();
    await_file("stepprof-out/*/*.partial");
    execl("/proc/self/exe", "quirks", "train-with-no-files-open", NULL);
    abort();
}

static void train_with_no_files_open(void)
{
    glob_t found;
    REQUIRE(glob("/proc/self/fd/*", 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char target[4096] = "";
        (void)!readlink(found.gl_pathv[i], target, sizeof target - 1);
        REQUIRE(!strstr(target, "stepprof-out"));
    }
    globfree(&found);
    train();
}

/* The first process waits, so that the test knows when the daemon has ended. */
static void daemonise(void)
{
    REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    pid_t child = fork();
    if (child == 0) {
        REQUIRE(daemon(0, 0) == 0);
        train();
        return;
    }
    REQUIRE(status_of(child) == 0);
    int status = -1;
    REQUIRE(wait(&status) > 0 && status == 0);
}

static void clear_environment(void)
{
    start_cuda();
    step_through(1);
    REQUIRE(clearenv() == 0 && chdir("/") == 0);
    step_through(LAST_STEP);
}

static void change_user(void)
{
    enter_window();
    REQUIRE(setuid(NOBODY) == 0);
    step_through(LAST_STEP);
}

static void change_root(void)
{
    enter_window();
    REQUIRE(chroot("/proc/self/fdinfo") == 0);
    step_through(LAST_STEP);
}

static void refuse(unsigned call)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (call == SYS_clone3 ? ENOSYS : EPERM)),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {COUNT(rules), rules};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static void sandboxed(void)
{
    const unsigned calls[] = {SYS_clone3,
                              SYS_madvise,
                              SYS_sched_getaffinity,
                              SYS_sched_getscheduler,
                              SYS_sched_setaffinity,
                              SYS_uname,
                              SYS_prctl};
    for (size_t i = 0; i < COUNT(calls); i++)
        refuse(calls[i]);
    train();
}

static void no_threads(void)
{
    refuse(SYS_clone3);
    refuse(SYS_clone);
    train();
}

/* Less is left than one of our threads' stacks. */
static void no_address_space(void)
{
    start_cuda();
    char text[64] = "";
    int statm = open("/proc/self/statm", O_RDONLY);
    REQUIRE(read(statm, text, sizeof text - 1) > 0);
    rlim_t limit = strtoul(text, NULL, 10) * (rlim_t)getpagesize() + (4 << 20);
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0);
    step_through(LAST_STEP);
}

/* Step 4's last launches are never synchronised: their context goes first. */
static void new_context(void)
{
    start_cuda();
    step_through(3);
    CUcontext own = NULL;
    CUDA(launch(step_kernel, ++steps_made, step_stream));
    CUDA(cuCtxCreate(&own, NULL, 0, 0));
    for (int i = 0; i < 2; i++)
        CUDA(launch(slow_kernel(), steps_made, NULL));
    CUDA(cuCtxDestroy(own));
    CUDA(cuCtxSetCurrent(context));
    step_through(LAST_STEP);
    await_trace();
}

/* libinterrupter.so fails every call while this is set, as a driver does after a kernel's fault. */
CUresult sticky_error;

static void gpu_fault(void)
{
    enter_window();
    CUDA(launch(step_kernel, ++steps_made, step_stream));
    sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS;
    REQUIRE(cuStreamSynchronize(step_stream) == sticky_error);
    REQUIRE(launch(other_kernel, steps_made, step_stream) == sticky_error);
    exit(3);
}

/* A second copy of the driver, which no preload reaches. */
static void second_namespace(void)
{
    enter_window();
    void *driver = dlmopen(LM_ID_NEWLM, "libcuda.so.1", RTLD_NOW);
    REQUIRE(driver);
    __typeof__(cuInit) *initialise = dlsym(driver, "cuInit");
    REQUIRE(initialise);
    CUDA(initialise(0));
    step_through(LAST_STEP);
}

static void own_locale(void)
{
    REQUIRE(setlocale(LC_ALL, ""));
    printf("%.1f\n", 1.5);
    start_cuda();
    step_through(4);
    CUdeviceptr memory = 0;
    CUDA(cuMemAlloc(&memory, 1000));
    CUDA(cuMemsetD8Async(memory, 0, 1000, step_stream));
    step_through(LAST_STEP);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        {"train", train},
        {"main-ends-in-window", main_ends_in_window},
        {"main-ends-after-window", main_ends_after_window},
        {"main-ends-first", main_ends_first},
        {"full-stderr", full_stderr},
        {"stderr-at-size-limit", stderr_at_size_limit},
        {"cancel-first-launch", cancel_first_launch},
        {"cancel-in-launch", cancel_in_launch},
        {"jump-out-of-sync", jump_out_of_sync},
        {"jump-out-of-launch", jump_out_of_launch},
        {"launch-in-sync", launch_in_sync},
        {"fork-in-hook", fork_in_hook},
        {"float-traps", float_traps},
        {"pinned", pinned},
        {"exec-in-window", exec_in_window},
        {"train-with-no-files-open", train_with_no_files_open},
        {"daemonise", daemonise},
        {"clear-environment", clear_environment},
        {"change-user", change_user},
        {"change-root", change_root},
        {"sandboxed", sandboxed},
        {"no-threads", no_threads},
        {"no-address-space", no_address_space},
        {"new-context", new_context},
        {"gpu-fault", gpu_fault},
        {"second-namespace", second_namespace},
        {"own-locale", own_locale},
    };
    return run_scenario(scenarios, COUNT(scenarios), count > 1 ? arguments[1] : NULL);
}
