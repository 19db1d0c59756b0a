#include "base/spelling.h"
#include "settings/scan.h"
#include "settings/values.h"

#define SEPARATORS ", \t"

const unsigned sp_omitted_by_default = 0
#define SP_COLLECTABLE(id, name, by_default, meaning) | (unsigned)!(by_default) << SP_COLLECT_##id
#include "base/collectables.def"
    ;

static const char *explain_unknown(const char *typed, size_t length)
{
    static const char *const suggestions[] = {
#define SP_COLLECTABLE(id, name, ...) "there is no such name (did you mean " name "?)",
#include "base/collectables.def"
    };
    struct sp_spelling spelling = {.typed = typed, .length = length};
    const char *suggestion = NULL;
    if (strcspn(typed, ";:|/") < length)
        return "put commas between the names";
    for (enum sp_collectable what = 0; what < SP_COLLECT_COUNT; what++) {
        size_t before = spelling.closest ? spelling.distance : SIZE_MAX;
        sp_spelling_offer(&spelling, sp_collectable_name(what));
        if (spelling.closest && spelling.distance < before && spelling.distance < length)
            suggestion = suggestions[what];
    }
#define SP_COLLECTABLE(id, name, ...) " " name
    return suggestion ? suggestion
                      : "expected +NAME or -NAME, with commas between, where NAME is one of:"
#include "base/collectables.def"
        ;
}

/* A name with no sign is added: whoever names a thing wants to see it, and loses nothing so. */
static const char *take_item(const char **at, unsigned *omitted)
{
    bool omit = sp_take(at, "-");
    if (!omit)
        sp_take(at, "+");
    size_t length = strcspn(*at, SEPARATORS "+-");
    for (enum sp_collectable what = 0; what < SP_COLLECT_COUNT; what++) {
        const char *name = sp_collectable_name(what);
        if (strlen(name) == length && sp_take(at, name)) {
            *omitted = omit ? *omitted | 1U << what : *omitted & ~(1U << what);
            return NULL;
        }
    }
    return explain_unknown(*at, length);
}

const char *sp_parse_collect(const char *value, unsigned *omitted)
{
    const char *problem = NULL;
    value += strspn(value, SEPARATORS);
    do {
        problem = take_item(&value, omitted);
        value += strspn(value, SEPARATORS);
    } while (*value && !problem);
    return problem;
}
