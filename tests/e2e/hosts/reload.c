/* Loads, uses and unloads a library that brings the driver with it, twice. */
#include "host.h"

#include <link.h>
#include <sys/mman.h>

int main(void)
{
    for (int round = 0; round < 2; round++) {
        void *library = dlopen("libdriver_user.so", RTLD_NOW | RTLD_LOCAL);
        void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
        struct link_map *map = NULL;
        REQUIRE(library && driver && dlinfo(driver, RTLD_DI_LINKMAP, &map) == 0);
        void *address = (void *)map->l_addr;
        int (*use_driver)(void) = dlsym(library, "use_driver");
        printf("%d\n", use_driver());
        dlclose(driver);
        dlclose(library);
        /* If the driver has gone, this takes its place, and it comes back at another address. */
        REQUIRE(mmap(address, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    }
    return 0;
}
