/* What every test host needs. */
#ifndef HOSTS_HOST_H
#define HOSTS_HOST_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define REQUIRE(condition) require(condition, #condition, __LINE__)

static inline void require(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    (void)fprintf(stderr, "line %d: %s is false\n", line, condition);
    exit(70);
}

static inline bool same(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* The name of the file that holds `address`. */
static inline const char *owner_of(const void *address)
{
    Dl_info place;
    return address && dladdr(address, &place) ? basename(place.dli_fname) : "nothing";
}

struct scenario {
    const char *name;
    void (*run)(void);
};

static inline int run_scenario(const struct scenario *scenarios, size_t count, const char *name)
{
    for (size_t i = 0; name && i < count; i++) {
        if (same(scenarios[i].name, name)) {
            scenarios[i].run();
            return 0;
        }
    }
    return 64;
}

#endif
