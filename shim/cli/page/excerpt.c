#include "cli/page/excerpt.h"

#include "cli/report/phrases.h"
#include "cli/words.h"

#include <inttypes.h>

struct dated_span {
    uint64_t launched;
    const struct sp_span *span;
};

typedef SP_VEC(struct dated_span) dated_spans;

static int by_launch(const void *left, const void *right)
{
    const struct dated_span *a = left;
    const struct dated_span *b = right;
    return SP_ORDER(a->launched, b->launched);
}

static bool is_correlated(const struct sp_span *span)
{
    return span->correlation != 0 && span->correlation != UINT64_MAX;
}

/* A call is dated by its end, since the one that opens a step starts just before it. */
static dated_spans in_launch_order(const struct sp_recording *recording)
{
    struct sp_map call_ends = SP_MAP_OF(uint64_t);
    SP_VEC_EACH (span, &recording->spans) {
        if (span->kind != SP_SPAN_CALL || !is_correlated(span))
            continue;
        uint64_t *end = sp_map_put(&call_ends, span->correlation);
        if (!end)
            sp_out_of_memory();
        *end = span->end;
    }
    dated_spans dated = {0};
    SP_VEC_EACH (span, &recording->spans) {
        const uint64_t *end =
            is_correlated(span) ? sp_map_get(&call_ends, span->correlation) : NULL;
        SP_APPEND(&dated, ((struct dated_span){end ? *end : span->start, span}));
    }
    sp_map_clear(&call_ends);
    SP_SORT(&dated, by_launch);
    return dated;
}

/* The start of the last step that begins by `limit` and is not the first; else `limit`. */
static uint64_t step_edge(const struct sp_recording *recording, uint64_t limit, size_t *whole_steps)
{
    uint64_t edge = 0;
    size_t begun = 0;
    SP_VEC_EACH (step, &recording->steps) {
        begun += step->start <= limit;
        edge = step->start <= limit ? SP_MAX(edge, step->start) : edge;
    }
    *whole_steps = begun > 1 ? begun - 1 : 0;
    return *whole_steps ? edge : limit;
}

static void cut(struct sp_excerpt *excerpt, const struct sp_recording *recording, size_t most_spans)
{
    dated_spans dated = in_launch_order(recording);
    size_t whole_steps = 0;
    if (dated.count > most_spans)
        excerpt->cut = step_edge(recording, dated.items[most_spans].launched, &whole_steps);
    SP_VEC_EACH (next, &dated) {
        if (excerpt->spans.count == most_spans || (whole_steps && next->launched >= excerpt->cut))
            break;
        SP_APPEND(&excerpt->spans, *next->span);
    }
    SP_VEC_FREE(&dated);

    struct sp_text note = {0};
    sp_text_add(&note, "To stay smooth, the timeline holds only ");
    if (whole_steps)
        sp_text_format(&note, "the first %zu of %zu steps: ", whole_steps, recording->steps.count);
    else
        sp_text_add(&note, recording->steps.count ? "part of the first step: " : "the start: ");
    sp_text_grouped(&note, excerpt->spans.count);
    sp_text_add(&note, " of ");
    sp_text_grouped(&note, recording->spans.count);
    sp_text_add(&note,
                " spans. The other sections cover them all, and Perfetto opens the whole trace.");
    excerpt->note = sp_keep(&note);
}

struct sp_excerpt sp_excerpt_of(const struct sp_recording *recording, size_t most_spans)
{
    struct sp_excerpt excerpt = {.cut = UINT64_MAX};
    if (recording->spans.count > most_spans) {
        cut(&excerpt, recording, most_spans);
        return excerpt;
    }
    SP_VEC_EACH (span, &recording->spans)
        SP_APPEND(&excerpt.spans, *span);
    return excerpt;
}
