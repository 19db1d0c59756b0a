#include "cli/doctor/driver.h"

#include <dlfcn.h>
#include <link.h>

#define STRING(symbol) #symbol

struct sp_probed_driver sp_probed_driver;

const char *sp_path_of_handle(void *handle)
{
    struct link_map *map = NULL;
    return dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "an unknown file";
}

bool sp_probed_driver_load(void)
{
    sp_answer_doing("the loading of libcuda.so.1");
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) {
        sp_answer("no-driver", "%s", dlerror());
        return false;
    }
    const char *missing = NULL;
#define BIND(name)                                        \
    sp_probed_driver.name = dlsym(library, STRING(name)); \
    missing = sp_probed_driver.name ? missing : STRING(name);
    SP_DRIVER_FUNCTIONS(BIND)
#undef BIND
    if (missing)
        sp_answer("no-driver", "%s has no %s", sp_path_of_handle(library), missing);
    else
        sp_answer("driver", "%s", sp_path_of_handle(library));
    return !missing;
}

bool sp_probed_driver_check(const char *function, CUresult result)
{
    if (result == CUDA_SUCCESS)
        return true;
    const char *name = NULL;
    if (sp_probed_driver.cuGetErrorName(result, &name) != CUDA_SUCCESS || !name)
        name = "an error";
    sp_answer("failed", "%s failed with %s (%d)", function, name, (int)result);
    sp_answer("error", "%d", (int)result);
    return false;
}
