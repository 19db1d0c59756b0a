/* What our threads need to know of the process as it was at load. */
#include "base/last_thread.h"
#include "base/thread.h"
#include "window/lifecycle.h"

#include <errno.h>

__attribute__((constructor)) static void prepare_threads(void)
{
    int saved_errno = errno;
    if (sp_lifecycle_is_armed_here()) {
        sp_thread_prepare();
        sp_last_thread_prepare(sp_lifecycle_exit);
    }
    errno = saved_errno;
}
