/* Both versions of cuGetProcAddress: how the CUDA runtime and NVIDIA's libraries find the driver.
 */
#include "hooks/driver.h"
#include "hooks/lookup.h"
#include "window/state.h"

#include <cudaTypedefs.h>
#include <errno.h>

/* A request for a later version may be answered by a function whose signature we do not know. */
#define NEWEST_KNOWN_VERSION 13050

enum {
    FIRST,
    SECOND,
    RESOLVERS
};
static void *_Atomic targets[RESOLVERS][SP_ROUTES];

struct request {
    const char *base;
    int version;
    bool per_thread;
};

static bool is_better(const struct sp_entry *entry, const struct sp_entry *best,
                      const struct request *request)
{
    if (entry->since > request->version || (entry->per_thread && !request->per_thread))
        return false;
    return !best || entry->since > best->since ||
           (entry->since == best->since && entry->per_thread);
}

/* By the pointer, which cannot mistake the signature; else by what was asked for. */
static const struct sp_entry *identify(const struct sp_entry_table *table,
                                       const struct request *request, const void *found)
{
    const struct sp_entry *asked = NULL;
    const struct sp_entry *exported = NULL;
    for (const struct sp_entry *entry = table->entries; entry < table->entries + table->count;
         entry++) {
        if (strcmp(entry->base, request->base) != 0)
            continue;
        if (is_better(entry, asked, request))
            asked = entry;
        if (sp_driver_symbol(entry->symbol) == found && (!exported || entry == asked))
            exported = entry;
    }
    if (exported)
        return exported;
    return request->version <= NEWEST_KNOWN_VERSION ? asked : NULL;
}

static CUresult wrap_result(CUresult result, const char *base, void **function, int version,
                            cuuint64_t flags, const void *caller)
{
    if (result != CUDA_SUCCESS || !base || !function || !*function || sp_state() == 0)
        return result;
    int saved_errno = errno;
    struct request request = {base, version, flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM};
    const struct sp_entry *entry = identify(&sp_driver_entries, &request, *function);
    if (!entry)
        entry = identify(&sp_resolver_entries, &request, *function);
    if (entry)
        *function = sp_lookup_wrap(entry, *function, caller);
    errno = saved_errno;
    return result;
}

static void *target_of(int resolver, enum sp_route_kind route, const void *caller)
{
    if (!targets[resolver][route]) {
        targets[resolver][route] =
            sp_entry_resolve(sp_resolver_entries.entries[resolver].symbol, caller);
        sp_driver_prepare();
    }
    return targets[resolver][route];
}

#define RESOLVER_PAIR(prefix, route)                                                              \
    CUresult prefix##_first(const char *base, void **function, int version, cuuint64_t flags)     \
    {                                                                                             \
        const void *caller = __builtin_return_address(0);                                         \
        PFN_cuGetProcAddress_v11030 target = target_of(FIRST, route, caller);                     \
        CUresult result = target ? target(base, function, version, flags) : CUDA_ERROR_NOT_FOUND; \
        return wrap_result(result, base, function, version, flags, caller);                       \
    }                                                                                             \
    CUresult prefix##_second(const char *base, void **function, int version, cuuint64_t flags,    \
                             CUdriverProcAddressQueryResult *status)                              \
    {                                                                                             \
        const void *caller = __builtin_return_address(0);                                         \
        PFN_cuGetProcAddress_v12000 target = target_of(SECOND, route, caller);                    \
        CUresult result =                                                                         \
            target ? target(base, function, version, flags, status) : CUDA_ERROR_NOT_FOUND;       \
        return wrap_result(result, base, function, version, flags, caller);                       \
    }

SP_EXPORT __typeof__(*(PFN_cuGetProcAddress_v11030)0) linked_first __asm__("cuGetProcAddress");
SP_EXPORT __typeof__(*(PFN_cuGetProcAddress_v12000)0) linked_second __asm__("cuGetProcAddress_v2");
static __typeof__(linked_first) looked_up_first, spare_first;
static __typeof__(linked_second) looked_up_second, spare_second;

RESOLVER_PAIR(linked, SP_LINKED)
RESOLVER_PAIR(looked_up, SP_LOOKED_UP)
RESOLVER_PAIR(spare, SP_SPARE)

static const struct sp_entry entries[RESOLVERS] = {
    {"cuGetProcAddress",
     "cuGetProcAddress",
     11030,
     false,
     {(void *)linked_first, (void *)looked_up_first, (void *)spare_first},
     targets[FIRST]},
    {"cuGetProcAddress_v2",
     "cuGetProcAddress",
     12000,
     false,
     {(void *)linked_second, (void *)looked_up_second, (void *)spare_second},
     targets[SECOND]},
};

const struct sp_entry_table sp_resolver_entries = {entries, RESOLVERS};
