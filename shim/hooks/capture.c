#include "hooks/capture.h"

#include "base/thread.h"
#include "window/control.h"
#include "window/state.h"

#include <pthread.h>

struct capture {
    CUstream origin;
    uint32_t thread;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static SP_VEC(struct capture) captures;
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
    /* With no memory it stays open for good, which costs the trace but cannot harm the host. */
    if (succeeded)
        (void)SP_VEC_PUSH(&captures, ((struct capture){origin, sp_thread_id()}));
    else
        count_closed();
    pthread_mutex_unlock(&lock);
}

bool sp_capture_closed(CUstream origin)
{
    bool found = false;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < captures.count && !found; i++) {
        const struct capture *capture = &captures.items[i];
        found = capture->origin == origin &&
                (origin != CU_STREAM_PER_THREAD || capture->thread == sp_thread_id());
        if (found) {
            SP_VEC_REMOVE(&captures, i, 1);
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
    SP_VEC_EACH (capture, &captures)
        own = own || capture->thread == sp_thread_id();
    pthread_mutex_unlock(&lock);
    return own;
}
