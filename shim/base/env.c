#include "base/env.h"

#include "base/loader.h"
#include "base/mishap.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

const char *sp_env_get(const char *name)
{
    size_t length = strlen(name);
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return (*entry)[length + 1] ? *entry + length + 1 : NULL;
    }
    return NULL;
}

bool sp_env_set(const char *name, const char *value)
{
    int (*set)(const char *, const char *, int) = sp_loader_symbol(RTLD_NEXT, "setenv");
    if (set && set(name, value, 1) == 0)
        return true;
    sp_mishap_note_no_memory();
    return false;
}
