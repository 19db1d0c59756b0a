/* Inline, because dlsym's answer depends on the object that calls it. */
#ifndef HOSTS_LOOK_UP_H
#define HOSTS_LOOK_UP_H

#include "host.h"

#include <errno.h>
#include <stdint.h>

/* Prints the answer in terms that do not change from run to run. */
static inline void look_up(void *handle, const char *name)
{
    errno = EDOM;
    void *found = dlsym(handle, name);
    int error = errno;
    const char *message = dlerror();
    Dl_info place = {0};
    if (found)
        dladdr(found, &place);
    printf("%s\t%s\t%zx\t%d\t%s\n", name, owner_of(found),
           (size_t)((uintptr_t)found - (uintptr_t)place.dli_fbase), error, message ? message : "-");
}

#endif
