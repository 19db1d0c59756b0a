#include "trace/read/nesting.h"

#include "base/compiler.h"

/* Beyond it, spans enclose nothing: a listing of every path would be quadratic in the depth. */
#define DEEPEST 512

struct scope {
    uint64_t end;
    uint32_t value;
};

static int outer_first(const void *left, const void *right)
{
    const struct sp_span *a = *(const struct sp_span *const *)left;
    const struct sp_span *b = *(const struct sp_span *const *)right;
    if (a->lane != b->lane)
        return a->lane < b->lane ? -1 : 1;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end > b->end ? -1 : 1;
    /* Whole microseconds often tie, and a call has nothing inside it. */
    if ((a->kind == SP_SPAN_CALL) != (b->kind == SP_SPAN_CALL))
        return a->kind == SP_SPAN_CALL ? 1 : -1;
    return (a > b) - (a < b);
}

bool sp_spans_nest(const struct sp_span *spans, size_t count, sp_nesting_visitor visit,
                   void *context)
{
    const struct sp_span **order = calloc(count + 1, sizeof(const struct sp_span *));
    if (!order)
        return false;
    size_t listed = 0;
    for (size_t i = 0; i < count; i++) {
        if (!sp_span_is_gpu(&spans[i]))
            order[listed++] = &spans[i];
    }
    qsort(order, listed, sizeof(const struct sp_span *), outer_first);

    struct scope open[DEEPEST + 1] = {{.end = UINT64_MAX}};
    size_t depth = 0;
    for (size_t i = 0; i < listed; i++) {
        const struct sp_span *span = order[i];
        if (i > 0 && span->lane != order[i - 1]->lane)
            depth = 0;
        while (depth > 0 && open[depth].end <= span->start)
            depth--;
        struct scope outer = open[depth];
        uint32_t value = visit(context, (size_t)(span - spans), outer.value);
        if (value != outer.value && depth < DEEPEST)
            open[++depth] = (struct scope){SP_MIN(span->end, outer.end), value};
    }
    free(order);
    return true;
}
