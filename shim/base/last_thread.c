#include "base/last_thread.h"

#include "base/clock.h"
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
#define BLOCKABLE_SIGNALS 0x7ffbfeff /* 1 to 31, but for SIGKILL and SIGSTOP */

enum {
    MAIN_HAS_ENDED = 1,
    WATCH_WANTED = 2
};

static pthread_key_t main_key;
static _Atomic unsigned facts;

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

/* CUPTI's threads inherit our signal mask, and may rename themselves. In doubt it is the host's. */
static bool is_hosts(const char *thread)
{
    static const char mask_label[] = "\nSigBlk:\t";
    char file[64];
    (void)snprintf(file, sizeof file, "/proc/self/task/%.20s/status", thread);
    const char *status = read_status(file);
    const char *mask = strstr(status, mask_label);
    uint64_t blocked = mask ? strtoull(mask + strlen(mask_label), NULL, 16) : 0;
    char name[32] = "";
    (void)sscanf(status, "Name:\t%31[^\n]", name);
    bool has_our_name = strstr(name, SP_THREAD_PREFIX) == name || strcasestr(name, "cupti");
    return !has_our_name || (blocked & BLOCKABLE_SIGNALS) != BLOCKABLE_SIGNALS;
}

/* The sum of the ids of our threads, or 0 if the host has one, or if that cannot be told. */
static uint64_t survey(void)
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return 0;
    uint64_t sum = 0;
    const struct dirent *entry;
    while (errno = 0, entry = readdir(threads)) {
        long id = strtol(entry->d_name, NULL, 10);
        if (id != 0 && id != getpid() && is_hosts(entry->d_name))
            break;
        sum += (uint64_t)id;
    }
    bool saw_all = !entry && errno == 0;
    closedir(threads);
    return saw_all ? sum : 0;
}

static bool main_is_gone(void)
{
    return syscall(SYS_gettid) == getpid() ||
           strstr(read_status("/proc/self/status"), "\nState:\tZ") != NULL;
}

static void watch(void)
{
    /* Two that agree, since a listing can miss a thread while others start and end. */
    for (uint64_t earlier = 0;; sp_sleep(LOOK_INTERVAL)) {
        uint64_t sum = main_is_gone() ? survey() : 0;
        if (sum != 0 && sum == earlier)
            break;
        earlier = sum;
    }
    /* From here it stands in for the host's last thread, and runs the exit handlers. */
    sp_thread_is_ours = sp_thread_inside = false;
    exit(0);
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

void sp_last_thread_prepare(void)
{
    if (syscall(SYS_gettid) != getpid())
        return;
    /* After a mishap this early, no thread of ours is ever started. */
    if (pthread_key_create(&main_key, on_main_ending) != 0 ||
        pthread_setspecific(main_key, &main_key) != 0 ||
        pthread_atfork(NULL, NULL, adopt_main_thread) != 0)
        sp_mishap_note_no_memory();
}

int sp_last_thread_watch(void)
{
    int error = learn(WATCH_WANTED);
    if (error)
        atomic_fetch_and(&facts, ~(unsigned)WATCH_WANTED);
    return error;
}
