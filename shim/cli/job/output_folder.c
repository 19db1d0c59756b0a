#include "cli/job/output_folder.h"

#include "cli/paths.h"
#include "cli/words.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MEGABYTE 1000000
#define COMPRESSION 10 /* about what zlib makes of a trace */

static const char *nearest_existing(const char *path)
{
    struct stat status;
    while (lstat(path, &status) != 0 && errno == ENOENT && strchr(path + 1, '/'))
        path = sp_folder_of(path);
    return lstat(path, &status) != 0 && errno == ENOENT ? sp_folder_of(path) : path;
}

/* By trying: access() says yes to root in /proc, and knows nothing of quotas. */
static int why_not_writable(const char *folder)
{
    char *probe = (char *)sp_format("%s/.stepprof-XXXXXX", folder);
    if (!mkdtemp(probe))
        return errno;
    rmdir(probe);
    return 0;
}

void sp_output_folder_check(const struct sp_settings *settings, enum sp_verdict if_unwritable,
                            sp_findings *findings)
{
    const char *folder = sp_absolute_path(settings->output);
    if (settings->run)
        folder = sp_format("%s/%s", folder, settings->run);
    const char *existing = nearest_existing(folder);
    int error = why_not_writable(existing);
    struct statvfs disk = {0};
    uint64_t room = statvfs(existing, &disk) == 0 ? (uint64_t)disk.f_bavail * disk.f_frsize : 0;
    if (error)
        sp_find(findings, if_unwritable, "Give a writable folder with --output.",
                "the output folder %s cannot be written: %s: %s", sp_shown(folder),
                sp_shown(existing), strerror(error));
    else if (disk.f_blocks == 0) /* some network file systems give no size */
        sp_find(findings, SP_GOOD, NULL, "%s can be written", sp_shown(folder));
    else if (room < settings->max_bytes / COMPRESSION)
        sp_find(findings, SP_DOUBTFUL, "Make room, or change --output or --max-mb.",
                "the output folder %s has %" PRIu64 " MB free, and one window may need %" PRIu64,
                sp_shown(folder), room / MEGABYTE, settings->max_bytes / COMPRESSION / MEGABYTE);
    else
        sp_find(findings, SP_GOOD, NULL, "%s can be written, and has %" PRIu64 " MB free",
                sp_shown(folder), room / MEGABYTE);
}
