#include "cli/outfile.h"

#include "cli/message.h"
#include "cli/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LONGEST_SIGNATURE 256

static const char *_Atomic unfinished;

static void remove_unfinished(void)
{
    const char *path = unfinished;
    if (path)
        unlink(path);
}

static void remove_and_die(int number)
{
    remove_unfinished();
    (void)raise(number);
}

static void guard_unfinished(void)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    static bool is_guarded;
    if (!is_guarded)
        (void)atexit(remove_unfinished);
    is_guarded = true;
    struct sigaction action = {.sa_handler = remove_and_die, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < SP_COUNT(fatal); i++) {
        struct sigaction inherited;
        if (sigaction(fatal[i], NULL, &inherited) == 0 && inherited.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
    }
}

static _Noreturn void fail(const struct sp_outfile *out)
{
    const char *cause = strerror(errno);
    sp_fail("cannot write %s: %s", strcmp(out->path, "-") == 0 ? "to stdout" : sp_shown(out->path),
            cause);
}

static _Noreturn void refuse_existing(const char *path)
{
    sp_fail("%s exists. Choose another name, or add --force to replace it", sp_shown(path));
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool starts_with(const char *path, const char *signature)
{
    char start[LONGEST_SIGNATURE];
    size_t length = SP_MIN(strlen(signature), sizeof start);
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool does =
        read(descriptor, start, length) == (ssize_t)length && memcmp(start, signature, length) == 0;
    close(descriptor);
    return does;
}

static void check_replaceable(const struct sp_outfile_request *request, const char *path,
                              const struct stat *old)
{
    SP_VEC_EACH (name, &request->inputs) {
        struct stat input;
        if (stat(*name, &input) == 0 && is_same_file(&input, old))
            sp_refuse("%s is an input, so it cannot be the output", sp_shown(request->path));
    }
    if (!request->force && old->st_size > 0 &&
        !(request->signature && starts_with(path, request->signature)))
        refuse_existing(request->path);
}

static void create_unfinished(struct sp_outfile *out, mode_t mode)
{
    char *path = (char *)sp_format("%s/.stepprof-XXXXXX", sp_folder_of(out->target));
    guard_unfinished();
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    out->descriptor = mkostemp(path, O_CLOEXEC);
    unfinished = out->descriptor < 0 ? NULL : path;
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (out->descriptor < 0)
        fail(out);
    /* Some file systems have no modes. */
    (void)fchmod(out->descriptor, mode);
}

void sp_outfile_open(struct sp_outfile *out, const struct sp_outfile_request *request)
{
    /* A shell leaves the tilde of --output=~/x alone. */
    const char *path =
        sp_starts_with(request->path, "~/") ? sp_absolute_path(request->path) : request->path;
    *out = (struct sp_outfile){.descriptor = STDOUT_FILENO, .path = path};
    (void)signal(SIGXFSZ, SIG_IGN);
    if (!*path)
        sp_refuse("the output needs a name, or - for stdout");
    if (strcmp(path, "-") == 0)
        return;
    struct stat old;
    struct stat standard;
    out->replaces = stat(path, &old) == 0;
    if (!out->replaces && (errno != ENOENT || sp_has_suffix(path, "/")))
        fail(out);
    /* /dev/stdout may lead to a file that the shell has opened. */
    if (out->replaces && sp_starts_with(path, "/dev/") && fstat(STDOUT_FILENO, &standard) == 0 &&
        is_same_file(&old, &standard))
        return;
    if (out->replaces && !S_ISREG(old.st_mode)) {
        out->descriptor = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
        if (out->descriptor < 0)
            fail(out);
        return;
    }
    if (out->replaces)
        check_replaceable(request, path, &old);
    else if (lstat(path, &old) == 0)
        sp_fail("%s is a link to nothing", sp_shown(path));
    out->target = out->replaces ? sp_real_path(path) : sp_absolute_path(path);
    if (!out->target)
        fail(out);
    mode_t mask = umask(0);
    umask(mask);
    create_unfinished(out, out->replaces ? old.st_mode & 0777 : 0666 & ~mask);
}

void sp_outfile_write(struct sp_outfile *out, const void *bytes, size_t count)
{
    for (const char *at = bytes; count > 0;) {
        ssize_t written = write(out->descriptor, at, count);
        if (written < 0 && errno != EINTR)
            fail(out);
        at += SP_MAX(written, 0);
        count -= (size_t)SP_MAX(written, 0);
    }
}

void sp_outfile_drain(struct sp_outfile *out, struct sp_text *text)
{
    if (text->failed)
        sp_out_of_memory();
    sp_outfile_write(out, text->data, text->length);
    sp_text_reset(text);
}

void sp_outfile_close(struct sp_outfile *out)
{
    if (out->descriptor != STDOUT_FILENO && close(out->descriptor) != 0)
        fail(out);
    if (!out->target)
        return;
    /* Unlike rename(), link() spares a file that has appeared meanwhile. Not all systems have it.
     */
    if (!out->replaces && link(unfinished, out->target) == 0)
        remove_unfinished();
    else if (!out->replaces && errno == EEXIST)
        refuse_existing(out->path);
    else if (rename(unfinished, out->target) != 0)
        fail(out);
    unfinished = NULL;
}
