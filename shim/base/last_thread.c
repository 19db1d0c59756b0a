#include "base/last_thread.h"

#include "base/clock.h"
#include "base/proc.h"
#include "base/thread.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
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

/* CUPTI's threads inherit our signal mask, and may rename themselves. In doubt it is the host's. */
static bool is_hosts(const char *thread)
{
    static const char mask_label[] = "\nSigBlk:\t";
    char file[64];
    (void)snprintf(file, sizeof file, "task/%.20s/status", thread);
    struct sp_text status = {0};
    sp_proc_read(&status, 0, file);
    const char *mask = strstr(sp_text_string(&status), mask_label);
    uint64_t blocked = mask ? strtoull(mask + strlen(mask_label), NULL, 16) : 0;
    char name[32] = "";
    (void)sscanf(sp_text_string(&status), "Name:\t%31[^\n]", name);
    sp_text_free(&status);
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
    while ((entry = readdir(threads))) {
        long id = strtol(entry->d_name, NULL, 10);
        if (id != 0 && id != getpid() && is_hosts(entry->d_name))
            break;
        sum += (uint64_t)id;
    }
    closedir(threads);
    return entry ? 0 : sum;
}

static bool main_is_gone(void)
{
    struct sp_text status = {0};
    sp_proc_read(&status, 0, "status");
    bool gone = strstr(sp_text_string(&status), "\nState:\tZ") != NULL;
    sp_text_free(&status);
    return gone;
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

static void learn(unsigned fact)
{
    if (atomic_fetch_or(&facts, fact) == ((MAIN_HAS_ENDED | WATCH_WANTED) & ~fact))
        sp_thread_start(SP_THREAD_PREFIX "last", watch);
}

static void on_main_ending(void *unused)
{
    (void)unused;
    learn(MAIN_HAS_ENDED);
}

/* Also in a forked child, whose main thread is the one that forked. */
static void adopt_main_thread(void)
{
    facts = 0;
    pthread_setspecific(main_key, &main_key);
}

void sp_last_thread_prepare(void)
{
    if (syscall(SYS_gettid) != getpid() || pthread_key_create(&main_key, on_main_ending) != 0)
        return;
    pthread_setspecific(main_key, &main_key);
    pthread_atfork(NULL, NULL, adopt_main_thread);
}

void sp_last_thread_watch(void)
{
    learn(WATCH_WANTED);
}
