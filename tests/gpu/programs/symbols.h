/* Libraries are loaded at run time, so that building needs none of them. */
#ifndef SYMBOLS_H
#define SYMBOLS_H

#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>

/* Takes the result of dlopen or dlsym, and ends the program if that failed. */
static inline void *required(void *found)
{
    if (!found)
        errx(EXIT_FAILURE, "%s", dlerror());
    return found;
}

#endif
