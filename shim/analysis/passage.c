#include "analysis/passage.h"

#include "analysis/source_line.h"
#include "trace/event.h"

static int by_start(const void *left, const void *right)
{
    const struct sp_host_call *a = left;
    const struct sp_host_call *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

void sp_passage_sort(struct sp_passage *passage)
{
    if (passage->calls.count > 0)
        qsort(passage->calls.items, passage->calls.count, sizeof *passage->calls.items, by_start);
}

void sp_passage_free(struct sp_passage *passage)
{
    SP_VEC_FREE(&passage->calls);
    *passage = (struct sp_passage){0};
}

static bool is_same(const struct sp_host_call *a, const struct sp_host_call *b)
{
    return a->name && a->name == b->name && a->kernel == b->kernel;
}

/* One lane's calls that are still to be paired. */
struct unpaired {
    const struct sp_host_call *calls;
    size_t first, end;
};

/* Returns whether any is left. */
static bool trim(struct unpaired *left, unsigned lane)
{
    while (left->first < left->end && left->calls[left->first].lane != lane)
        left->first++;
    while (left->first < left->end && left->calls[left->end - 1].lane != lane)
        left->end--;
    return left->first < left->end;
}

void sp_passages_pair(const struct sp_passage *a, const struct sp_passage *b,
                      void (*pair)(void *context, size_t in_a, size_t in_b), void *context)
{
    bool is_used[SP_MOST_LANES] = {false};
    SP_VEC_EACH (call, &a->calls)
        is_used[call->lane] = true;
    for (unsigned lane = 0; lane < SP_MOST_LANES; lane++) {
        struct unpaired x = {a->calls.items, 0, is_used[lane] ? a->calls.count : 0};
        struct unpaired y = {b->calls.items, 0, b->calls.count};
        while (trim(&x, lane) && trim(&y, lane) && is_same(&x.calls[x.first], &y.calls[y.first])) {
            pair(context, x.first++, y.first++);
            /* The next step may have begun without being counted yet. */
            if (a->is_open && !trim(&y, lane))
                y.first = 0;
        }
        while (!a->is_open && trim(&x, lane) && trim(&y, lane) &&
               is_same(&x.calls[x.end - 1], &y.calls[y.end - 1]))
            pair(context, --x.end, --y.end);
    }
}

/* Returns the launch that has `skipped` before it, or NULL. */
static const struct sp_host_call *launch_after(const struct sp_passage *passage, size_t *skipped)
{
    size_t wanted = *skipped;
    *skipped = 0;
    SP_VEC_EACH (call, &passage->calls) {
        if (!call->name || !sp_op_is_launch(call->op))
            continue;
        if (*skipped == wanted)
            return call;
        ++*skipped;
    }
    return NULL;
}

bool sp_passage_has_lapped(const struct sp_passage *open, const struct sp_passage *whole)
{
    size_t launches = SIZE_MAX;
    launch_after(whole, &launches);
    const struct sp_host_call *again = launch_after(open, &launches);
    const struct sp_host_call *first = launch_after(whole, &(size_t){0});
    return open->lost == 0 && whole->lost == 0 && first && again && is_same(first, again);
}

struct loan {
    struct sp_passage *borrower;
    const struct sp_passage *lender;
};

static void borrow(struct sp_host_call *call, const struct sp_host_call *lender)
{
    if (lender->stack && is_same(call, lender) && !sp_source_line_of(call->stack).file)
        call->stack = lender->stack;
}

static void lend(void *context, size_t to, size_t from)
{
    const struct loan *loan = context;
    borrow(&loan->borrower->calls.items[to], &loan->lender->calls.items[from]);
}

void sp_passage_borrow_stacks(struct sp_passage *passage, const struct sp_passage *lender)
{
    sp_passages_pair(passage, lender, lend, &(struct loan){passage, lender});
    borrow(&passage->previous, &lender->previous);
}
