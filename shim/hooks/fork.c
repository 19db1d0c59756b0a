/* Keeps a fork apart from our use of the loader and of NVML. base/fork.h says why it is a hook. */
#include "base/loader.h"
#include "collect/sampler.h"
#include "window/state.h"

#include <dlfcn.h>
#include <errno.h>
#include <pty.h>
#include <unistd.h>

/* Found at load, because a fork may come from a signal handler, where dlsym could deadlock. */
static pid_t (*_Atomic next_fork)(void);
static __typeof__(forkpty) *_Atomic next_forkpty;

__attribute__((constructor)) static void find_next_forks(void)
{
    int saved_errno = errno;
    next_fork = sp_loader_symbol(RTLD_NEXT, "fork");
    next_forkpty = sp_loader_symbol(RTLD_NEXT, "forkpty");
    errno = saved_errno;
}

static void begin_fork(void)
{
    sp_sampler_begin_fork();
    sp_loader_begin_fork();
}

static pid_t end_fork(pid_t child)
{
    sp_loader_end_fork();
    sp_sampler_end_fork();
    return child;
}

SP_EXPORT pid_t fork(void)
{
    /* Another library's constructor may run before ours. */
    if (!next_fork)
        find_next_forks();
    if (!sp_config.armed)
        return next_fork();
    begin_fork();
    return end_fork(next_fork());
}

/* Before glibc 2.34 it is in libutil, which a plugin may have loaded where RTLD_NEXT cannot see. */
static bool find_forkpty(void)
{
    if (!next_forkpty)
        find_next_forks();
    void *libutil = next_forkpty ? NULL : sp_loader_open("libutil.so.1", RTLD_LAZY);
    if (libutil)
        next_forkpty = sp_loader_symbol(libutil, "forkpty");
    return next_forkpty != NULL;
}

/*
 * It forks inside libc, past the hook above. So does daemon(), which is left alone: an export of
 * that name would take the place of any library's own variable `daemon`.
 */
SP_EXPORT pid_t forkpty(int *master, char *name, const struct termios *modes,
                        const struct winsize *size)
{
    if (!find_forkpty()) {
        errno = ENOSYS;
        return -1;
    }
    if (!sp_config.armed)
        return next_forkpty(master, name, modes, size);
    begin_fork();
    return end_fork(next_forkpty(master, name, modes, size));
}
