#include "base/thread.h"

#include "base/clock.h"
#include "base/guest.h"
#include "base/last_thread.h"
#include "base/mishap.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Not the default, which follows the host's `ulimit -s`: CUPTI and the demangler need room. */
#define STACK_BYTES ((size_t)8 << 20)

SP_TLS bool sp_thread_inside;
SP_TLS bool sp_thread_is_ours;

struct birth {
    const char *name;
    void (*run)(void);
};

/* Written once, at load. */
static cpu_set_t first_cpus;
static size_t tls_bytes; /* glibc takes these out of every thread's stack */
static atomic_bool prepared;

static int add_tls(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            tls_bytes += object->dlpi_phdr[i].p_memsz;
    }
    return 0;
}

void sp_thread_prepare(void)
{
    sched_getaffinity(0, sizeof first_cpus, &first_cpus);
    dl_iterate_phdr(add_tls, NULL);
    prepared = true;
}

/* Failure is harmless in both. */
static void make_way(void)
{
    int policy = sched_getscheduler(0);
    if (policy == SCHED_FIFO || policy == SCHED_RR)
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    cpu_set_t cpus;
    if (prepared && CPU_COUNT(&first_cpus) > 1 && sched_getaffinity(0, sizeof cpus, &cpus) == 0 &&
        CPU_COUNT(&cpus) == 1)
        sched_setaffinity(0, sizeof first_cpus, &first_cpus);
}

static void *thread_main(void *argument)
{
    struct birth birth = *(struct birth *)argument;
    free(argument);
    sp_thread_inside = true;
    sp_thread_is_ours = true;
    pthread_setname_np(pthread_self(), birth.name);
    make_way();
    birth.run();
    return NULL;
}

int sp_thread_start(const char *name, void (*run)(void))
{
    int error = sp_last_thread_watch();
    if (error)
        return error;
    struct birth *birth = malloc(sizeof *birth);
    if (!birth)
        return ENOMEM;
    *birth = (struct birth){name, run};

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES + (prepared ? tls_bytes : 0));

    /* The thread inherits this mask and these modes, so no signal can reach it even at birth. */
    struct sp_guest guest = sp_guest_enter();
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    error = pthread_create(&thread, &attributes, thread_main, birth);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    sp_guest_leave(&guest);

    pthread_attr_destroy(&attributes);
    if (error)
        free(birth);
    return error;
}

uint32_t sp_thread_id(void)
{
    static SP_TLS uint32_t id;
    if (id == 0)
        id = (uint32_t)syscall(SYS_gettid);
    return id;
}

bool sp_thread_has_stack(size_t bytes)
{
    /* The main thread's stack grows, and asking for its bounds reads /proc. */
    if (syscall(SYS_gettid) == getpid())
        return true;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) {
        sp_mishap_note_no_memory();
        return false;
    }
    void *lowest = NULL;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    size_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;
    return left >= bytes && left <= size; /* outside the bounds is a coroutine's stack */
}

uint32_t sp_bell_ticket(struct sp_bell *bell)
{
    return bell->rings;
}

void sp_bell_ring(struct sp_bell *bell)
{
    bell->rings++;
    syscall(SYS_futex, &bell->rings, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

bool sp_bell_wait(struct sp_bell *bell, uint32_t ticket, uint64_t deadline)
{
    uint64_t now = sp_now();
    if (now >= deadline)
        return false;
    uint64_t left = deadline - now;
    struct timespec timeout = {(time_t)(left / SP_SECOND), (long)(left % SP_SECOND)};
    syscall(SYS_futex, &bell->rings, FUTEX_WAIT_PRIVATE, ticket,
            deadline == SP_NEVER ? NULL : &timeout, NULL, 0);
    return true;
}

void sp_sleep(uint64_t ns)
{
    struct sp_bell silent = {0};
    uint64_t deadline = sp_now() + ns;
    while (sp_bell_wait(&silent, 0, deadline)) {
    }
}
