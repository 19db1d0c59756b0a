#include "trace/output.h"

#include "base/clock.h"
#include "base/env.h"
#include "trace/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Inherited, so that every descendant of the first armed process joins its run. */
#define STARTED_VARIABLE "STEPPROF_STARTED"

static struct sp_text folder;
static struct sp_identity identity;
static atomic_bool identity_fixed;

/* By hand, in UTC: gmtime() would load the time zone before the host has chosen one. */
static void add_date(struct sp_text *text, uint64_t seconds)
{
    static const unsigned month_days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    unsigned day = (unsigned)(seconds / 86400);
    unsigned time = (unsigned)(seconds % 86400);
    unsigned year = 1970;
    unsigned month = 0;
    for (;;) {
        bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        unsigned length = month_days[month] + (month == 1 && leap);
        if (day < length)
            break;
        day -= length;
        month = (month + 1) % 12;
        year += month == 0;
    }
    sp_text_format(text, "%u%02u%02u-%02u%02u%02u", year, month + 1, day + 1, time / 3600,
                   time / 60 % 60, time % 60);
}

static bool is_made_of(const char *text, const char *allowed)
{
    return text && text[strspn(text, allowed)] == '\0' && strlen(text) < 20;
}

static void add_default_run(struct sp_text *text)
{
    const char *job = sp_env_get("SLURM_JOB_ID");
    const char *step = sp_env_get("SLURM_STEP_ID");
    const char *started = sp_env_get(STARTED_VARIABLE);
    if (is_made_of(job, "0123456789") && is_made_of(step, "0123456789")) {
        sp_text_format(text, "slurm-%s.%s", job, step);
    } else if (is_made_of(started, "0123456789-")) {
        sp_text_add(text, started);
    } else {
        size_t start = text->length;
        add_date(text, sp_clock_to_unix(sp_now()) / SP_SECOND);
        sp_env_set(STARTED_VARIABLE, sp_text_string(text) + start);
    }
}

void sp_output_configure(const char *output, const char *run)
{
    /* Only a shell expands a tilde, and not inside quotes or Ray's env_vars. */
    const char *home = sp_env_get("HOME");
    char *working = output[0] == '/' ? NULL : getcwd(NULL, 0);
    if (home && strncmp(output, "~/", 2) == 0)
        sp_text_format(&folder, "%s%s", home, output + 1);
    else if (working)
        sp_text_format(&folder, "%s/%s", working[1] ? working : "", output);
    else
        sp_text_add(&folder, output);
    free(working);

    if (folder.length == 0 || folder.data[folder.length - 1] != '/')
        sp_text_add(&folder, "/");
    if (run)
        sp_text_add(&folder, run);
    else
        add_default_run(&folder);
}

const char *sp_output_folder(void)
{
    return sp_text_string(&folder);
}

int sp_output_prepare(void)
{
    int error = folder.failed ? ENOMEM : sp_make_folder(folder.data);
    if (error)
        return error;
    struct stat status;
    if (stat(folder.data, &status) == 0 && !S_ISDIR(status.st_mode))
        return ENOTDIR;
    return faccessat(AT_FDCWD, folder.data, W_OK | X_OK, AT_EACCESS) == 0 ? 0 : errno;
}

static bool read_number(const char *name, uint64_t *number)
{
    const char *value = name ? sp_env_get(name) : NULL;
    if (!is_made_of(value, "0123456789"))
        return false;
    *number = strtoull(value, NULL, 10);
    return true;
}

static void fix_identity(void)
{
    /* Innermost launcher first: torchrun under srun is one Slurm task with many ranks. */
    static const struct {
        const char *rank, *world_size;
    } launchers[] = {
        {"RANK", "WORLD_SIZE"},   {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"PMI_RANK", "PMI_SIZE"}, {"SLURM_PROCID", "SLURM_NTASKS"},
        {"PMIX_RANK", NULL},
    };
    for (size_t i = 0; i < SP_COUNT(launchers); i++) {
        if (read_number(launchers[i].rank, &identity.rank)) {
            read_number(launchers[i].world_size, &identity.world_size);
            break;
        }
    }
    if (gethostname(identity.host, sizeof identity.host - 1) != 0 || !identity.host[0])
        (void)snprintf(identity.host, sizeof identity.host, "host");
    for (char *slash; (slash = strchr(identity.host, '/'));)
        *slash = '_';
    identity.pid = (uint32_t)getpid();
    (void)snprintf(identity.stem, sizeof identity.stem, "rank%" PRIu64 ".%s.%" PRIu32,
                   identity.rank, identity.host, identity.pid);
    identity_fixed = true;
}

const struct sp_identity *sp_identity(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fix_identity);
    return &identity;
}

bool sp_identity_is_fixed(void)
{
    return identity_fixed;
}
