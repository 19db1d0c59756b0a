#include "base/loader.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
#define OLDEST_GLIBC "GLIBC_2.2.5"
#else
#define OLDEST_GLIBC "GLIBC_2.17"
#endif

_Atomic sp_dlsym_function sp_next_dlsym;

/* Takes no lock and allocates nothing: an allocator may call dlsym while it starts. */
sp_dlsym_function sp_loader_dlsym(void)
{
    if (!sp_next_dlsym) {
        sp_dlsym_function libc = (sp_dlsym_function)dlvsym(RTLD_NEXT, "dlsym", OLDEST_GLIBC);
        /* A later preload's hook has no version, so only an unversioned lookup finds it. */
        sp_dlsym_function next = (sp_dlsym_function)libc(RTLD_NEXT, "dlsym");
        sp_next_dlsym = next ? next : libc;
    }
    return sp_next_dlsym;
}

void *sp_loader_symbol(void *handle, const char *name)
{
    void *symbol = sp_loader_dlsym()(handle, name);
    if (!symbol)
        dlerror();
    return symbol;
}

void *sp_loader_mapped(const char *name)
{
    void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle)
        dlerror();
    return handle;
}

struct address_search {
    uintptr_t address;
    const char *path;
};

static int match_address(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct address_search *search = context;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t offset = search->address - (object->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_LOAD && offset < segment->p_memsz) {
            search->path = object->dlpi_name;
            return 1;
        }
    }
    return 0;
}

/* Not dladdr(), which also scans the object's symbols: milliseconds in a large library. */
const char *sp_loader_path_of(const void *address)
{
    struct address_search search = {(uintptr_t)address, NULL};
    dl_iterate_phdr(match_address, &search);
    return search.path;
}

struct visitor {
    bool (*visit)(const char *path, void *context);
    void *context;
};

static int visit_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    const struct visitor *visitor = context;
    return object->dlpi_name[0] && visitor->visit(object->dlpi_name, visitor->context);
}

void sp_loader_each(bool (*visit)(const char *path, void *context), void *context)
{
    dl_iterate_phdr(visit_object, &(struct visitor){visit, context});
}

bool sp_loader_is_named(const char *path, const char *prefix)
{
    if (!path)
        return false;
    const char *slash = strrchr(path, '/');
    return strncmp(slash ? slash + 1 : path, prefix, strlen(prefix)) == 0;
}
