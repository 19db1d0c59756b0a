#include "steps/auto/names.h"

#include "base/intern.h"
#include "steps/kernel_traits.h"

#include <stdatomic.h>

enum {
    MOST_NAMES = 1024,
    MAX_PROBES = 16,
    LONGEST_WHOLE = 60,
    EXCERPT = 24, /* of a longer name */
};

static const char *_Atomic names[MOST_NAMES];

void sp_names_keep(const char *name)
{
    uint32_t id = sp_kernel_id(name);
    for (uint32_t probe = 0; probe < MAX_PROBES; probe++) {
        const char *_Atomic *slot = &names[(id + probe) % MOST_NAMES];
        const char *known = *slot;
        if (!known && atomic_compare_exchange_strong(slot, &known, sp_intern(name)))
            return;
        if (strcmp(known, name) == 0)
            return;
    }
}

static const char *name_of(uint32_t id)
{
    for (uint32_t probe = 0; probe < MAX_PROBES; probe++) {
        const char *name = names[(id + probe) % MOST_NAMES];
        if (name && sp_kernel_id(name) == id)
            return name;
    }
    return NULL;
}

static size_t identifier_length(const char *text)
{
    return strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
}

static bool is_only_in(const char *name, const char *excerpt)
{
    for (size_t i = 0; i < MOST_NAMES; i++) {
        const char *other = names[i];
        if (other && other != name && memmem(other, strlen(other), excerpt, EXCERPT))
            return false;
    }
    return true;
}

bool sp_names_add_marker(struct sp_text *text, uint32_t id)
{
    const char *name = name_of(id);
    if (!name)
        return false;
    size_t length = strlen(name);
    if (length <= LONGEST_WHOLE && identifier_length(name) == length) {
        sp_text_format(text, "kernel:%s", name);
        return true;
    }
    /* From the end, where the template arguments that tell similar kernels apart are. */
    for (size_t end = length; end >= EXCERPT; end--) {
        size_t at = end - EXCERPT;
        if (identifier_length(name + at) >= EXCERPT && is_only_in(name, name + at)) {
            sp_text_format(text, "'kernel:*%.*s*'", EXCERPT, name + at);
            return true;
        }
    }
    return false;
}
