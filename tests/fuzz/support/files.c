#include "support/files.h"

#include "base/vec.h"
#include "support/fuzz.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

struct file {
    const char *pattern;
    int content;
    char path[32];
};

static SP_VEC(struct file) files;
static SP_VEC(int) handed_out;

__typeof__(open) __real_open, __wrap_open;
__typeof__(fopen) __real_fopen, __wrap_fopen;
__typeof__(stat) __real_stat, __wrap_stat;
__typeof__(getxattr) __real_getxattr, __wrap_getxattr;

void fuzz_file(const char *pattern, const void *content, size_t size)
{
    struct file file = {pattern, memfd_create("fuzz", MFD_CLOEXEC), ""};
    REQUIRE(file.content >= 0 && write(file.content, content, size) == (ssize_t)size);
    (void)snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.content);
    REQUIRE(SP_VEC_PUSH(&files, file));
}

void fuzz_remove_files(void)
{
    SP_VEC_EACH (file, &files)
        close(file->content);
    SP_VEC_EACH (descriptor, &handed_out)
        REQUIRE(fcntl(*descriptor, F_GETFD) < 0);
    files.count = handed_out.count = 0;
}

/* The empty path gives ENOENT. */
static const char *real_path(const char *path)
{
    SP_VEC_EACH (file, &files) {
        if (fnmatch(file->pattern, path, 0) == 0)
            return file->path;
    }
    return files.count > 0 ? "" : path;
}

int __wrap_open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    int descriptor = __real_open(real_path(path), flags, mode);
    if (descriptor >= 0 && files.count > 0)
        REQUIRE(SP_VEC_PUSH(&handed_out, descriptor));
    return descriptor;
}

/* libFuzzer itself writes a failing input while the files are still there. */
FILE *__wrap_fopen(const char *path, const char *mode)
{
    return __real_fopen(*mode == 'r' ? real_path(path) : path, mode);
}

int __wrap_stat(const char *path, struct stat *status)
{
    return __real_stat(real_path(path), status);
}

ssize_t __wrap_getxattr(const char *path, const char *name, void *value, size_t size)
{
    return __real_getxattr(real_path(path), name, value, size);
}
