#include "collect/cupti_api.h"

#include "base/intern.h"
#include "base/loader.h"
#include "base/log.h"
#include "base/text.h"
#include "collect/cupti_search.h"

#include <dlfcn.h>
#include <stdio.h>

/* cuptiGetVersion gives 18 for 12.0, small numbers through 12.9, then 130000 for 13.0. */
#define OLDEST_VERSION 18
#define FIRST_UNKNOWN_VERSION 140000

struct sp_cupti_api sp_cupti;

const char *sp_cupti_failure(const char *function, CUptiResult result)
{
    if (result == CUPTI_SUCCESS)
        return NULL;
    const char *name = NULL;
    if (sp_cupti.GetResultString(result, &name) != CUPTI_SUCCESS || !name)
        name = "an error";
    const char *hint = result == CUPTI_ERROR_NOT_INITIALIZED
                           ? ", which usually means that this CUPTI is newer than the driver"
                           : "";
    char reason[256];
    (void)snprintf(reason, sizeof reason, "%s failed with %s (%d)%s", function, name, result, hint);
    return sp_intern(reason);
}

const char *sp_cupti_unsubscribe(CUpti_SubscriberHandle handle)
{
    const char *failure = SP_CUPTI_INSIST(Unsubscribe, handle);
    if (failure)
        sp_log(SP_LOG_INFO, "another profiler may find CUPTI taken: %s", failure);
    return failure;
}

static void bind_functions(void *library, const char *path, struct sp_text *problem)
{
    struct sp_cupti_api api;
    const char *missing = NULL;
#define BIND(name)                                       \
    api.name = sp_loader_symbol(library, "cupti" #name); \
    missing = api.name ? missing : "cupti" #name;
    SP_CUPTI_FUNCTIONS(BIND)
#undef BIND
    if (missing) {
        sp_text_format(problem, "%s has no %s", path, missing);
        return;
    }
    uint32_t version = 0;
    CUptiResult result = api.GetVersion(&version);
    if (result != CUPTI_SUCCESS) {
        sp_text_format(problem, "cuptiGetVersion failed with error %d in %s", result, path);
    } else if (version < OLDEST_VERSION || version >= FIRST_UNKNOWN_VERSION) {
        sp_text_format(problem, "%s is CUPTI version %u, and only those of CUDA 12 and 13 work",
                       path, version);
    } else {
        sp_log(SP_LOG_DEBUG, "using CUPTI version %u from %s", version, path);
        api.version = version;
        sp_cupti = api;
    }
}

const char *sp_cupti_load(const char *chosen)
{
    if (sp_cupti.GetVersion)
        return NULL;
    struct sp_text problem = {0};
    void *library = sp_cupti_search(chosen, &problem);
    if (library) {
        const char *path = sp_loader_path_of(sp_loader_symbol(library, "cuptiGetVersion"));
        bind_functions(library, path ? path : "the library that was found", &problem);
    }
    const char *reason = sp_cupti.GetVersion ? NULL : sp_intern(sp_text_string(&problem));
    sp_text_free(&problem);
    return reason;
}
