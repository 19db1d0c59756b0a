#include "hooks/nvtx_chain.h"

#include "base/env.h"
#include "base/loader.h"
#include "base/map.h"
#include "window/state.h"

#include <dlfcn.h>

#define TOOL_VARIABLE "NVTX_INJECTION64_PATH"
/* A variable, because children inherit our place whether or not they are armed. */
#define NEXT_TOOL_VARIABLE "STEPPROF_NEXT_NVTX"

#define NAME_SLOTS 65536
#define LONGEST_PROBE 64

/* Whether the path is this library's, or that of another copy. */
static bool is_ours(const char *path)
{
    if (sp_loader_is_named(path, "libstepprof"))
        return true;
    void *library = sp_loader_mapped(path);
    if (!library)
        return false;
    const void *entry = sp_loader_symbol(library, "InitializeInjectionNvtx2");
    dlclose(library);
    return entry && sp_loader_path_of(entry) == sp_loader_path_of((const void *)is_ours);
}

void sp_nvtx_offer_injection(void)
{
    const char *path = sp_loader_path_of((const void *)sp_nvtx_offer_injection);
    const char *holder = sp_env_get(TOOL_VARIABLE);
    /* An armed ancestor's choice stands, and so does another tool's unless steps depend on NVTX. */
    if (!path ||
        (holder && (!sp_has_marker(&sp_config.markers, SP_MARKER_NVTX) || is_ours(holder))))
        return;
    /* If calls could not be passed on to that tool, it keeps its place. */
    if ((holder || sp_env_get(NEXT_TOOL_VARIABLE)) &&
        !sp_env_set(NEXT_TOOL_VARIABLE, holder ? holder : ""))
        return;
    char *absolute = realpath(path, NULL);
    sp_env_set(TOOL_VARIABLE, absolute ? absolute : path);
    free(absolute);
}

void *sp_nvtx_next_tool(const char *symbol)
{
    const char *path = sp_env_get(NEXT_TOOL_VARIABLE);
    if (!path || is_ours(path))
        return NULL;
    /* Never closed: NVTX's tables point into it. */
    void *library = dlopen(path, RTLD_LAZY);
    if (!library)
        (void)dlerror();
    return library ? sp_loader_symbol(library, symbol) : NULL;
}

static struct {
    _Atomic uint64_t key;
    const char *_Atomic name;
} names[NAME_SLOTS];

/* Never 0, which marks a free slot. A tool may number each domain's strings from the same start. */
static uint64_t key_of(const void *domain, const void *string)
{
    uint64_t key = (uintptr_t)domain * UINT64_C(0x9e3779b97f4a7c15) + (uintptr_t)string;
    return key ? key : 1;
}

void sp_nvtx_name_handle(const void *domain, const void *string, const char *interned_name)
{
    uint64_t key = key_of(domain, string);
    for (size_t probe = 0; probe < LONGEST_PROBE; probe++) {
        size_t index = (sp_hash_number(key) + probe) % NAME_SLOTS;
        uint64_t held = 0;
        if (atomic_compare_exchange_strong(&names[index].key, &held, key) || held == key) {
            names[index].name = interned_name;
            return;
        }
    }
}

const char *sp_nvtx_name_of(const void *domain, const void *string)
{
    uint64_t key = key_of(domain, string);
    for (size_t probe = 0; probe < LONGEST_PROBE; probe++) {
        size_t index = (sp_hash_number(key) + probe) % NAME_SLOTS;
        if (names[index].key == key || names[index].key == 0)
            return names[index].name;
    }
    return NULL;
}
