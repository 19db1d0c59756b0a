/* A preloaded allocator that calls dlsym while it starts, and cannot be re-entered meanwhile. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

static void *(*next_malloc)(size_t);
static void *(*next_calloc)(size_t, size_t);

static void start(void)
{
    static bool starting;
    static const char started[] = "the allocator started\n";
    if (starting)
        abort();
    starting = true;
    next_calloc = dlsym(RTLD_NEXT, "calloc");
    next_malloc = dlsym(RTLD_NEXT, "malloc");
    /* A name that our dlsym has to look at more closely. */
    if (!dlsym(RTLD_NEXT, "cuserid") || write(STDOUT_FILENO, started, sizeof started - 1) < 0)
        abort();
}

void *malloc(size_t size)
{
    if (!next_malloc)
        start();
    return next_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    if (!next_calloc)
        start();
    return next_calloc(count, size);
}
