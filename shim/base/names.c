#include "base/names.h"

#include "base/mishap.h"

#include <string.h>

static sp_name keep(struct sp_names *names, const char *text, uint64_t key)
{
    char *copy = sp_allocated(strdup(text));
    sp_name *slot =
        copy && SP_VEC_PUSH(&names->texts, copy) ? sp_map_put(&names->by_hash, key) : NULL;
    if (slot) {
        names->bytes += strlen(text) + 1;
        return *slot = (sp_name)names->texts.count;
    }
    if (names->texts.count == 0 || names->texts.items[names->texts.count - 1] != copy)
        free(copy);
    names->failed = true;
    return 0;
}

/* Eight bytes at a time: a trace repeats a name of hundreds of bytes with each kernel. */
static uint64_t hash_of(const char *text)
{
    uint64_t hash = 0;
    size_t left = strlen(text);
    for (uint64_t word; left >= sizeof word; left -= sizeof word, text += sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash ^ sp_hash_text(text);
}

sp_name sp_names_add(struct sp_names *names, const char *text)
{
    if (!*text)
        return 0;
    names->by_hash.value_size = sizeof(sp_name);
    /* Texts with one hash take successive keys, and the shift keeps clear of the map's reserved
     * one. */
    for (uint64_t key = hash_of(text) >> 1;; key++) {
        const sp_name *known = sp_map_get(&names->by_hash, key);
        if (!known)
            return keep(names, text, key);
        if (strcmp(sp_names_text(names, *known), text) == 0)
            return *known;
    }
}

const char *sp_names_text(const struct sp_names *names, sp_name name)
{
    return name > 0 && name <= names->texts.count ? names->texts.items[name - 1] : "";
}

void sp_names_free(struct sp_names *names)
{
    SP_VEC_EACH (text, &names->texts)
        free(*text);
    SP_VEC_FREE(&names->texts);
    sp_map_clear(&names->by_hash);
    *names = (struct sp_names){0};
}
