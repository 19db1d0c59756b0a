#include "base/loader.h"

#include "base/clock.h"
#include "base/fork.h"
#include "base/thread.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
#define OLDEST_GLIBC "GLIBC_2.2.5"
#else
#define OLDEST_GLIBC "GLIBC_2.17"
#endif

/* The other side may be waiting for the waiter, as when a library's constructor forks. */
#define LONGEST_WAIT (10 * SP_SECOND)
/* For a lookup by the host, whose thread may hold a lock that a fork handler wants. */
#define LONGEST_HOST_WAIT (100 * SP_MS)
#define POLL (100 * SP_US)

_Atomic sp_dlsym_function sp_next_dlsym;

/* How many threads have one side's turn: that side's value, times their number. */
enum side {
    LOADING = 1,
    FORKING = -1,
};
static _Atomic int turn;
/* Waits count from here, so that a turn that is stuck is waited for only once. */
static _Atomic uint64_t taken_at;
/* A fork handler, or a constructor, may come back here on a thread that has a turn already. */
static SP_TLS unsigned nesting;
static SP_TLS int taken;

static void take_turn(enum side side)
{
    if (nesting++ > 0)
        return;
    int saved_errno = errno;
    uint64_t longest = side == FORKING || sp_thread_is_ours ? LONGEST_WAIT : LONGEST_HOST_WAIT;
    for (int held = turn; !taken; held = turn) {
        if (held * side >= 0) {
            taken_at = sp_now();
            taken = atomic_compare_exchange_weak(&turn, &held, held + side) ? side : 0;
            continue;
        }
        if (sp_now() > taken_at + longest)
            break;
        sp_sleep(POLL);
    }
    errno = saved_errno;
}

static void end_turn(void)
{
    if (--nesting > 0)
        return;
    turn -= taken;
    taken = 0;
}

void sp_loader_begin_fork(void)
{
    take_turn(FORKING);
}

void sp_loader_end_fork(void)
{
    end_turn();
}

static void after_fork_in_child(void)
{
    turn = taken;
}

bool sp_loader_exclude_forks(void)
{
    return sp_fork_in_child(after_fork_in_child);
}

void *sp_loader_open(const char *path, int flags)
{
    take_turn(LOADING);
    void *handle = dlopen(path, flags);
    end_turn();
    return handle;
}

static void iterate(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context)
{
    take_turn(LOADING);
    dl_iterate_phdr(visit, context);
    end_turn();
}

/* Takes no lock and allocates nothing: an allocator may call dlsym while it starts. */
SP_UNSANITIZED sp_dlsym_function sp_loader_dlsym(void)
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
    struct sp_segment segment;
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
            search->segment.start = search->address - offset;
            search->segment.end = search->segment.start + segment->p_memsz;
            return 1;
        }
    }
    return 0;
}

/* Not dladdr(), which also scans the object's symbols: milliseconds in a large library. */
const char *sp_loader_path_of(const void *address)
{
    struct address_search search = {.address = (uintptr_t)address};
    iterate(match_address, &search);
    return search.path;
}

struct sp_segment sp_loader_segment_of(const void *address)
{
    struct address_search search = {.address = (uintptr_t)address};
    iterate(match_address, &search);
    return search.segment;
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
    iterate(visit_object, &(struct visitor){visit, context});
}

bool sp_loader_is_named(const char *path, const char *prefix)
{
    if (!path)
        return false;
    const char *slash = strrchr(path, '/');
    return strncmp(slash ? slash + 1 : path, prefix, strlen(prefix)) == 0;
}
