#include "hooks/lookup.h"

#include "base/thread.h"
#include "hooks/driver.h"
#include "window/lifecycle.h"
#include "window/state.h"

#include <dlfcn.h>
#include <errno.h>

/* Not strcmp: the host may have interposed it, with code that calls dlsym. */
SP_UNSANITIZED static bool same_name(const char *a, const char *b)
{
    for (; *a && *a == *b; a++)
        b++;
    return *a == *b;
}

SP_UNSANITIZED static const struct sp_entry *entry_named(const char *symbol)
{
    static const struct sp_entry_table *const tables[] = {&sp_resolver_entries, &sp_driver_entries,
                                                          &sp_cupti_entries};
    for (size_t table = 0; table < SP_COUNT(tables); table++) {
        for (size_t i = 0; i < tables[table]->count; i++) {
            if (same_name(tables[table]->entries[i].symbol, symbol))
                return &tables[table]->entries[i];
        }
    }
    return NULL;
}

bool sp_lookup_is_cupti(const void *address)
{
    return sp_loader_is_named(sp_loader_path_of(address), "libcupti");
}

static bool is_ours(const void *address)
{
    return sp_loader_path_of(address) == sp_loader_path_of((const void *)is_ours);
}

/* Among the caller's own dependencies, which RTLD_NEXT misses if they were loaded RTLD_LOCAL. */
static void *in_scope_of(const void *caller, const char *symbol)
{
    const char *path = sp_loader_path_of(caller);
    void *object = path && *path && !is_ours(caller) ? sp_loader_mapped(path) : NULL;
    void *found = object ? sp_loader_symbol(object, symbol) : NULL;
    if (object)
        dlclose(object);
    return found && !is_ours(found) ? found : NULL;
}

static void *visible_to(const void *caller, const char *symbol)
{
    void *found = sp_loader_symbol(RTLD_NEXT, symbol);
    return found ? found : in_scope_of(caller, symbol);
}

static void *in_any_library(const char *symbol)
{
    static const char *const cupti_sonames[] = {"libcupti.so.13", "libcupti.so.12"};
    void *found = sp_driver_symbol(symbol);
    for (size_t i = 0; i < SP_COUNT(cupti_sonames) && !found; i++) {
        void *library = sp_loader_mapped(cupti_sonames[i]);
        found = library ? sp_loader_symbol(library, symbol) : NULL;
    }
    return found;
}

void *sp_entry_resolve(const char *symbol, const void *caller)
{
    int saved_errno = errno;
    void *found = visible_to(caller, symbol);
    if (!found)
        found = in_any_library(symbol);
    errno = saved_errno;
    return found;
}

/* A shim that also exports the function passes on calls that our exported symbol sees already. */
static bool is_another_shim(const void *caller, const char *symbol)
{
    const char *path = sp_loader_path_of(caller);
    if (!path)
        return false;
    void *own = *path ? in_scope_of(caller, symbol) : NULL;
    return own && sp_loader_path_of(own) == path && own == sp_loader_symbol(RTLD_NEXT, symbol);
}

void *sp_lookup_wrap(const struct sp_entry *entry, void *found, const void *caller)
{
    sp_lifecycle_configure();
    if (!found || sp_state() == 0 || sp_thread_is_ours || is_ours(found) ||
        sp_lookup_is_cupti(caller) || is_another_shim(caller, entry->symbol))
        return found;
    if (entry->base)
        sp_driver_prepare();
    /* A wrapper has one target for good. Once they are all taken, another goes unwatched. */
    for (int route = SP_LOOKED_UP; route < SP_ROUTES && entry->wrappers[route]; route++) {
        void *target = NULL;
        if (atomic_compare_exchange_strong(&entry->targets[route], &target, found) ||
            target == found)
            return entry->wrappers[route];
    }
    return found;
}

/* Reached by a tail jump, so that its return address is the host's. */
static void *look_up_hooked(void *handle, const char *name)
{
    const void *caller = __builtin_return_address(0);
    const struct sp_entry *entry = entry_named(name);
    int saved_errno = errno;
    /* From here RTLD_DEFAULT would skip earlier preloads, because we are linked with -Bsymbolic. */
    void *program = sp_loader_mapped(NULL);
    handle = handle == RTLD_DEFAULT ? program : handle;
    errno = saved_errno;
    void *found = sp_loader_dlsym()(handle, name);
    if (!found)
        return NULL;
    /* Our export must not make a function seem present that the driver lacks. */
    if (found == entry->wrappers[SP_LINKED])
        found = sp_lookup_wrap(entry, visible_to(caller, name), caller);
    /* Any other answer from the global scope is an earlier shim's, which passes calls on to us. */
    else if (handle != program || found == in_any_library(name))
        found = sp_lookup_wrap(entry, found, caller);
    errno = saved_errno;
    if (found)
        return found;
    /* Fails, and leaves the dlerror() that the caller expects; the barrier bars a tail call. */
    found = sp_loader_dlsym()(RTLD_NEXT, name);
    __asm__ volatile("" ::: "memory");
    return found;
}

SP_UNSANITIZED sp_dlsym_function sp_dlsym_choose(void *handle, const char *name)
{
    sp_dlsym_function next = sp_loader_dlsym();
    if (!name || !entry_named(name))
        return next;
    /* Only the real dlsym, seeing its true caller, knows what comes next. */
    if (handle == RTLD_NEXT && sp_entry_resolve(name, NULL))
        return next;
    return look_up_hooked;
}
