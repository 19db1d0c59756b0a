#include "cli/job/output_folder.h"

#include "base/clock.h"
#include "cli/paths.h"
#include "cli/words.h"
#include "trace/file.h"
#include "trace/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MEGABYTE 1000000
#define COMPRESSION 10 /* about what zlib makes of a trace */

/* By trying: access() says yes to root in /proc, and knows nothing of quotas. */
static int why_not_writable(int folder)
{
    const char *probe = sp_format(".stepprof-%d-%" PRIu64, (int)getpid(), sp_now());
    if (mkdirat(folder, probe, 0700) != 0)
        return errno;
    unlinkat(folder, probe, AT_REMOVEDIR);
    return 0;
}

static bool is_missing(const char *path)
{
    struct stat status;
    return lstat(path, &status) != 0 && errno == ENOENT;
}

/* Reaches it as the library would, or else the nearest folder above it that exists. */
static int try_folder(const char *output, const char **path, struct statvfs *disk)
{
    while (is_missing(*path) && strcmp(*path, sp_folder_of(*path)) != 0)
        *path = sp_folder_of(*path);
    /* Above OUTPUT, a link is the user's own. */
    const char *reached = strlen(*path) < strlen(output) ? sp_format("%s/.", *path) : *path;
    int folder = -1;
    int error = sp_folder_set_output(reached == *path ? output : reached);
    if (error || (error = sp_folder_open(reached, strlen(reached), false, &folder)))
        return error;
    error = why_not_writable(folder);
    if (fstatvfs(folder, disk) != 0)
        *disk = (struct statvfs){0};
    sp_folder_close(folder);
    return error;
}

void sp_output_folder_check(const struct sp_settings *settings, enum sp_verdict if_unwritable,
                            sp_remarks *remarks)
{
    const char *output = sp_absolute_path(settings->output);
    struct sp_text path = {0};
    sp_text_add(&path, output);
    if (settings->run) {
        sp_text_add(&path, "/");
        sp_output_add_run(&path, settings->run);
    }
    const char *folder = sp_keep(&path);
    const char *existing = folder;
    struct statvfs disk = {0};
    int error = try_folder(output, &existing, &disk);
    uint64_t room = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (error)
        sp_remark(remarks, if_unwritable, "Give a writable folder with --output.",
                  "the output folder %s cannot be written: %s: %s", sp_shown(folder),
                  sp_shown(existing), sp_error_text(error));
    else if (disk.f_blocks == 0) /* some network file systems give no size */
        sp_remark(remarks, SP_GOOD, NULL, "%s can be written", sp_shown(folder));
    else if (room < settings->max_bytes / COMPRESSION)
        sp_remark(remarks, SP_DOUBTFUL, "Make room, or change --output or --max-mb.",
                  "the output folder %s has %" PRIu64 " MB free, and one window may need %" PRIu64,
                  sp_shown(folder), room / MEGABYTE, settings->max_bytes / COMPRESSION / MEGABYTE);
    else
        sp_remark(remarks, SP_GOOD, NULL, "%s can be written, and has %" PRIu64 " MB free",
                  sp_shown(folder), room / MEGABYTE);
}
