#include "base/kernel_name.h"

#include "base/glob.h"
#include "base/loader.h"
#include "base/mishap.h"
#include "base/thread.h"

#include <dlfcn.h>
#include <stdlib.h>

/* The demangler keeps its whole parse on the stack. */
#define DEMANGLER_STACK_BYTES ((size_t)512 << 10)
#define DEMANGLER_NO_MEMORY (-1)

typedef char *(*demangler_function)(const char *name, char *buffer, size_t *size, int *status);
static _Atomic demangler_function demangler;

void sp_demangler_load(void)
{
    if (demangler)
        return;
    void *found = sp_loader_symbol(RTLD_DEFAULT, "__cxa_demangle");
    if (!found) {
        /* By soname, so that a copy that the host has mapped is the one used. */
        void *library = sp_loader_open("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);
        if (library)
            found = sp_loader_symbol(library, "__cxa_demangle");
        else
            dlerror();
    }
    demangler = (demangler_function)found;
}

static bool is_mangled(const char *name)
{
    return strncmp(name, "_Z", 2) == 0;
}

bool sp_demangler_is_missed(const char *name)
{
    return !demangler && is_mangled(name);
}

char *sp_demangle(const char *name)
{
    demangler_function demangle = demangler;
    if (!demangle || !is_mangled(name) || !sp_thread_has_stack(DEMANGLER_STACK_BYTES))
        return NULL;
    int status = 0;
    char *demangled = demangle(name, NULL, NULL, &status);
    return status == DEMANGLER_NO_MEMORY ? sp_allocated(demangled) : demangled;
}

void sp_text_function_name(struct sp_text *text, const char *demangled)
{
    static const char anonymous[] = "(anonymous namespace)::";
    static const char abi_tag[] = "[abi:"; /* Numba gives each kernel two, one very long */
    size_t start = text->length;
    int depth = 0;
    for (const char *at = demangled; *at; at++) {
        if (*at == '<' || (*at == '>' && depth > 0)) {
            depth += *at == '<' ? 1 : -1;
        } else if (depth > 0) {
            continue;
        } else if (strncmp(at, anonymous, sizeof anonymous - 1) == 0) {
            at += sizeof anonymous - 2;
        } else if (strncmp(at, abi_tag, sizeof abi_tag - 1) == 0 && strchr(at, ']')) {
            at = strchr(at, ']');
        } else if (*at == '(') {
            break;
        } else if (*at == ' ' && strchr(at, '(')) {
            text->length = start; /* what came before was the return type */
        } else {
            sp_text_bytes(text, at, 1);
        }
    }
    if (text->length == start)
        sp_text_add(text, demangled);
}

bool sp_kernel_name_matches(const char *glob, const char *name)
{
    if (sp_glob_match(glob, name))
        return true;
    char *demangled = sp_demangle(name);
    struct sp_text function = {0};
    sp_text_function_name(&function, demangled ? demangled : name);
    const char *qualified = sp_text_string(&function);
    const char *colon = strrchr(qualified, ':');
    bool matches = (demangled && sp_glob_match(glob, demangled)) ||
                   sp_glob_match(glob, qualified) || (colon && sp_glob_match(glob, colon + 1));
    sp_text_free(&function);
    free(demangled);
    return matches;
}
