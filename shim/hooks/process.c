/* The process's start and its ways to end. */
#include "base/last_thread.h"
#include "base/loader.h"
#include "base/thread.h"
#include "hooks/nvtx_chain.h"
#include "window/lifecycle.h"
#include "window/state.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Found at load, because an exit may come from a signal handler, where dlsym could deadlock. */
static void (*next_exit)(int);

/* glibc passes main's arguments to constructors too. */
__attribute__((constructor)) static void on_load(int count, char **arguments)
{
    int saved_errno = errno;
    next_exit = sp_loader_symbol(RTLD_NEXT, "_exit");
    sp_lifecycle_configure();
    if (sp_config.armed) {
        sp_lifecycle_set_command(count, arguments);
        sp_nvtx_offer_injection();
        sp_thread_prepare();
        sp_last_thread_prepare(sp_lifecycle_exit);
    }
    errno = saved_errno;
}

__attribute__((destructor)) static void on_unload(void)
{
    sp_lifecycle_unload();
}

/* Python's multiprocessing workers and Ray's end this way, with no exit handlers. */
static _Noreturn void exit_at_once(int status)
{
    sp_lifecycle_exit();
    if (next_exit)
        next_exit(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

SP_EXPORT void _exit(int status)
{
    exit_at_once(status);
}

SP_EXPORT void _Exit(int status)
{
    exit_at_once(status);
}
