/*
 * Takes the place of an aarch64 program, which lies beside it as NAME.aarch64, and runs that under
 * qemu. It is linked statically, so the variables that are meant for the aarch64 loader do not
 * touch it; qemu gets them as options, for the same reason. The kernel needs no binfmt handler.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_OPTIONS 16
#define NOT_STARTED 127

static char **add_option(char **next, char *option, char *value)
{
    *next++ = option;
    *next++ = value;
    return next;
}

static char **move_to_guest(char **next, const char *name)
{
    const char *value = getenv(name);
    char *entry = NULL;
    if (!value || asprintf(&entry, "%s=%s", name, value) < 0)
        return next;
    unsetenv(name);
    return add_option(next, "-E", entry);
}

int main(int count, char **arguments)
{
    char self[PATH_MAX];
    char *program = NULL;
    if (!realpath("/proc/self/exe", self) || asprintf(&program, "%s.aarch64", self) < 0)
        return NOT_STARTED;

    char *command[MOST_OPTIONS + count];
    char **next = command;
    *next++ = QEMU;
    next = add_option(next, "-L", GLIBC);
    next = add_option(next, "-0", arguments[0]);
    next = move_to_guest(next, "LD_PRELOAD");
    next = move_to_guest(next, "LD_LIBRARY_PATH");
    /* Before version 8, qemu can deadlock in GLib's allocator once a threaded program forks. */
    setenv("G_SLICE", "always-malloc", 1);
    next = add_option(next, "-U", "G_SLICE");
    *next++ = program;
    memcpy(next, arguments + 1, (size_t)count * sizeof *next);

    execv(QEMU, command);
    perror(QEMU);
    return NOT_STARTED;
}
