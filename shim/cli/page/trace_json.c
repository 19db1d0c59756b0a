#include "cli/page/trace_json.h"

#include "analysis/meaning.h"
#include "cli/words.h"

enum sp_look sp_look_of(enum sp_span_kind kind, const char *name)
{
    switch (kind) {
    case SP_SPAN_KERNEL:
        return sp_kernel_is_collective(name) ? SP_LOOK_COLLECTIVE : SP_LOOK_KERNEL;
    case SP_SPAN_COPY:
    case SP_SPAN_MEMSET:
        return SP_LOOK_COPY;
    case SP_SPAN_CALL:
        return sp_meaning_of(kind, name) & SP_MEANS_WAITS ? SP_LOOK_SYNC : SP_LOOK_CALL;
    case SP_SPAN_RANGE:
        return SP_LOOK_RANGE;
    default:
        return SP_LOOK_OPERATOR;
    }
}

const char *sp_look_colour(enum sp_look look)
{
    static const char *const colours[] = {
#define SP_LOOK(id, colour, label) colour,
#include "cli/page/looks.def"
    };
    return colours[look];
}

void sp_page_add_name(struct sp_text *out, const char *name)
{
    if (strnlen(name, SP_PAGE_NAME_BYTES + 1) <= SP_PAGE_NAME_BYTES) {
        sp_text_json(out, name);
        return;
    }
    struct sp_text start = {0};
    sp_text_excerpt(&start, name, SP_PAGE_NAME_BYTES);
    sp_text_json(out, sp_text_string(&start));
    out->failed |= start.failed;
    sp_text_free(&start);
}
