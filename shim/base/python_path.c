#include "base/python_path.h"

#include "base/compiler.h"
#include "base/text.h"

#include <string.h>

static const char *const package_folders[] = {"site-packages/", "dist-packages/"};
static const char *const frameworks[] = {
    "torch/", "triton/", "numba/", "numba_cuda/", "numpy/",    "cupy/",
    "jax/",   "jaxlib/", "nvtx/",  "tensorflow/", "tinygrad/", "stepprof/",
};
static const char *const generated_folders[] = {"torchinductor_", "torch_compile_cache/"};
/* Other names in angle brackets are of generated or frozen code. */
static const char *const typed_sources[] = {"<stdin>", "<ipython-input-", "<python-input-"};

static const char *next_part(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : NULL;
}

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (sp_starts_with(text, prefixes[i]))
            return true;
    }
    return false;
}
#define STARTS_WITH_ANY(text, prefixes) starts_with_any(text, prefixes, SP_COUNT(prefixes))

static bool is_standard_library(const char *part)
{
    return sp_starts_with(part, "lib/python3") || sp_starts_with(part, "lib64/python3");
}

/* A user may well keep scripts in a folder named torch, but not in these folders of it. */
static bool is_pytorch_source(const char *part)
{
    static const char *const insides[] = {
        "torch/_",      "torch/amp/",         "torch/autograd/",   "torch/cuda/",
        "torch/nn/",    "torch/distributed/", "torch/fx/",         "torch/functional.py",
        "torch/optim/", "torch/utils/_",      "torch/utils/data/", "torch/utils/checkpoint.py",
    };
    return STARTS_WITH_ANY(part, insides);
}

static bool is_launch_script(const char *part)
{
    return sp_starts_with(part, "bin/") && !strpbrk(part + strlen("bin/"), "/.");
}

enum sp_python_owner sp_python_owner(const char *file)
{
    if (!*file)
        return SP_OWNER_NOBODY;
    /* Both `python -c` and exec() give this name, and dataclasses use exec(). */
    if (strcmp(file, "<string>") == 0)
        return SP_OWNER_PACKAGE;
    if (*file == '<')
        return STARTS_WITH_ANY(file, typed_sources) ? SP_OWNER_USER : SP_OWNER_PYTHON;

    enum sp_python_owner owner = SP_OWNER_USER;
    for (const char *part = file; part; part = next_part(part)) {
        if (STARTS_WITH_ANY(part, package_folders))
            return STARTS_WITH_ANY(next_part(part), frameworks) ? SP_OWNER_FRAMEWORK
                                                                : SP_OWNER_PACKAGE;
        if (is_pytorch_source(part))
            return SP_OWNER_FRAMEWORK;
        if (is_standard_library(part) || is_launch_script(part) ||
            STARTS_WITH_ANY(part, generated_folders))
            owner = SP_OWNER_PYTHON;
    }
    return owner;
}
