#include "window/demands.h"

#include "base/log.h"
#include "trace/file.h"
#include "trace/output.h"
#include "window/replies.h"
#include "window/slow/follow_up.h"
#include "window/stepper.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define POLL (250 * SP_MS)
#define POLLS_PER_REFRESH 4
#define REMEMBERED_IDS 64
/* A request's id is from another machine's clock. */
#define CLOCK_SLACK (300 * SP_SECOND)

static struct sp_text path;
static struct stat known;    /* of the file that was last dealt with; all zeros for none */
static struct stat at_start; /* of one that came before this process could be asked */
static uint64_t standing;    /* the request that it holds, if that was put to the stepper */
static uint64_t ids[REMEMBERED_IDS], id_count;
static uint64_t forgotten_through; /* ids up to this one may have been served */

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

/* The host may have closed the descriptor, and opened a file of its own under that number. */
static void close_if_ours(int descriptor, const struct stat *expected)
{
    struct stat status;
    bool is_ours = fstat(descriptor, &status) == 0
                       ? status.st_ino == expected->st_ino && status.st_dev == expected->st_dev
                       : errno != EBADF;
    if (is_ours)
        close(descriptor);
}

/* NFS remembers for up to a minute that a name is missing, unless its folder is opened. */
static void refresh_folder(void)
{
    struct stat status;
    if (fstatat(AT_FDCWD, sp_output_folder(), &status, AT_SYMLINK_NOFOLLOW) != 0)
        return;
    int folder = sp_open_high(AT_FDCWD, sp_output_folder(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (folder >= 0)
        close_if_ours(folder, &status);
}

/* Returns 0 or an errno value, which is EAGAIN if the file is no longer the one `expected`. */
static int read_request(const struct stat *expected, char *text)
{
    int folder = -1;
    const char *name = NULL;
    int error = sp_folder_open_parent(path.data, false, &folder, &name);
    if (error)
        return error;
    int file = sp_open_high(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    error = file < 0 ? errno : 0;
    sp_folder_close(folder);
    if (error)
        return error;
    struct stat status;
    if (fstat(file, &status) != 0) {
        error = errno;
        if (error != EBADF)
            close(file);
        return error;
    }
    bool is_expected = is_same(&status, expected) && !sp_request_distrust(&status);
    ssize_t count = is_expected ? read(file, text, (size_t)status.st_size) : 0;
    if (count != expected->st_size)
        error = count < 0 ? errno : EAGAIN;
    text[expected->st_size] = '\0';
    close_if_ours(file, &status);
    return error;
}

static void ignore(const char *why)
{
    static const char *last_said;
    if (why != last_said)
        sp_log(SP_LOG_INFO, "%s is ignored: %s", path.data, why);
    last_said = why;
}

/* Whether it is new. */
static bool remember(uint64_t id)
{
    for (size_t i = 0; i < REMEMBERED_IDS; i++) {
        if (ids[i] == id)
            return false;
    }
    if (id <= forgotten_through)
        return false;
    uint64_t *oldest = &ids[id_count++ % REMEMBERED_IDS];
    /* One id from a clock that runs far ahead must not bar all later ones. */
    uint64_t now = sp_now() + sp_clock_wall_offset();
    forgotten_through = SP_MAX(forgotten_through, SP_MIN(*oldest, now));
    *oldest = id;
    return true;
}

static void withdraw(void)
{
    if (standing)
        sp_stepper_withdraw(standing);
    standing = 0;
}

static void take(char *text, bool is_stale)
{
    const struct sp_identity *own = sp_identity();
    struct sp_demand demand;
    const char *problem = sp_demands_parse(text, own->rank, own->actor.class_name, &demand);
    if (!problem && demand.id == standing)
        return;
    withdraw();
    if (problem)
        ignore(problem);
    if (problem || !remember(demand.id) || demand.steps == 0)
        return;
    if (is_stale || demand.id + CLOCK_SLACK < own->started_ns) {
        sp_reply(demand.id, SP_REPLY_REFUSED, "the request is older than this process");
        return;
    }
    standing = demand.id;
    sp_follow_up_withdraw(); /* somebody is waiting for this one */
    sp_stepper_demand(&demand);
}

/* False if it has to be looked at again. */
static bool examine(const struct stat *status)
{
    static char text[SP_LONGEST_REQUEST + 1];
    const char *problem = sp_request_distrust(status);
    /* An empty one is about to be written. */
    if (problem || status->st_size == 0) {
        withdraw();
        if (problem)
            ignore(problem);
        return true;
    }
    int error = read_request(status, text);
    if (!error)
        take(text, is_same(status, &at_start));
    else if (error != EAGAIN && error != ENOENT && error != EINTR && error != EBADF)
        ignore(sp_error_text(error));
    return !error;
}

/* With no request, this is one stat() by name. What it finds is trusted only once it is open. */
static void look(bool is_first, bool reads_anyway)
{
    struct stat status;
    if (fstatat(AT_FDCWD, path.data, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        if (errno == ENOENT) {
            known = (struct stat){0};
            withdraw();
        } else {
            ignore(sp_error_text(errno));
        }
        return;
    }
    /* Until its first launch, a process has no ledger by which a command could know of it. */
    bool is_unknown = !sp_identity_is_fixed();
    if (is_first || is_unknown)
        at_start = status;
    if (!is_unknown && (reads_anyway || !is_same(&status, &known)) && examine(&status))
        known = status;
}

void sp_demands_poll(void)
{
    static uint64_t polls, due_ns;
    if (sp_now() < due_ns)
        return;
    due_ns = sp_now() + POLL;
    if (polls == 0)
        sp_text_format(&path, "%s/" SP_REQUEST_FILE, sp_output_folder());
    /* What stat() says may be cached, or too coarse to show a change. */
    bool refreshes = polls % POLLS_PER_REFRESH == 0;
    if (refreshes)
        refresh_folder();
    if (!path.failed)
        look(polls == 0, refreshes);
    polls++;
}
