#include "trace/file.h"

#include "base/intern.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Whatever has taken the file's name, such as a FIFO, must not make the open wait. */
#define CAUTIOUS_FLAGS (O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)
#define WRITING_FLAGS (O_WRONLY | O_APPEND)
#define MOST_NAME_TRIES 100000
/* EBADF means that the host closed a descriptor between two of our calls. */
#define MOST_BAD_DESCRIPTORS 8

static bool should_retry(int error, int *bad_descriptors)
{
    return error == EINTR || (error == EBADF && ++*bad_descriptors < MOST_BAD_DESCRIPTORS);
}

static bool is_same(const struct sp_file *file, const struct stat *status)
{
    return status->st_dev == file->device && status->st_ino == file->inode &&
           S_ISREG(status->st_mode);
}

static bool is_ours(const struct sp_file *file, int descriptor)
{
    struct stat status;
    return descriptor >= 0 && fstat(descriptor, &status) == 0 && is_same(file, &status);
}

/* Opens the folder in which the file still has its name. */
static int find(const struct sp_file *file, int *folder, const char **name)
{
    int error = sp_folder_open_parent(sp_text_string(&file->path), false, folder, name);
    if (error)
        return error;
    struct stat status;
    if (fstatat(*folder, *name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        error = errno;
    else if (!is_same(file, &status))
        error = ESTALE;
    if (error)
        sp_folder_close(*folder);
    return error;
}

static int open_again(const struct sp_file *file, int flags, int *descriptor)
{
    int folder = -1;
    const char *name = NULL;
    int error = find(file, &folder, &name);
    if (error)
        return error;
    int opened = sp_open_high(folder, name, flags | CAUTIOUS_FLAGS);
    error = opened < 0 ? errno : 0;
    sp_folder_close(folder);
    struct stat status;
    if (!error && fstat(opened, &status) != 0)
        error = errno;
    else if (!error && !is_same(file, &status))
        error = ESTALE;
    if (!error)
        *descriptor = opened;
    else if (opened >= 0 && error != EBADF)
        close(opened);
    return error;
}

static int ensure_open(struct sp_file *file)
{
    return is_ours(file, file->descriptor) ? 0 : open_again(file, WRITING_FLAGS, &file->descriptor);
}

/* A low number means that the host has few, so it gets this one back between our writes. */
static int rest(struct sp_file *file, int error)
{
    int closing_error = file->descriptor < SP_HIGH_DESCRIPTOR ? sp_file_close(file) : 0;
    return error ? error : closing_error;
}

typedef int (*name_taker)(struct sp_file *file, int folder, const char *name, const char *path);

/* Offers names until one is not refused with EEXIST, and makes that the file's path. */
static int take_free_name(struct sp_file *file, const char *stem, const char *suffix,
                          name_taker take)
{
    int folder = -1;
    const char *name = NULL;
    int error = sp_folder_open_parent(stem, true, &folder, &name);
    if (error)
        return error;
    struct sp_text path = {0};
    error = EEXIST;
    for (int attempt = 0; error == EEXIST && attempt < MOST_NAME_TRIES; attempt++) {
        sp_text_reset(&path);
        sp_text_add(&path, stem);
        if (attempt > 0)
            sp_text_format(&path, ".%d", attempt);
        sp_text_add(&path, suffix);
        error = path.failed ? ENOMEM : take(file, folder, path.data + (name - stem), path.data);
    }
    sp_folder_close(folder);
    sp_text_free(error ? &path : &file->path);
    if (!error)
        file->path = path;
    return error;
}

static int name_file(struct sp_file *file, const char *stem, const char *suffix, name_taker take)
{
    int error = 0;
    int bad_descriptors = 0;
    do {
        error = take_free_name(file, stem, suffix, take);
    } while (should_retry(error, &bad_descriptors));
    return error;
}

static int create_as(struct sp_file *file, int folder, const char *name, const char *path)
{
    int descriptor = sp_open_high(folder, name, WRITING_FLAGS | O_CREAT | O_EXCL);
    if (descriptor < 0)
        return errno;
    struct stat opened;
    struct stat named;
    if (fstat(descriptor, &opened) != 0 ||
        fstatat(AT_FDCWD, path, &named, AT_SYMLINK_NOFOLLOW) != 0) {
        int error = errno;
        if (error != EBADF)
            close(descriptor);
        unlinkat(folder, name, 0);
        return error;
    }
    file->device = named.st_dev;
    file->inode = named.st_ino;
    file->length = 0;
    /* The host may have put a file of its own under that number already. Then the name decides. */
    bool is_held = is_same(file, &opened);
    file->descriptor = is_held ? descriptor : -1;
    bool is_fresh = S_ISREG(named.st_mode) && named.st_size == 0 && named.st_nlink == 1 &&
                    named.st_uid == geteuid();
    if (is_held || is_fresh)
        return 0;
    file->inode = 0;
    return ESTALE;
}

int sp_file_create(struct sp_file *file, const char *stem, const char *suffix)
{
    int error = name_file(file, stem, suffix, create_as);
    return error ? error : rest(file, 0);
}

/*
 * The lock belongs to an open file that only a mapping keeps open. So it costs no descriptor, the
 * host cannot close it, and a child does not inherit it.
 */
void sp_file_hold(struct sp_file *file)
{
    int descriptor = -1;
    if (open_again(file, O_RDWR, &descriptor) != 0)
        return;
    void *hold = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, descriptor, 0);
    /* Far beyond the end: on SMB a lock keeps out our own writes, which use another handle. */
    struct flock far = {.l_type = F_WRLCK, .l_start = INT64_C(1) << 62, .l_len = 1};
    if (hold != MAP_FAILED) {
        if (madvise(hold, 1, MADV_DONTFORK) == 0 && fcntl(descriptor, F_OFD_SETLK, &far) == 0)
            file->hold = hold;
        else
            munmap(hold, 1);
    }
    if (is_ours(file, descriptor))
        close(descriptor);
}

int sp_file_write(struct sp_file *file, const void *bytes, size_t count)
{
    int error = 0;
    int bad_descriptors = 0;
    for (size_t done = 0; done < count && (!error || should_retry(error, &bad_descriptors));) {
        if ((error = ensure_open(file)))
            continue;
        ssize_t written = write(file->descriptor, (const char *)bytes + done, count - done);
        if (written <= 0) {
            error = written < 0 ? errno : ENOSPC;
            continue;
        }
        done += (size_t)written;
        file->length += (uint64_t)written;
    }
    return rest(file, error);
}

int sp_file_cut(struct sp_file *file, uint64_t length)
{
    int error = 0;
    int bad_descriptors = 0;
    do {
        if (!(error = ensure_open(file)) && ftruncate(file->descriptor, (off_t)length) != 0)
            error = errno;
    } while (should_retry(error, &bad_descriptors));
    if (!error)
        file->length = length;
    return rest(file, error);
}

int sp_file_sync(struct sp_file *file)
{
    int error = ensure_open(file);
    /* EINVAL: this file system has no such thing. */
    if (!error && fsync(file->descriptor) != 0 && errno != EINVAL)
        error = errno;
    return rest(file, error);
}

int sp_file_close(struct sp_file *file)
{
    /* Network file systems report a full disk only here. */
    int error = is_ours(file, file->descriptor) && close(file->descriptor) != 0 ? errno : 0;
    file->descriptor = -1;
    return error == EBADF || error == EINTR ? 0 : error;
}

static int move_to(struct sp_file *file, int folder, const char *name, const char *path)
{
    (void)path;
    int old_folder = -1;
    const char *old_name = NULL;
    int error = find(file, &old_folder, &old_name);
    if (error)
        return error;
    struct stat status;
    if (linkat(old_folder, old_name, folder, name, 0) == 0)
        unlinkat(old_folder, old_name, 0);
    /* Object stores and FAT have no hard links; there a check has to do. */
    else if (errno == EEXIST || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        error = EEXIST;
    else if (errno != ENOENT || renameat(old_folder, old_name, folder, name) != 0)
        error = errno;
    sp_folder_close(old_folder);
    return error;
}

int sp_file_move(struct sp_file *file, const char *stem, const char *suffix)
{
    return name_file(file, stem, suffix, move_to);
}

int sp_file_remove(struct sp_file *file)
{
    int folder = -1;
    const char *name = NULL;
    int error = file->path.length > 0 ? find(file, &folder, &name) : ENOENT;
    if (error)
        return error;
    error = unlinkat(folder, name, 0) == 0 ? 0 : errno;
    sp_folder_close(folder);
    return error;
}

void sp_file_free(struct sp_file *file)
{
    if (file->path.length > 0)
        sp_file_close(file);
    if (file->hold)
        munmap(file->hold, 1);
    sp_text_free(&file->path);
    *file = (struct sp_file){0};
}

const char *sp_error_text(int error)
{
    if (error == ELOOP)
        return "a symbolic link is in the way, which is not followed in case someone planted it";
    if (error == ESTALE)
        return "the file was replaced while it was being written";
    char buffer[128];
    const char *text = strerror_r(error, buffer, sizeof buffer);
    /* glibc's own texts are static, so ENOMEM can be named with no memory. */
    return text == buffer ? sp_intern(text) : text;
}
