/* Collectives across processes. Each process counts its own in a shared file, and the nth is over
 * once every count has reached n. */
#include "driver/driver.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_PROCESSES 256

struct shared {
    atomic_uint finished; /* the least of the counts; a futex */
    atomic_uint members;
    atomic_uint launched[MAX_PROCESSES];
};

struct collective {
    unsigned number;
    CUcontext context;
    uint64_t due;
    struct collective *next;
};

static struct shared *job;
static atomic_uint *own_count;
static struct collective *oldest, **after_newest = &oldest;
static unsigned finished_as_seen;

static void enter_job(const char *path, int64_t size)
{
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || ftruncate(file, sizeof *job) != 0)
        sim_reject_control("SIM_JOB_FILE", path, "a file that can be written");
    job = mmap(NULL, sizeof *job, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (job == MAP_FAILED)
        sim_reject_control("SIM_JOB_FILE", path, "a file that can be mapped");
    unsigned place = atomic_fetch_add(&job->members, 1);
    if (place >= size || size > MAX_PROCESSES)
        sim_reject_control("SIM_JOB_FILE", path, "only SIM_JOB_SIZE processes, of at most 256");
    own_count = &job->launched[place];
}

static void announce_finished(int64_t size)
{
    unsigned least = UINT_MAX;
    for (int64_t i = 0; i < size; i++) {
        unsigned count = atomic_load(&job->launched[i]);
        least = count < least ? count : least;
    }
    unsigned known = atomic_load(&job->finished);
    while (known < least) {
        if (atomic_compare_exchange_weak(&job->finished, &known, least)) {
            syscall(SYS_futex, &job->finished, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
            return;
        }
    }
}

void collective_join(const struct sim_work *kernel, CUcontext context)
{
    const struct sim_controls *controls = sim_controls();
    if (!controls->job_file || strncmp(kernel->name->text, "nccl", strlen("nccl")) != 0)
        return;
    if (!job)
        enter_job(controls->job_file, controls->job_size);
    struct collective *added = sim_alloc(sizeof *added);
    *added = (struct collective){atomic_fetch_add(own_count, 1) + 1, context, kernel->end, NULL};
    *after_newest = added;
    after_newest = &added->next;
    announce_finished(controls->job_size);
}

bool collectives_pending(CUcontext context, uint64_t due_by)
{
    if (!oldest)
        return false;
    finished_as_seen = atomic_load(&job->finished);
    while (oldest && oldest->number <= finished_as_seen) {
        struct collective *over = oldest;
        oldest = over->next;
        free(over);
    }
    if (!oldest)
        after_newest = &oldest;
    for (const struct collective *each = oldest; each; each = each->next)
        if (each->due <= due_by && (!context || each->context == context))
            return true;
    return false;
}

/* Returns at once if one has finished since collectives_pending() looked. */
void collectives_await_progress(void)
{
    unsigned seen = finished_as_seen;
    atomic_uint *finished = &job->finished;
    pthread_mutex_unlock(&driver_lock);
    syscall(SYS_futex, finished, FUTEX_WAIT, seen, NULL, NULL, 0);
    pthread_mutex_lock(&driver_lock);
}
