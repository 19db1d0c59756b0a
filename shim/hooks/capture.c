#include "hooks/capture.h"

#include "base/mishap.h"
#include "base/thread.h"
#include "window/control.h"
#include "window/state.h"

#include <pthread.h>

#define MOST_CAPTURES 1024

struct capture {
    CUstream origin;
    uint32_t thread;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Not allocated: a capture that we lost track of would keep CUPTI on for the rest of the job. */
static struct capture captures[MOST_CAPTURES];
static size_t known_count;
static size_t open_count; /* with those whose call has not returned yet */

void sp_capture_opening(void)
{
    sp_control_capture_opening();
    pthread_mutex_lock(&lock);
    open_count++;
    sp_state_set(SP_CAPTURING);
    pthread_mutex_unlock(&lock);
}

/* With the lock held. */
static void count_closed(void)
{
    if (--open_count == 0)
        sp_state_clear(SP_CAPTURING);
    sp_control_capture_closed();
}

void sp_capture_opened(CUstream origin, bool succeeded)
{
    pthread_mutex_lock(&lock);
    if (!succeeded)
        count_closed();
    else if (known_count < MOST_CAPTURES)
        captures[known_count++] = (struct capture){origin, sp_thread_id()};
    else
        sp_mishap_note("too many stream captures were open at once");
    pthread_mutex_unlock(&lock);
}

bool sp_capture_closed(CUstream origin)
{
    bool found = false;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < known_count && !found; i++) {
        const struct capture *capture = &captures[i];
        found = capture->origin == origin &&
                (origin != CU_STREAM_PER_THREAD || capture->thread == sp_thread_id());
        if (found) {
            captures[i] = captures[--known_count];
            count_closed();
        }
    }
    pthread_mutex_unlock(&lock);
    return found;
}

bool sp_capture_is_own(void)
{
    if (!(sp_state() & SP_CAPTURING))
        return false;
    bool own = false;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < known_count; i++)
        own = own || captures[i].thread == sp_thread_id();
    pthread_mutex_unlock(&lock);
    return own;
}
