/* sweep NAME...: looks each name up by every route, before and after cuInit. */
#include "client.h"

#include <stdint.h>

/* Each version at which a hooked function changed, the one before it, and some beyond. */
static const int versions[] = {2000,  3010,  3020,  4000,  7000,  9000,  10000, 10010, 11030, 11060,
                               11080, 12000, 12030, 12080, 12090, 13000, 13020, 13050, 14000};

static void sweep(void *driver, char **names)
{
    IMPORT(driver, cuGetProcAddress, const char *, void **, int, uint64_t);
    IMPORT(driver, cuGetProcAddress_v2, const char *, void **, int, uint64_t, int *);

    for (char **name = names; *name; name++) {
        void *function = dlsym(driver, *name);
        for (size_t i = 0; i < sizeof versions / sizeof *versions; i++) {
            for (uint64_t flags = 0; flags <= 2; flags += 2) {
                cuGetProcAddress(*name, &function, versions[i], flags);
                cuGetProcAddress_v2(*name, &function, versions[i], flags, NULL);
            }
        }
    }
}

int main(int count, char **arguments)
{
    (void)count;
    void *driver = load("libcuda.so.1");
    IMPORT(driver, cuInit, unsigned);

    sweep(driver, arguments + 1);
    SHOW(cuInit(0));
    sweep(driver, arguments + 1);
    return EXIT_SUCCESS;
}
