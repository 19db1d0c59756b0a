#include "collect/cupti_search.h"

#include "base/env.h"
#include "base/intern.h"
#include "base/loader.h"
#include "base/log.h"
#include "base/mishap.h"
#include "base/vec.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>

#define OLDEST_CUDA 12
#define NEWEST_CUDA 13

/* Libraries that are installed beside the CUPTI of their own CUDA. */
static const char *const companions[] = {"libcudart", "libcublas", "libnvrtc", "libcufft"};

/* From such a library's folder: toolkits, conda and CUDA 13 wheels; CUDA 12 wheels; old toolkits.
 */
static const char *const near_companion[] = {".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64",
                                             "../../../extras/CUPTI/lib64"};

static const char *const root_variables[] = {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX",
                                             "VIRTUAL_ENV"};
static const char *const usual_roots[] = {"/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda"};
static const char *const under_root[] = {"lib64", "lib", "extras/CUPTI/lib64", "targets/*/lib",
                                         "lib/python3*/site-packages/nvidia/cu*/lib"};

static const char *variable_roots[SP_COUNT(root_variables)];

struct search {
    const char *mapped;
    SP_VEC(const char *) folders; /* of mapped companions */
    int runtime_major;            /* 0 if the runtime is static or absent */
    char soname[32];
    void *library;
    struct sp_text refusal; /* why a file that exists would not load */
};

void sp_cupti_search_prepare(void)
{
    for (size_t i = 0; i < SP_COUNT(root_variables); i++) {
        const char *root = sp_env_get(root_variables[i]);
        variable_roots[i] = root ? sp_intern(root) : NULL;
    }
}

static bool survey_library(const char *path, void *context)
{
    struct search *search = context;
    const char *slash = strrchr(path, '/');
    if (sp_loader_is_named(path, "libcupti.") || sp_loader_is_named(path, "libcupti-")) {
        search->mapped = sp_intern(path);
        return true;
    }
    const char *version = slash ? strstr(slash, ".so.") : NULL;
    if (version && sp_loader_is_named(path, "libcudart") && search->runtime_major == 0)
        search->runtime_major = (int)strtol(version + 4, NULL, 10);
    for (size_t i = 0; slash && i < SP_COUNT(companions); i++) {
        char *folder = sp_loader_is_named(path, companions[i])
                           ? sp_allocated(strndup(path, slash - path))
                           : NULL;
        if (folder)
            (void)SP_VEC_PUSH(&search->folders, sp_intern(folder));
        free(folder);
    }
    return false;
}

static void try_file(struct search *search, const char *path)
{
    if (search->library)
        return;
    search->library = sp_loader_open(path, RTLD_NOW | RTLD_LOCAL);
    if (search->library)
        return;
    const char *error = dlerror();
    sp_log(SP_LOG_DEBUG, "no CUPTI: %s", error);
    if (strchr(path, '/') && search->refusal.length == 0)
        sp_text_add(&search->refusal, error);
}

static void try_places(struct search *search, const char *base, const char *const *places,
                       size_t count)
{
    for (size_t i = 0; base && i < count && !search->library; i++) {
        struct sp_text pattern = {0};
        /* Only our own stars are wildcards; a user's folder may have brackets in its name. */
        for (const char *at = base; *at; at++)
            sp_text_format(&pattern, "%s%c", strchr("[?\\", *at) ? "\\" : "", *at);
        sp_text_format(&pattern, "/%s/%s", places[i], search->soname);
        glob_t found = {0};
        int result = pattern.failed ? GLOB_NOSPACE : glob(pattern.data, 0, NULL, &found);
        if (result == GLOB_NOSPACE)
            sp_mishap_note_no_memory();
        if (result == 0) {
            for (size_t match = 0; match < found.gl_pathc; match++)
                try_file(search, found.gl_pathv[match]);
        }
        globfree(&found);
        sp_text_free(&pattern);
    }
}

static void try_everywhere(struct search *search)
{
    SP_VEC_EACH (folder, &search->folders)
        try_places(search, *folder, near_companion, SP_COUNT(near_companion));
    try_file(search, search->soname);
    for (size_t i = 0; i < SP_COUNT(variable_roots); i++)
        try_places(search, variable_roots[i], under_root, SP_COUNT(under_root));
    for (size_t i = 0; i < SP_COUNT(usual_roots); i++)
        try_places(search, usual_roots[i], under_root, SP_COUNT(under_root));
}

static int driver_major(void)
{
    void *driver = sp_loader_mapped("libcuda.so.1");
    int (*get_version)(int *) = driver ? sp_loader_symbol(driver, "cuDriverGetVersion") : NULL;
    int version = 0;
    return get_version && get_version(&version) == 0 ? version / 1000 : NEWEST_CUDA;
}

/*
 * The runtime's own major version, since an older CUPTI does not know its calls, and never one that
 * is newer than the driver. With no runtime to go by, any that the driver can run.
 */
static void try_suitable(struct search *search, const char *folder, struct sp_text *problem)
{
    int newest = driver_major();
    if (newest < OLDEST_CUDA) {
        sp_text_format(problem, "the driver is for CUDA %d, and CUPTI needs 12 or newer", newest);
        return;
    }
    newest = SP_MIN(newest, NEWEST_CUDA);
    if (search->runtime_major > 0)
        newest = SP_MIN(newest, SP_MAX(search->runtime_major, OLDEST_CUDA));
    int oldest = search->runtime_major > 0 ? newest : OLDEST_CUDA;

    for (int major = newest; major >= oldest && !search->library; major--) {
        (void)snprintf(search->soname, sizeof search->soname, "libcupti.so.%d", major);
        if (folder) {
            try_places(search, folder, near_companion, 1);
            try_places(search, folder, under_root, SP_COUNT(under_root));
        } else {
            try_everywhere(search);
        }
    }
    if (!search->library && search->refusal.length == 0)
        sp_text_format(problem,
                       "libcupti.so.%d was not found%s%s; install it (pip install "
                       "nvidia-cuda-cupti%s) and name its folder in PROFILE_STEP_CUPTI",
                       newest, folder ? " in " : "", folder ? folder : "",
                       newest == OLDEST_CUDA ? "-cu12" : "");
}

/* If it cannot be looked at, the loader will either manage or say why. */
static bool may_be_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? S_ISREG(status.st_mode) : errno != ENOENT;
}

void *sp_cupti_search(const char *chosen, struct sp_text *problem)
{
    struct search search = {0};
    sp_loader_each(survey_library, &search);
    /* A second copy would fight the mapped one for the driver. */
    if (search.mapped)
        try_file(&search, search.mapped);
    else if (chosen && may_be_file(chosen))
        try_file(&search, chosen);
    else
        try_suitable(&search, chosen, problem);

    if (!search.library && problem->length == 0)
        sp_text_format(problem, "CUPTI would not load: %s", sp_text_string(&search.refusal));
    sp_text_free(&search.refusal);
    SP_VEC_FREE(&search.folders);
    return search.library;
}
