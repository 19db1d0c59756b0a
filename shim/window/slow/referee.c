#include "window/slow/referee.h"

#include "window/lifecycle.h"
#include "window/state.h"

#include <pthread.h>

#define MOST_WAITING 16

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sp_slowness slowness;
static struct sp_slow_step waiting[MOST_WAITING];
static uint64_t added, taken, unqueued;

void sp_referee_step(const struct sp_ended_step *step, bool excused)
{
    if (!sp_keeps_evidence(&sp_config))
        return;
    struct sp_slow_step slow;
    pthread_mutex_lock(&lock);
    bool is_slow = sp_slowness_judge(&slowness, &sp_config.slow, step, excused, &slow);
    if (is_slow && added - taken < MOST_WAITING)
        waiting[added++ % MOST_WAITING] = slow;
    else
        unqueued += is_slow;
    pthread_mutex_unlock(&lock);
    /* Its calls are being overwritten. Shorter steps than these would keep the thread awake. */
    if (is_slow && step->dur_ns >= SP_LEAST_LOSS)
        sp_lifecycle_wake();
}

void sp_referee_recount(void)
{
    pthread_mutex_lock(&lock);
    sp_slowness_recount(&slowness);
    pthread_mutex_unlock(&lock);
}

bool sp_referee_next_slow(struct sp_slow_step *slow, uint64_t *passed_over)
{
    pthread_mutex_lock(&lock);
    bool found = taken < added;
    if (found) {
        *slow = waiting[taken++ % MOST_WAITING];
        *passed_over = unqueued;
        unqueued = 0;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

bool sp_referee_normal(struct sp_ended_step *normal)
{
    pthread_mutex_lock(&lock);
    bool found = sp_slowness_normal(&slowness, normal);
    pthread_mutex_unlock(&lock);
    return found;
}
