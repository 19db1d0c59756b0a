#include "cli/runs/run.h"

#include "base/clock.h"
#include "cli/message.h"
#include "cli/paths.h"
#include "settings/settings.h"
#include "trace/timeline.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

int sp_run_open_folder(const struct sp_run *run, int *folder)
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

int sp_open_regular(int folder, const char *name, int flags, struct stat *status)
{
    int error =
        fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) == 0 ? why_not_regular(status) : errno;
    int opened =
        error ? -1 : openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    /* Again, in case it was swapped meanwhile. */
    if (!error)
        error = opened >= 0 && fstat(opened, status) == 0 ? why_not_regular(status) : errno;
    if (!error)
        return opened;
    if (opened >= 0)
        close(opened);
    errno = error;
    return -1;
}

int sp_run_open(const struct sp_run *run, const char *path_in_run, int flags)
{
    int folder = -1;
    int descriptor = -1;
    const char *name = NULL;
    const char *path = sp_format("%s/%s", run->path, path_in_run);
    int error = sp_folder_set_output(run->output);
    if (!error && !(error = sp_folder_open_parent(path, false, &folder, &name))) {
        struct stat status;
        descriptor = sp_open_regular(folder, name, flags, &status);
        error = descriptor < 0 ? errno : 0;
        sp_folder_close(folder);
    }
    errno = error;
    return descriptor;
}

int sp_run_remove(const struct sp_run *run, const char *name)
{
    int folder = -1;
    int error = sp_run_open_folder(run, &folder);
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

int sp_run_list(struct sp_run *run)
{
    int folder = -1;
    int error = sp_run_open_folder(run, &folder);
    if (error)
        return error;
    struct stat status;
    if (fstat(folder, &status) == 0)
        run->changed_ns = (uint64_t)status.st_mtim.tv_sec * SP_SECOND + status.st_mtim.tv_nsec;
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

struct sp_run sp_run_at(const char *path)
{
    struct sp_run run = {.output = path, .path = path};
    int error = sp_run_list(&run);
    if (error)
        sp_fail("cannot read %s: %s", sp_shown(path), sp_error_text(error));
    return run;
}

struct sp_run sp_run_in(const char *output, const char *name)
{
    const char *slash = sp_has_suffix(output, "/") ? "" : "/";
    return (struct sp_run){.output = output, .path = sp_format("%s%s%s", output, slash, name)};
}

bool sp_run_is_unread(const struct sp_run *run, int error)
{
    if (!error || error == ENOTDIR || error == ELOOP || error == ENOENT)
        return false;
    sp_say("cannot read %s: %s", sp_shown(run->path), sp_error_text(error));
    return true;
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

struct sp_run sp_run_named(const char *operand, int error)
{
    if (error != ENOENT || !*operand || strchr(operand, '/'))
        sp_refuse("cannot read '%s': %s", sp_shown(operand), strerror(error));
    struct sp_run run = sp_run_in(default_output(), operand);
    error = sp_run_list(&run);
    if (error == ENOENT)
        sp_refuse("there is no %s, here or in %s", sp_shown(operand), sp_shown(run.output));
    if (error)
        sp_fail("cannot read %s: %s", sp_shown(run.path), sp_error_text(error));
    return run;
}

struct sp_run sp_run_default_output(const char *command)
{
    const char *output = default_output();
    if (access(output, F_OK) != 0 && errno == ENOENT)
        sp_fail("there is no folder %s. Name the run's folder: stepprof %s OUTPUT/RUN",
                sp_shown(output), command);
    return sp_run_at(output);
}

sp_runs sp_runs_in(const struct sp_run *output)
{
    sp_runs runs = {0};
    SP_VEC_EACH (name, &output->names) {
        struct sp_run run = sp_run_in(output->path, *name);
        if (sp_run_list(&run) == 0 && !SP_VEC_PUSH(&runs, run))
            sp_out_of_memory();
    }
    return runs;
}

struct sp_run sp_runs_newest(const sp_runs *runs, const char *output)
{
    if (runs->count == 0)
        sp_fail("%s holds no run that can be read", sp_shown(output));
    const struct sp_run *newest = runs->items;
    SP_VEC_EACH (run, runs) {
        if (run->changed_ns >= newest->changed_ns)
            newest = run;
    }
    sp_say("the newest run is %s", sp_shown(newest->path));
    return *newest;
}
