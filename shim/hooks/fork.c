/* Keeps a fork apart from our use of the loader and of NVML. base/fork.h says why it is a hook. */
#include "base/loader.h"
#include "collect/sampler.h"
#include "window/state.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

/* Found at load, because a fork may come from a signal handler, where dlsym could deadlock. */
static pid_t (*_Atomic next_fork)(void);

__attribute__((constructor)) static void find_next_fork(void)
{
    int saved_errno = errno;
    next_fork = sp_loader_symbol(RTLD_NEXT, "fork");
    errno = saved_errno;
}

SP_EXPORT pid_t fork(void)
{
    /* Another library's constructor may run before ours. */
    if (!next_fork)
        find_next_fork();
    if (!sp_config.armed)
        return next_fork();
    sp_sampler_begin_fork();
    sp_loader_begin_fork();
    pid_t child = next_fork();
    sp_loader_end_fork();
    sp_sampler_end_fork();
    return child;
}
