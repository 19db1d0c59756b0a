#include "base/last_thread.h"

#include "base/clock.h"
#include "base/fork.h"
#include "base/log.h"
#include "base/mishap.h"
#include "base/thread.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOOK_INTERVAL (100 * SP_MS)
#define MOST_FAILED_LOOKS 10
#define BLOCKABLE_SIGNALS 0x7ffbfeff /* 1 to 31, but for SIGKILL and SIGSTOP */

enum {
    MAIN_HAS_ENDED = 1,
    WATCH_WANTED = 2
};

static pthread_key_t main_key;
static _Atomic unsigned facts;
static void (*end_our_threads)(void);

/* Not allocated: with no memory, the process still has to end. Valid until the next call. */
static const char *read_status(const char *path)
{
    static char text[16384];
    size_t length = 0;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0) {
        for (ssize_t count;
             (count = read(descriptor, text + length, sizeof text - 1 - length)) > 0;)
            length += (size_t)count;
        close(descriptor);
    }
    text[length] = '\0';
    return text;
}

struct thread {
    long id; /* as /proc numbers it, which may be for another namespace than getpid() is */
    char name[32];
    bool has_ended, blocks_signals;
};

static bool read_thread(const char *path, struct thread *thread)
{
    static const char id_label[] = "\nPid:\t";
    static const char mask_label[] = "\nSigBlk:\t";
    const char *status = read_status(path);
    const char *id = strstr(status, id_label);
    const char *mask = strstr(status, mask_label);
    if (!id || !mask)
        return false;
    uint64_t blocked = strtoull(mask + strlen(mask_label), NULL, 16);
    *thread = (struct thread){
        .id = strtol(id + strlen(id_label), NULL, 10),
        .has_ended = strstr(status, "\nState:\tZ") != NULL,
        .blocks_signals = (blocked & BLOCKABLE_SIGNALS) == BLOCKABLE_SIGNALS,
    };
    (void)sscanf(status, "Name:\t%31[^\n]", thread->name);
    return true;
}

/* CUPTI's threads inherit our signal mask, and may rename themselves. In doubt it is the host's. */
static bool is_hosts(const char *id, const struct thread *leader)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/task/%.20s/status", id);
    struct thread thread;
    if (!read_thread(path, &thread) || strcmp(thread.name, leader->name) == 0)
        return true;
    bool has_our_name =
        strstr(thread.name, SP_THREAD_PREFIX) == thread.name || strcasestr(thread.name, "cupti");
    return !has_our_name || !thread.blocks_signals;
}

/* The sum of the ids of our threads, or 0 if the host has one. False if that cannot be told. */
static bool survey(uint64_t *sum)
{
    struct thread leader;
    DIR *threads = read_thread("/proc/self/status", &leader) ? opendir("/proc/self/task") : NULL;
    if (!threads)
        return false;
    const struct dirent *entry;
    while (errno = 0, entry = readdir(threads)) {
        long id = strtol(entry->d_name, NULL, 10);
        if (id != 0 && id != leader.id && is_hosts(entry->d_name, &leader))
            break;
        *sum += (uint64_t)id;
    }
    bool can_tell = entry || errno == 0;
    if (entry || !can_tell || !(leader.has_ended || syscall(SYS_gettid) == getpid()))
        *sum = 0;
    closedir(threads);
    return can_tell;
}

/* Until the host has no thread left. False if /proc stays unreadable. */
static bool await_host(void)
{
    /* Two that agree, since a listing can miss a thread while others start and end. */
    uint64_t earlier = 0;
    for (int failures = 0; failures < MOST_FAILED_LOOKS; sp_sleep(LOOK_INTERVAL)) {
        uint64_t sum = 0;
        failures = survey(&sum) ? 0 : failures + 1;
        if (sum != 0 && sum == earlier)
            return true;
        earlier = sum;
    }
    return false;
}

static void watch(void)
{
    bool host_has_ended = await_host();
    /* From here it stands in for the host's last thread, which runs the exit handlers. */
    sp_thread_is_ours = sp_thread_inside = false;
    if (host_has_ended)
        exit(0);
    sp_log(SP_LOG_INFO, "the main thread has ended, and without /proc the end of the others cannot "
                        "be seen. The program runs on, unprofiled.");
    end_our_threads();
}

/* Returns 0 or an errno value. */
static int learn(unsigned fact)
{
    bool completes = atomic_fetch_or(&facts, fact) == ((MAIN_HAS_ENDED | WATCH_WANTED) & ~fact);
    return completes ? sp_thread_start(SP_THREAD_PREFIX "last", watch) : 0;
}

static void on_main_ending(void *unused)
{
    (void)unused;
    /* With no thread to be had, the main one stays to do it. */
    if (learn(MAIN_HAS_ENDED) != 0)
        watch();
}

/* Also in a forked child, whose main thread is the one that forked. */
static void adopt_main_thread(void)
{
    facts = 0;
    if (pthread_setspecific(main_key, &main_key) != 0)
        sp_mishap_note_no_memory();
}

void sp_last_thread_prepare(void (*stand_down)(void))
{
    end_our_threads = stand_down;
    if (syscall(SYS_gettid) != getpid())
        return;
    /* After a mishap this early, no thread of ours is ever started. */
    if (pthread_key_create(&main_key, on_main_ending) != 0 ||
        pthread_setspecific(main_key, &main_key) != 0 || !sp_fork_in_child(adopt_main_thread))
        sp_mishap_note_no_memory();
}

int sp_last_thread_watch(void)
{
    int error = learn(WATCH_WANTED);
    if (error)
        atomic_fetch_and(&facts, ~(unsigned)WATCH_WANTED);
    return error;
}
