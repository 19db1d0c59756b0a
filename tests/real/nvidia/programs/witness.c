/*
 * Linked into a program, this prints each driver lookup that the process makes, with its answer:
 *
 *     lookup  ROUTE  NAME  VERSION  FLAGS  RESULT  OWNER  OFFSET
 *
 * The program comes before any preload, so the answers are those that its libraries really get.
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SECOND_RESOLVER_SINCE 12000

static int (*next_first)(const char *, void **, int, uint64_t);
static int (*next_second)(const char *, void **, int, uint64_t, int *);

static void *watch_resolver(void *resolver, int version);

static void report(const char *route, const char *name, int version, uint64_t flags, int result,
                   const void *answer)
{
    Dl_info place = {.dli_fname = "nothing"};
    if (answer)
        dladdr(answer, &place);
    printf("lookup\t%s\t%s\t%d\t%" PRIu64 "\t%d\t%s\t%" PRIuPTR "\n", route, name, version, flags,
           result, basename(place.dli_fname), (uintptr_t)answer - (uintptr_t)place.dli_fbase);
}

static int resolved(const char *route, const char *name, void **function, int version,
                    uint64_t flags, int result)
{
    void *answer = result == 0 ? *function : NULL;
    report(route, name, version, flags, result, answer);
    if (answer && strcmp(name, "cuGetProcAddress") == 0)
        *function = watch_resolver(answer, version);
    return result;
}

static int first(const char *name, void **function, int version, uint64_t flags)
{
    int result = next_first(name, function, version, flags);
    return resolved("v1", name, function, version, flags, result);
}

static int second(const char *name, void **function, int version, uint64_t flags, int *status)
{
    int result = next_second(name, function, version, flags, status);
    return resolved("v2", name, function, version, flags, result);
}

static void *watch_resolver(void *resolver, int version)
{
    if (version < SECOND_RESOLVER_SINCE) {
        next_first = resolver;
        return (void *)first;
    }
    next_second = resolver;
    return (void *)second;
}

static void *next_dlsym(void *handle, const char *name)
{
    /* dlvsym finds libc's alone, which then finds a preload's if there is one. */
    static const char *const versions[] = {"GLIBC_2.2.5", "GLIBC_2.17"};
    static __typeof__(dlsym) *next;
    for (size_t i = 0; !next && i < sizeof versions / sizeof *versions; i++) {
        __typeof__(dlsym) *libc = dlvsym(RTLD_NEXT, "dlsym", versions[i]);
        next = libc ? libc(RTLD_NEXT, "dlsym") : NULL;
    }
    return next ? next(handle, name) : NULL;
}

void *dlsym(void *restrict handle, const char *restrict name)
{
    void *answer = next_dlsym(handle, name);
    if (strncmp(name, "cu", 2) != 0)
        return answer;
    report("dlsym", name, 0, 0, 0, answer);
    if (answer && strcmp(name, "cuGetProcAddress") == 0)
        return watch_resolver(answer, 0);
    if (answer && strcmp(name, "cuGetProcAddress_v2") == 0)
        return watch_resolver(answer, SECOND_RESOLVER_SINCE);
    return answer;
}
