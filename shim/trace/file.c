#include "trace/file.h"

#include "base/intern.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_FLAGS (O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW)
#define MOST_NAME_TRIES 100000
/* Out of the way of hosts that expect the next descriptor, or stdout's number, to be theirs. */
#define HIGH_DESCRIPTOR 512

static int open_high(const char *path, int flags)
{
    int low = open(path, flags, 0666);
    int high = low < 0 ? -1 : fcntl(low, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (high < 0)
        return low;
    close(low);
    return high;
}

static bool name_attempt(struct sp_text *path, const char *stem, int attempt, const char *suffix)
{
    sp_text_reset(path);
    sp_text_add(path, stem);
    if (attempt > 0)
        sp_text_format(path, ".%d", attempt);
    sp_text_add(path, suffix);
    return !path->failed;
}

int sp_file_create(struct sp_file *file, const char *stem, const char *suffix)
{
    int error = EEXIST;
    for (int attempt = 0; error == EEXIST && attempt < MOST_NAME_TRIES; attempt++) {
        if (!name_attempt(&file->path, stem, attempt, suffix))
            return ENOMEM;
        file->descriptor = open_high(file->path.data, OPEN_FLAGS | O_CREAT | O_EXCL);
        struct stat status;
        if (file->descriptor >= 0 && fstat(file->descriptor, &status) == 0) {
            file->device = status.st_dev;
            file->inode = status.st_ino;
            return 0;
        }
        error = errno;
    }
    sp_text_free(&file->path);
    return error;
}

static bool is_ours(const struct sp_file *file, int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && status.st_dev == file->device &&
           status.st_ino == file->inode;
}

static int reopen(struct sp_file *file)
{
    int descriptor = open_high(sp_text_string(&file->path), OPEN_FLAGS);
    if (descriptor < 0)
        return errno;
    if (!is_ours(file, descriptor)) {
        close(descriptor);
        return ESTALE;
    }
    file->descriptor = descriptor;
    return 0;
}

int sp_file_write(struct sp_file *file, const void *bytes, size_t count)
{
    for (size_t done = 0; done < count;) {
        int error = is_ours(file, file->descriptor) ? 0 : reopen(file);
        if (error)
            return error;
        ssize_t written = write(file->descriptor, (const char *)bytes + done, count - done);
        if (written < 0 && errno != EINTR)
            return errno;
        done += (size_t)SP_MAX(written, 0);
    }
    return 0;
}

int sp_file_cut(struct sp_file *file, uint64_t length)
{
    int error = is_ours(file, file->descriptor) ? 0 : reopen(file);
    while (!error && ftruncate(file->descriptor, (off_t)length) != 0)
        error = errno == EINTR ? 0 : errno;
    return error;
}

int sp_file_close(struct sp_file *file)
{
    /* Network file systems report a full disk only here. */
    int error = is_ours(file, file->descriptor) && close(file->descriptor) != 0 ? errno : 0;
    file->descriptor = -1;
    return error;
}

static int rename_exclusive(const char *from, const char *to)
{
    if (link(from, to) == 0) {
        unlink(from);
        return 0;
    }
    /* Object stores and FAT have no hard links; there a check has to do. */
    if (errno == EEXIST || faccessat(AT_FDCWD, to, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return EEXIST;
    return rename(from, to) == 0 ? 0 : errno;
}

int sp_file_move(struct sp_file *file, const char *stem, const char *suffix)
{
    struct sp_text path = {0};
    int error = EEXIST;
    for (int attempt = 0; error == EEXIST && attempt < MOST_NAME_TRIES; attempt++) {
        bool named = name_attempt(&path, stem, attempt, suffix);
        error = named ? rename_exclusive(sp_text_string(&file->path), path.data) : ENOMEM;
    }
    sp_text_free(error ? &path : &file->path);
    if (!error)
        file->path = path;
    return error;
}

int sp_make_folder(const char *path)
{
    char *partial = strdup(path);
    if (!partial)
        return ENOMEM;
    /* A parent's own error, such as EACCES, says more than the ENOENT that follows from it. */
    int error = 0;
    for (char *end = partial + (*partial != '\0'); !error; end++) {
        char separator = *end;
        if (separator != '/' && separator != '\0')
            continue;
        *end = '\0';
        if (mkdir(partial, 0777) != 0 && errno != EEXIST) {
            int refusal = errno;
            error = access(partial, F_OK) == 0 ? 0 : refusal;
        }
        *end = separator;
        if (separator == '\0')
            break;
    }
    free(partial);
    return error;
}

const char *sp_error_text(int error)
{
    char buffer[128];
    return sp_intern(strerror_r(error, buffer, sizeof buffer));
}
