/*
 * The `stepprof` that pip puts on PATH: it becomes the real command, which lies in the Python
 * package with the library. It is not a Python script, because the interpreter ignores SIGPIPE and
 * SIGXFSZ and may set LC_CTYPE, and the profiled job would inherit all three.
 */
#include "base/version.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* As a shell reports a command that it cannot run, or cannot find. */
enum {
    CANNOT_RUN = 126,
    NOT_FOUND = 127
};

/* Several Pythons may share a prefix, each with its own version of the package. */
#define METADATA "stepprof-" SP_VERSION ".dist-info"

/* Where packages lie above bin/: with --target; in a venv, conda or --user; with --home. */
static const char *const package_folders[] = {"", "lib*/*/*-packages/", "lib*/python/"};

/* The folder above ours, with the characters that glob() would interpret escaped. */
static bool find_prefix_pattern(char pattern[static 2 * PATH_MAX])
{
    char self[PATH_MAX] = {0};
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        return false;
    for (int level = 0; level < 2; level++) {
        char *slash = strrchr(self, '/');
        if (slash)
            *slash = '\0';
    }
    for (const char *next = self; *next; next++) {
        if (strchr("*?[\\", *next))
            *pattern++ = '\\';
        *pattern++ = *next;
    }
    *pattern = '\0';
    return true;
}

static bool find_command(const char *prefix, const char *folder, char command[static PATH_MAX])
{
    char pattern[3 * PATH_MAX];
    (void)snprintf(pattern, sizeof pattern, "%s/%s" METADATA, prefix, folder);
    glob_t matches = {0};
    bool found = glob(pattern, 0, NULL, &matches) == 0;
    if (found) {
        const char *metadata = matches.gl_pathv[0];
        int folder_length = (int)(strlen(metadata) - strlen(METADATA));
        found = snprintf(command, PATH_MAX, "%.*sstepprof/bin/stepprof", folder_length, metadata) <
                PATH_MAX;
    }
    globfree(&matches);
    return found;
}

int main(int count, char **arguments)
{
    (void)count;
    char prefix[2 * PATH_MAX];
    if (!find_prefix_pattern(prefix)) {
        perror("stepprof: /proc/self/exe");
        return NOT_FOUND;
    }
    for (size_t i = 0; i < sizeof package_folders / sizeof *package_folders; i++) {
        char command[PATH_MAX];
        if (!find_command(prefix, package_folders[i], command))
            continue;
        execv(command, arguments);
        (void)fprintf(stderr, "stepprof: cannot run %s: %s\n", command, strerror(errno));
        return CANNOT_RUN;
    }
    (void)fprintf(stderr,
                  "stepprof: the Python package stepprof " SP_VERSION " is not under %s/. Install "
                  "it again, and link to this command rather than copy it.\n",
                  prefix);
    return NOT_FOUND;
}
