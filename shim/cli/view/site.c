#include "cli/view/site.h"

#include "cli/message.h"
#include "cli/paths.h"
#include "cli/words.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *secret(void)
{
    uint64_t bits[2];
    int source = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    if (source < 0 || read(source, bits, sizeof bits) != sizeof bits)
        sp_fail("cannot read /dev/urandom: %s", strerror(errno));
    close(source);
    return sp_format("%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
}

static void remove_folder(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    rmdir(folder);
}

/* The pipe ends when the command does, however it does. */
static _Noreturn void sweep_after(int leash, const char *folder)
{
    setsid(); /* out of reach of Ctrl-C, a hang-up, or a kill of the command's group */
    (void)signal(SIGTERM, SIG_IGN);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (stream != leash)
            close(stream);
    }
    char nothing;
    while (read(leash, &nothing, 1) < 0 && errno == EINTR)
        continue;
    remove_folder(folder);
    _exit(0);
}

/* A server lists a folder that has no index, which would give the page's name away. */
static void write_index(const char *folder)
{
    FILE *index = fopen(sp_format("%s/index.html", folder), "wxe");
    if (!index || fputs("Open the whole address that stepprof view printed.\n", index) < 0 ||
        fclose(index) != 0)
        sp_fail("cannot write in %s: %s", sp_shown(folder), strerror(errno));
}

struct sp_site sp_site_create(void)
{
    const char *name = sp_format("%s.html", secret());
    const char *chosen = getenv("TMPDIR");
    const char *parent = sp_absolute_path(chosen && *chosen ? chosen : "/tmp");
    char *folder = (char *)sp_format("%s/stepprof-view-XXXXXX", parent);
    if (!mkdtemp(folder))
        sp_fail("cannot make a folder in %s: %s. Set TMPDIR to another", sp_shown(parent),
                strerror(errno));

    /* If our parent left it ignored, there would be no child to wait for. */
    (void)signal(SIGCHLD, SIG_DFL);
    int ends[2];
    pid_t sweeper = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (sweeper < 0) {
        int error = errno;
        rmdir(folder);
        sp_fail("cannot start a process: %s", strerror(error));
    }
    if (sweeper == 0) {
        close(ends[1]);
        sweep_after(ends[0], folder);
    }
    close(ends[0]);
    write_index(folder);
    return (struct sp_site){.folder = folder,
                            .page_name = name,
                            .page_path = sp_format("%s/%s", folder, name),
                            .sweeper = sweeper,
                            .leash = ends[1]};
}

void sp_site_keep(struct sp_site *site)
{
    kill(site->sweeper, SIGKILL);
    waitpid(site->sweeper, NULL, 0);
    close(site->leash);
}

void sp_site_remove(struct sp_site *site)
{
    remove_folder(site->folder);
    sp_site_keep(site);
}
