/*
 * Input: an environment; the paths of the mapped libraries, up to an empty one; a value of CUPTI.
 * Nothing is really searched or loaded.
 */
#include "collect/cupti_search.h"
#include "base/loader.h"
#include "support/files.h"
#include "support/fuzz.h"
#include "support/variables.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <glob.h>

static struct process {
    char **libraries;
    const char *mapped_cupti, *chosen;
    size_t loads;
    bool looked_in_chosen;
} process;

__typeof__(sp_loader_each) __wrap_sp_loader_each;
__typeof__(dlopen) __wrap_dlopen;
__typeof__(dlerror) __wrap_dlerror;
__typeof__(glob) __wrap_glob;

void __wrap_sp_loader_each(bool (*visit)(const char *path, void *context), void *context)
{
    for (char **path = process.libraries; *path && !visit(*path, context);)
        path++;
}

static bool is_soname(const char *name)
{
    return same(name, "libcupti.so.12") || same(name, "libcupti.so.13");
}

void *__wrap_dlopen(const char *path, int flags)
{
    if (flags & RTLD_NOLOAD)
        return NULL;
    process.loads++;
    /* A second CUPTI would fight the mapped one, and an unasked one the chosen. */
    if (process.mapped_cupti)
        REQUIRE(same(path, process.mapped_cupti));
    else
        REQUIRE(process.chosen ? same(path, process.chosen) : is_soname(path));
    return process.mapped_cupti ? &process : NULL;
}

char *__wrap_dlerror(void)
{
    static char error[] = "no such file";
    return error;
}

int __wrap_glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found)
{
    (void)flags, (void)on_error, (void)found;
    const char *file = strrchr(pattern, '/');
    REQUIRE(!process.mapped_cupti && file && is_soname(file + 1));
    struct sp_text path = {0};
    sp_text_format(&path, "%s/.%s", process.chosen ? process.chosen : "", file);
    process.looked_in_chosen |= fnmatch(pattern, path.data, 0) == 0;
    sp_text_free(&path);
    return GLOB_NOMATCH;
}

static const char *first_cupti(char **paths)
{
    for (; *paths; paths++) {
        if (fnmatch("libcupti[.-]*", basename(*paths), 0) == 0)
            return *paths;
    }
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    fuzz_set_variables(fuzz_environment(&input, ""));
    process = (struct process){.libraries = fuzz_environment(&input, "")};
    process.mapped_cupti = first_cupti(process.libraries);
    process.chosen = input.size > 0 && *input.data ? fuzz_string(&input) : NULL;
    fuzz_file("/chosen.so", "", 0);

    struct sp_text problem = {0};
    sp_cupti_search_prepare();
    bool found = sp_cupti_search(process.chosen, &problem);
    REQUIRE(found == (process.mapped_cupti != NULL) && found == (problem.length == 0));
    REQUIRE(process.loads > 0 || process.looked_in_chosen);

    sp_text_free(&problem);
    fuzz_remove_files();
    fuzz_free_strings();
    return 0;
}
