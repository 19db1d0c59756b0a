#include "trace/folder.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_FLAGS (O_PATH | O_DIRECTORY)

static struct sp_text output; /* with no slash at its end, so empty for the root */

int sp_folder_set_output(const char *path)
{
    size_t length = strlen(path);
    while (length > 0 && path[length - 1] == '/')
        length--;
    sp_text_reset(&output);
    sp_text_bytes(&output, path, length);
    return output.failed ? ENOMEM : 0;
}

int sp_open_high(int folder, const char *name, int flags)
{
    int low = openat(folder, name, flags | O_CLOEXEC, 0666);
    int high = low < 0 ? -1 : fcntl(low, F_DUPFD_CLOEXEC, SP_HIGH_DESCRIPTOR);
    if (high < 0)
        return low;
    close(low);
    return high;
}

void sp_folder_close(int folder)
{
    /* Anything else under this number is a file that the host has put there meanwhile. */
    int flags = fcntl(folder, F_GETFL);
    if (flags >= 0 && (flags & O_PATH))
        close(folder);
}

static int open_folder(int parent, const char *name, int flags, int *folder)
{
    *folder = sp_open_high(parent, name, FOLDER_FLAGS | flags);
    return *folder < 0 ? errno : 0;
}

static int enter(int parent, const char *name, bool create, int *folder)
{
    int error = open_folder(parent, name, O_NOFOLLOW, folder);
    if (error == ENOENT && create) {
        bool exists = mkdirat(parent, name, 0777) == 0 || errno == EEXIST;
        error = exists ? open_folder(parent, name, O_NOFOLLOW, folder) : errno;
    }
    if (error != ENOTDIR)
        return error;
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno;
    return S_ISLNK(status.st_mode) ? ELOOP : ENOTDIR;
}

/* Where anyone can write, as in /tmp, a stranger could have guessed OUTPUT's name. */
static int follow_output(int parent, const char *name, int *folder)
{
    struct stat place;
    if (fstat(parent, &place) != 0)
        return errno;
    if (!(place.st_mode & S_IWOTH))
        return open_folder(parent, name, 0, folder);

    int link = sp_open_high(parent, name, O_PATH | O_NOFOLLOW);
    if (link < 0)
        return errno;
    struct stat status;
    char target[PATH_MAX] = "";
    bool is_read =
        fstat(link, &status) == 0 && readlinkat(link, "", target, sizeof target - 1) >= 0;
    int error = errno;
    sp_folder_close(link);
    if (!is_read)
        return error;
    bool is_trusted =
        status.st_uid == geteuid() || status.st_uid == 0 || status.st_uid == place.st_uid;
    return is_trusted ? open_folder(parent, target, 0, folder) : ELOOP;
}

/* A parent's own error, such as EACCES, says more than the ENOENT that follows from it. */
static int make_users_folders(char *path)
{
    int error = 0;
    for (char *end = path + 1; !error && end[-1]; end++) {
        char separator = *end;
        if (separator != '/' && separator != '\0')
            continue;
        *end = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST) {
            int refusal = errno;
            error = access(path, F_OK) == 0 ? 0 : refusal;
        }
        *end = separator;
    }
    return error;
}

/* Changes `path`. */
static int open_output(char *path, bool create, int *folder)
{
    char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *above = !slash ? "." : slash == path ? "/" : path;
    if (slash)
        *slash = '\0';
    int parent = -1;
    int error = open_folder(AT_FDCWD, above, 0, &parent);
    if (error && create && above == path && !(error = make_users_folders(path)))
        error = open_folder(AT_FDCWD, above, 0, &parent);
    if (error)
        return error;
    error = enter(parent, name, create, folder);
    if (error == ELOOP)
        error = follow_output(parent, name, folder);
    sp_folder_close(parent);
    return error;
}

int sp_folder_open(const char *path, size_t length, bool create, int *folder)
{
    char *copy = output.failed ? NULL : strndup(path, length);
    if (!copy)
        return ENOMEM;
    char *below = copy;
    int error = 0;
    if (output.length > 0 && strncmp(copy, output.data, output.length) == 0 &&
        (copy[output.length] == '/' || copy[output.length] == '\0')) {
        below += output.length + (copy[output.length] == '/');
        copy[output.length] = '\0';
        error = open_output(copy, create, folder);
    } else {
        error = open_folder(AT_FDCWD, *path == '/' ? "/" : ".", 0, folder);
    }
    for (const char *name; !error && (name = strsep(&below, "/"));) {
        if (!*name)
            continue;
        int parent = *folder;
        error = strcmp(name, "..") == 0 ? EINVAL : enter(parent, name, create, folder);
        sp_folder_close(parent);
    }
    free(copy);
    return error;
}

int sp_folder_open_parent(const char *path, bool create, int *folder, const char **name)
{
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    return sp_folder_open(path, (size_t)(*name - path), create, folder);
}

int sp_make_folder(const char *path)
{
    int folder = -1;
    int error = sp_folder_open(path, strlen(path), true, &folder);
    if (!error)
        sp_folder_close(folder);
    return error;
}
