/* What the programs in this folder share. */
#ifndef CLIENT_H
#define CLIENT_H

#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define SHOW(call) printf("result\t%s\t%d\n", #call, (int)(call))

/* Declares `name` as that function of the library. */
#define IMPORT(library, name, ...) int (*name)(__VA_ARGS__) = required(dlsym(library, #name))

static inline void *required(void *found)
{
    if (!found)
        errx(EXIT_FAILURE, "%s", dlerror());
    return found;
}

static inline void *load(const char *library)
{
    return required(dlopen(library, RTLD_NOW));
}

#endif
