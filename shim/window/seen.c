#include "window/seen.h"

#include "base/intern.h"
#include "base/kernel_name.h"

#include <stdlib.h>

#define MOST_NAMES 16
#define NAME_COLUMNS 60

static const char *_Atomic lists[SP_SEEN_KINDS][MOST_NAMES];
atomic_bool sp_seen_closed[SP_SEEN_KINDS];

void sp_seen_add(enum sp_seen_kind kind, const char *name)
{
    const char *_Atomic *names = lists[kind];
    if (sp_seen_is_closed(kind))
        return;
    for (size_t i = 0; i < MOST_NAMES; i++) {
        const char *known = names[i];
        if (!known && atomic_compare_exchange_strong(&names[i], &known, sp_intern(name)))
            break;
        if (strcmp(known, name) == 0)
            break;
    }
    if (names[MOST_NAMES - 1])
        sp_seen_stop(kind);
}

bool sp_seen_wants(enum sp_seen_kind kind, const char *name)
{
    if (sp_seen_is_closed(kind))
        return false;
    for (size_t i = 0; i < MOST_NAMES; i++) {
        const char *known = lists[kind][i];
        if (!known)
            return true;
        if (*known == *name && strcmp(known, name) == 0)
            break;
    }
    return false;
}

void sp_seen_stop(enum sp_seen_kind kind)
{
    if (!sp_seen_is_closed(kind))
        sp_seen_closed[kind] = true;
}

bool sp_text_seen(struct sp_text *text, enum sp_seen_kind kind)
{
    const char *_Atomic *names = lists[kind];
    bool are_kernels = kind == SP_SEEN_KERNELS;
    for (size_t i = 0; i < MOST_NAMES && names[i]; i++) {
        char *demangled = are_kernels ? sp_demangle(names[i]) : NULL;
        struct sp_text name = {0};
        if (are_kernels)
            sp_text_function_name(&name, demangled ? demangled : names[i]);
        else
            sp_text_add(&name, names[i]);
        sp_text_add(text, i ? ", " : "");
        sp_text_excerpt(text, sp_text_string(&name), NAME_COLUMNS);
        sp_text_free(&name);
        free(demangled);
    }
    if (names[MOST_NAMES - 1])
        sp_text_add(text, ", ...");
    return names[0] != NULL;
}
