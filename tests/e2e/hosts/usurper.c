/*
 * A preload that acts as a host thread at the worst moment: as soon as a partial trace has been
 * created, it puts the file "own-file" under that descriptor's number.
 */
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int really_open(int folder, const char *name, int flags, unsigned mode)
{
    return (int)syscall(SYS_openat, folder, name, flags, mode);
}

int usurping_open(int folder, const char *name, int flags, ...) __asm__("openat");

int usurping_open(int folder, const char *name, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    unsigned mode = flags & O_CREAT ? va_arg(rest, unsigned) : 0;
    va_end(rest);
    int descriptor = really_open(folder, name, flags, mode);
    if (descriptor >= 0 && (flags & O_EXCL) && strstr(name, ".partial")) {
        int own = really_open(AT_FDCWD, "own-file", O_WRONLY | O_CREAT, 0666);
        dup2(own, descriptor);
        close(own);
    }
    return descriptor;
}
