#include "cli/recover/partial.h"

#include "base/clock.h"
#include "base/thread.h"
#include "cli/paths.h"
#include "trace/timeline.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#define QUIET_SECONDS 5
#define DIGITS "0123456789"

int sp_partial_open(struct sp_partial *partial, const struct sp_run *run, const char *name)
{
    *partial = (struct sp_partial){.run = run, .name = name};
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    partial->descriptor = sp_run_open(run, name, O_RDWR);
    if (partial->descriptor < 0) {
        whole.l_type = F_RDLCK;
        partial->descriptor = sp_run_open(run, name, O_RDONLY);
    }
    if (partial->descriptor < 0)
        return errno;
    if (fcntl(partial->descriptor, F_OFD_SETLK, &whole) == 0)
        partial->lock = whole.l_type == F_WRLCK ? SP_LOCK_OURS : SP_LOCK_SHARED;
    else
        partial->lock = errno == EAGAIN || errno == EACCES ? SP_LOCK_HELD : SP_LOCK_UNSUPPORTED;
    int error = fstat(partial->descriptor, &partial->status) == 0 ? 0 : errno;
    if (error)
        close(partial->descriptor);
    return error;
}

bool sp_partial_has_changed(const struct sp_partial *partial)
{
    const struct stat *before = &partial->status;
    struct stat now;
    return fstat(partial->descriptor, &now) != 0 || now.st_size != before->st_size ||
           now.st_mtim.tv_sec != before->st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != before->st_mtim.tv_nsec;
}

bool sp_partial_stays_quiet(const struct sp_partial *partial)
{
    /* The file server's clock may be ahead of ours. */
    time_t age = SP_MAX(time(NULL) - partial->status.st_mtime, 0);
    for (; age < QUIET_SECONDS && !sp_partial_has_changed(partial); age++)
        sp_sleep(SP_SECOND);
    return !sp_partial_has_changed(partial);
}

static bool is_number(const char *text)
{
    size_t digits = strspn(text, DIGITS);
    return digits > 0 && digits < 19 && text[digits] == '\0';
}

bool sp_partial_name_parse(const char *name, struct sp_partial_name *parts)
{
    if (!sp_starts_with(name, "rank") || !sp_has_suffix(name, SP_PARTIAL_SUFFIX))
        return false;
    char *stem = (char *)sp_format("%.*s", (int)(strlen(name) - strlen(SP_PARTIAL_SUFFIX)), name);
    char *dot = strrchr(stem, '.');
    if (dot && is_number(dot + 1)) {
        *dot = '\0';
        dot = strrchr(stem, '.');
    }
    char *dash = dot ? strchr(dot, '-') : NULL;
    if (!dash || !is_number(dash + 1))
        return false;
    *dot = *dash = '\0';
    *parts = (struct sp_partial_name){stem, dot + 1, strtoull(dash + 1, NULL, 10)};
    return true;
}
