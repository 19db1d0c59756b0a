#include "cli/capture/request_file.h"

#include "cli/message.h"
#include "settings/demand.h"
#include "trace/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static const char *path;
static int folder = -1;
static volatile sig_atomic_t held = -1;

static bool has_the_name(int file)
{
    struct stat named;
    struct stat status;
    return fstat(file, &status) == 0 &&
           fstatat(folder, SP_REQUEST_FILE, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           named.st_ino == status.st_ino;
}

/* Async-signal-safe. */
void sp_request_file_remove(void)
{
    int file = held;
    if (file < 0)
        return;
    if (has_the_name(file))
        unlinkat(folder, SP_REQUEST_FILE, 0);
    held = -1;
    close(file);
}

static void remove_and_die(int number)
{
    sp_request_file_remove();
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static void prepare(const struct sp_run *run)
{
    path = sp_shown(sp_run_in(run->path, SP_REQUEST_FILE).path);
    int error = sp_run_open_folder(run, &folder);
    if (error)
        sp_fail("cannot read %s: %s", sp_shown(run->path), sp_error_text(error));
    if (atexit(sp_request_file_remove) != 0)
        sp_out_of_memory();
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    struct sigaction action = {.sa_handler = remove_and_die};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < SP_COUNT(endings); i++) {
        struct sigaction inherited;
        if (sigaction(endings[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(endings[i], &action, NULL);
    }
}

/* Returns 0, EAGAIN if another has it, or why this file system has no locks. */
static int lock(int file)
{
    /* Far beyond the end: on SMB a lock keeps out readers. */
    struct flock far = {.l_type = F_WRLCK, .l_start = INT64_C(1) << 62, .l_len = 1};
    if (fcntl(file, F_OFD_SETLK, &far) == 0)
        return 0;
    return errno == EACCES ? EAGAIN : errno;
}

static void remove_if_abandoned(void)
{
    struct stat status;
    if (fstatat(folder, SP_REQUEST_FILE, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return;
    const char *problem = sp_request_distrust(&status);
    int file = problem ? -1 : sp_open_regular(folder, SP_REQUEST_FILE, O_RDWR, &status);
    if (file < 0 && !problem && errno == ENOENT)
        return;
    if (file < 0)
        sp_fail("%s is in the way, and no command's request: %s. Remove it", path,
                problem ? problem : sp_error_text(errno));
    int error = lock(file);
    if (error && error != EAGAIN)
        sp_fail("%s exists, and this file system has no locks to tell if it is in use. Wait for "
                "the other capture, or remove it if there is none",
                path);
    if (!error && has_the_name(file) && unlinkat(folder, SP_REQUEST_FILE, 0) != 0)
        sp_fail("cannot remove the abandoned %s: %s", path, sp_error_text(errno));
    close(file);
}

/* Returns 0 or an errno value. */
static int create(void)
{
    int file = openat(folder, SP_REQUEST_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return errno;
    /* Before the lock, another command may have taken it for abandoned. */
    if (lock(file) == EAGAIN || !has_the_name(file)) {
        close(file);
        return EEXIST;
    }
    held = file;
    return 0;
}

bool sp_request_file_claim(const struct sp_run *run)
{
    if (!path)
        prepare(run);
    remove_if_abandoned();
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &previous);
    int error = create();
    sigprocmask(SIG_SETMASK, &previous, NULL);
    if (error && error != EEXIST)
        sp_fail("cannot create %s: %s", path, sp_error_text(error));
    struct stat status;
    const char *problem = !error && fstat(held, &status) == 0 ? sp_request_distrust(&status) : NULL;
    if (problem)
        sp_fail("the job would ignore %s, since on this file system %s", path, problem);
    return !error;
}

void sp_request_file_write(const struct sp_text *request)
{
    if (request->failed)
        sp_out_of_memory();
    if (request->length > SP_LONGEST_REQUEST)
        sp_refuse("the request is too long. Give --ranks as spans, such as 0-511");
    errno = ENOSPC; /* for a short write */
    /* Other nodes see nothing until it is synced. EINVAL: this file system has no such thing. */
    if (ftruncate(held, 0) != 0 ||
        pwrite(held, request->data, request->length, 0) != (ssize_t)request->length ||
        (fsync(held) != 0 && errno != EINVAL))
        sp_fail("cannot write %s: %s", path, sp_error_text(errno));
}
