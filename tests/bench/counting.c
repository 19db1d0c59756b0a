/*
 * Preloaded into a Python program under callgrind, which it lets choose what is counted.
 *
 * PyTorch runs about SLOWDOWN times slower there. stepprof would take every launch for the end of
 * a pause, and do its periodic work that much too often. So its clock is slowed to match.
 */
#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#if __has_include(<valgrind/callgrind.h>)
#include <valgrind/callgrind.h>
#else
#define CALLGRIND_START_INSTRUMENTATION
#define CALLGRIND_STOP_INSTRUMENTATION
#endif

#define EXPORT __attribute__((visibility("default")))
#define SLOWDOWN 40
#define SECOND 1000000000L

EXPORT void count_instructions(int on);

void count_instructions(int on)
{
    if (on) {
        CALLGRIND_START_INSTRUMENTATION;
    } else {
        CALLGRIND_STOP_INSTRUMENTATION;
    }
}

static uintptr_t code_start, code_size;

static int find_code(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; strstr(object->dlpi_name, "libstepprof") && i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_LOAD && (object->dlpi_phdr[i].p_flags & PF_X)) {
            code_start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
            code_size = object->dlpi_phdr[i].p_memsz;
        }
    }
    return code_size > 0;
}

static bool is_stepprof(const void *caller)
{
    if (code_size == 0)
        dl_iterate_phdr(find_code, NULL);
    return (uintptr_t)caller - code_start < code_size;
}

static struct timespec scaled(struct timespec time, long times, long over)
{
    long ns = (time.tv_sec * SECOND + time.tv_nsec) * times / over;
    return (struct timespec){ns / SECOND, ns % SECOND};
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
EXPORT int clock_gettime(clockid_t clock, struct timespec *now)
{
    static int (*next)(clockid_t, struct timespec *);
    if (!next)
        next = dlsym(RTLD_NEXT, "clock_gettime");
    int result = next(clock, now);
    if (result == 0 && clock == CLOCK_MONOTONIC && is_stepprof(__builtin_return_address(0)))
        *now = scaled(*now, 1, SLOWDOWN);
    return result;
}

EXPORT long syscall(long number, ...)
{
    static long (*next)(long, ...);
    if (!next)
        next = dlsym(RTLD_NEXT, "syscall");
    void *words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, void *);
    va_end(arguments);

    struct timespec timeout;
    if (number == SYS_futex && (int)(intptr_t)words[1] == FUTEX_WAIT_PRIVATE && words[3] &&
        is_stepprof(__builtin_return_address(0))) {
        timeout = scaled(*(const struct timespec *)words[3], SLOWDOWN, 1);
        words[3] = &timeout;
    }
    return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
