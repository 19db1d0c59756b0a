#include "cli/paths.h"

#include "base/env.h"
#include "cli/words.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* execvp's, when the variable is unset. */
#define DEFAULT_PATH "/bin:/usr/bin"

const char *sp_real_path(const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) ? sp_format("%s", real) : NULL;
}

const char *sp_absolute_path(const char *path)
{
    const char *home = sp_env_get("HOME");
    if (home && sp_starts_with(path, "~/"))
        return sp_format("%s%s", home, path + 1);
    const char *working = *path == '/' ? NULL : sp_real_path(".");
    return working ? sp_format("%s/%s", working[1] ? working : "", path) : path;
}

const char *sp_folder_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return !slash ? "." : slash == path ? "/" : sp_format("%.*s", (int)(slash - path), path);
}

const char *sp_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool sp_has_suffix(const char *path, const char *suffix)
{
    size_t length = strlen(path);
    return length >= strlen(suffix) && strcmp(path + length - strlen(suffix), suffix) == 0;
}

const char *sp_first_match(const char *folder, const char *pattern)
{
    for (const char *special = "\\*?["; *special; special++)
        folder = sp_replaced(folder, sp_format("%c", *special), sp_format("\\%c", *special));
    glob_t found = {0};
    bool matches = glob(sp_format("%s/%s", folder, pattern), 0, NULL, &found) == 0;
    const char *path = matches ? sp_format("%s", found.gl_pathv[0]) : NULL;
    globfree(&found);
    return path;
}

bool sp_is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static int why_not_runnable(const char *path)
{
    if (faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) != 0)
        return errno;
    return sp_is_file(path) ? 0 : EISDIR;
}

const char *sp_find_program(const char *name)
{
    if (strchr(name, '/') || !*name) {
        errno = why_not_runnable(name);
        return errno ? NULL : name;
    }
    int error = ENOENT;
    const char *folders = getenv("PATH");
    for (const char *at = folders ? folders : DEFAULT_PATH;; at++) {
        size_t length = strcspn(at, ":");
        const char *path = sp_format("%.*s/%s", length ? (int)length : 1, length ? at : ".", name);
        if (why_not_runnable(path) == 0)
            return path;
        error = sp_is_file(path) ? EACCES : error;
        at += length;
        if (!*at)
            break;
    }
    errno = error;
    return NULL;
}
