/* Ray sets the process title around each call that a worker runs, and passes it whole to prctl. */
#include "base/loader.h"
#include "hooks/marks.h"
#include "trace/ray.h"
#include "window/state.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* No NVTX range's id has this bit. */
#define CALL_ID (UINT64_C(1) << 63)

/* Found at load, because prctl is called between fork and exec, where dlsym could deadlock. */
static int (*next_prctl)(int, ...);

__attribute__((constructor)) static void find_next_prctl(void)
{
    int saved_errno = errno;
    next_prctl = sp_loader_symbol(RTLD_NEXT, "prctl");
    errno = saved_errno;
}

static void take_title(const char *title)
{
    /* Async calls overlap on one thread, and an ending does not say whose it is. */
    static SP_TLS uint16_t open_calls;
    struct sp_annotation call = {.is_ray_call = true, .domain_name = "ray"};
    enum sp_ray_news news = sp_ray_take_title(title, &call.name);
    if (news == SP_RAY_NOTHING || (news == SP_RAY_CALL_ENDED && open_calls == 0))
        return;
    bool began = news == SP_RAY_CALL_BEGAN;
    call.kind = began ? SP_EVENT_START : SP_EVENT_END;
    call.name = began ? call.name : NULL;
    call.id =
        CALL_ID | (uint64_t)(uintptr_t)&open_calls << 16 | (began ? ++open_calls : open_calls--);
    if (sp_marks_wanted()) {
        sp_marks_before(&call);
        sp_marks_after(&call);
    }
}

SP_EXPORT int prctl(int option, ...)
{
    /* As glibc does, this takes four arguments whatever the option. */
    va_list list;
    va_start(list, option);
    const char *first = va_arg(list, const char *);
    unsigned long rest[3];
    for (size_t i = 0; i < SP_COUNT(rest); i++)
        rest[i] = va_arg(list, unsigned long);
    va_end(list);

    int result = next_prctl ? next_prctl(option, first, rest[0], rest[1], rest[2])
                            : (int)syscall(SYS_prctl, option, first, rest[0], rest[1], rest[2]);
    if (option == PR_SET_NAME && result == 0 && sp_state() != 0 && sp_ray_output()) {
        int saved_errno = errno;
        take_title(first);
        errno = saved_errno;
    }
    return result;
}
