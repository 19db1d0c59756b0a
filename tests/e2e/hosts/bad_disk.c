/*
 * A preload under which writes into the output folder block while a file called "stalled" exists,
 * and fail while one called "full" does. A write that blocks leaves a file called "blocked".
 * While one called "append-only" exists, truncation fails, and leaves a file called "refused".
 */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_output(int descriptor)
{
    char link[32];
    char path[4096] = "";
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/stepprof-out/");
}

ssize_t write(int descriptor, const void *bytes, size_t count)
{
    if (is_output(descriptor)) {
        for (; access("stalled", F_OK) == 0; usleep(10000))
            close(creat("blocked", 0666));
        if (access("full", F_OK) == 0) {
            errno = ENOSPC;
            return -1;
        }
    }
    return syscall(SYS_write, descriptor, bytes, count);
}

int ftruncate(int descriptor, off_t length)
{
    if (is_output(descriptor) && access("append-only", F_OK) == 0) {
        close(creat("refused", 0666));
        errno = EOPNOTSUPP;
        return -1;
    }
    return (int)syscall(SYS_ftruncate, descriptor, length);
}
