#include "cli/recover/runs.h"

#include "base/clock.h"
#include "cli/message.h"
#include "cli/paths.h"
#include "cli/quote.h"
#include "settings/settings.h"
#include "trace/timeline.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_folder(const struct sp_run *run, int *folder)
{
    int error = sp_folder_set_output(run->output);
    return error ? error : sp_folder_open(run->path, strlen(run->path), false, folder);
}

static int why_not_regular(const struct stat *status)
{
    if (S_ISREG(status->st_mode))
        return 0;
    return S_ISLNK(status->st_mode) ? ELOOP : S_ISDIR(status->st_mode) ? EISDIR : ENODEV;
}

static int open_regular(int folder, const char *name, int flags, int *descriptor)
{
    struct stat status;
    int error =
        fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? why_not_regular(&status) : errno;
    if (error)
        return error;
    int opened = openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (opened < 0)
        return errno;
    /* Again, in case it was swapped meanwhile. */
    error = fstat(opened, &status) == 0 ? why_not_regular(&status) : errno;
    if (error)
        close(opened);
    else
        *descriptor = opened;
    return error;
}

int sp_run_open(const struct sp_run *run, const char *path_in_run, int flags)
{
    int folder = -1;
    int descriptor = -1;
    const char *name = NULL;
    const char *path = sp_format("%s/%s", run->path, path_in_run);
    int error = sp_folder_set_output(run->output);
    if (!error && !(error = sp_folder_open_parent(path, false, &folder, &name))) {
        error = open_regular(folder, name, flags, &descriptor);
        sp_folder_close(folder);
    }
    errno = error;
    return descriptor;
}

int sp_run_remove(const struct sp_run *run, const char *name)
{
    int folder = -1;
    int error = open_folder(run, &folder);
    if (error)
        return error;
    error = unlinkat(folder, name, 0) == 0 ? 0 : errno;
    sp_folder_close(folder);
    return error;
}

static int is_listed(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* Fills in `names` and `partials`. `changed_ns` may be NULL. */
static int list(struct sp_run *run, uint64_t *changed_ns)
{
    int folder = -1;
    int error = open_folder(run, &folder);
    if (error)
        return error;
    struct stat status;
    if (changed_ns && fstat(folder, &status) == 0)
        *changed_ns = (uint64_t)status.st_mtim.tv_sec * SP_SECOND + status.st_mtim.tv_nsec;
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, is_listed, alphasort);
    error = count < 0 ? errno : 0;
    sp_folder_close(folder);
    for (int i = 0; i < count; i++) {
        const char *name = sp_format("%s", entries[i]->d_name);
        sp_words_add(&run->names, name);
        if (sp_has_suffix(name, SP_PARTIAL_SUFFIX))
            sp_words_add(&run->partials, name);
        free(entries[i]);
    }
    free(entries);
    return error;
}

static struct sp_run listed_folder(const char *path)
{
    struct sp_run run = {.output = path, .path = path};
    int error = list(&run, NULL);
    if (error)
        sp_fail("cannot read %s: %s", sp_shown(path), sp_error_text(error));
    return run;
}

static struct sp_run run_in(const char *output, const char *name)
{
    const char *slash = sp_has_suffix(output, "/") ? "" : "/";
    return (struct sp_run){.output = output, .path = sp_format("%s%s%s", output, slash, name)};
}

/* Files and links among the runs are none of ours. */
static bool is_unread(const struct sp_run *run, int error)
{
    if (!error || error == ENOTDIR || error == ELOOP || error == ENOENT)
        return false;
    sp_say("cannot read %s: %s", sp_shown(run->path), sp_error_text(error));
    return true;
}

static void add(sp_runs *runs, const struct sp_run *run)
{
    if (run->partials.count > 0 && !SP_VEC_PUSH(runs, *run))
        sp_out_of_memory();
}

/* A run's folder, or a folder of runs. */
static bool add_folder(sp_runs *runs, const char *path)
{
    struct sp_run top = listed_folder(path);
    add(runs, &top);
    bool is_read = true;
    SP_VEC_EACH (name, &top.names) {
        struct sp_run run = run_in(path, *name);
        is_read &= !is_unread(&run, list(&run, NULL));
        add(runs, &run);
    }
    return is_read;
}

static void add_file(sp_runs *runs, const char *path)
{
    if (!sp_has_suffix(path, ".partial"))
        sp_refuse("%s is not a .partial file, a run's folder or an output folder", sp_shown(path));
    struct sp_run run = listed_folder(sp_folder_of(path));
    run.partials = (sp_words){0};
    sp_words_add(&run.partials, sp_file_name(path));
    add(runs, &run);
}

static const char *default_output(void)
{
    struct sp_settings settings;
    sp_settings_read(&settings, environ);
    const char *given = settings.given[SP_SETTING_OUTPUT];
    const char *output =
        sp_format("%s", given ? given : sp_setting_row(SP_SETTING_OUTPUT)->fallback);
    sp_settings_free(&settings);
    return sp_starts_with(output, "~/") ? sp_absolute_path(output) : output;
}

bool sp_runs_add_operand(sp_runs *runs, const char *operand)
{
    struct stat status;
    if (stat(operand, &status) == 0) {
        if (S_ISDIR(status.st_mode))
            return add_folder(runs, operand);
        add_file(runs, operand);
        return true;
    }
    if (errno != ENOENT || !*operand || strchr(operand, '/'))
        sp_refuse("cannot read '%s': %s", sp_shown(operand), strerror(errno));
    struct sp_run run = run_in(default_output(), operand);
    int error = list(&run, NULL);
    if (error == ENOENT)
        sp_refuse("there is no %s, here or in %s", sp_shown(operand), sp_shown(run.output));
    if (error)
        sp_fail("cannot read %s: %s", sp_shown(run.path), sp_error_text(error));
    add(runs, &run);
    return true;
}

void sp_runs_add_newest(sp_runs *runs)
{
    const char *output = default_output();
    if (access(output, F_OK) != 0 && errno == ENOENT)
        sp_fail("there is no folder %s. Name the run's folder: stepprof recover OUTPUT/RUN",
                sp_shown(output));
    struct sp_run top = listed_folder(output);
    struct sp_run newest = {0};
    uint64_t newest_ns = 0;
    size_t partials = 0;
    SP_VEC_EACH (name, &top.names) {
        struct sp_run run = run_in(output, *name);
        uint64_t changed_ns = 0;
        if (list(&run, &changed_ns) == 0 && changed_ns >= newest_ns) {
            newest = run;
            newest_ns = changed_ns;
        }
        partials += run.partials.count;
    }
    if (!newest.path)
        sp_fail("%s holds no run that can be read", sp_shown(output));
    sp_say("the newest run is %s", sp_shown(newest.path));
    if (partials > newest.partials.count)
        sp_say("older runs have partial files. For all of them: stepprof recover %s",
               sp_shown(sp_quote_for_sh(output)));
    add(runs, &newest);
}
