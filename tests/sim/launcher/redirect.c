/* A loader audit library: a request for a simulated library, by any path, gets the file beside this
 * one. LD_LIBRARY_PATH cannot do that, since an RPATH or an absolute path beats it, and preloading
 * would map both CUDA versions into every process.
 *
 * It links no libc, of which the loader would map a second copy. */
#include <link.h>
#include <linux/limits.h>
#include <stdbool.h>

#define EXPORT __attribute__((visibility("default")))

static const char *const simulated[] = {
    "libcuda.so.1",   "libcuda.so",     "libcudart.so.12",   "libcudart.so.13",
    "libcupti.so.12", "libcupti.so.13", "libnvidia-ml.so.1",
};

static const char *after(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (*text != *prefix)
            return 0;
    return text;
}

static const char *file_name(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        if (*path == '/')
            name = path + 1;
    return name;
}

static bool is_simulated(const char *name)
{
    for (unsigned i = 0; i < sizeof simulated / sizeof *simulated; i++) {
        const char *rest = after(name, simulated[i]);
        if (rest && !*rest)
            return true;
    }
    return false;
}

/* The loader holds its lock from the request until it has opened the file. */
static char path[PATH_MAX + NAME_MAX];
static char *path_name;

/* glibc passes constructors the arguments of main. */
__attribute__((constructor)) static void read_folder(int count, char **arguments, char **variables)
{
    (void)count;
    (void)arguments;
    for (; *variables; variables++) {
        const char *folder = after(*variables, "SIM_FOLDER=");
        if (!folder)
            continue;
        for (path_name = path; *folder && path_name < path + PATH_MAX;)
            *path_name++ = *folder++;
        *path_name++ = '/';
    }
}

EXPORT unsigned la_version(unsigned version)
{
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

EXPORT char *la_objsearch(const char *request, uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    const char *name = file_name(request);
    if (flag != LA_SER_ORIG || !path_name || !is_simulated(name))
        return (char *)request;
    for (char *to = path_name; (*to++ = *name++);)
        continue;
    return path;
}
