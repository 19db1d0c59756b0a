#include "cli/top/hang.h"

#include "cli/report/phrases.h"

static struct sp_waiter waiter_of(const struct sp_top_row *row, uint64_t blocked_ns)
{
    struct sp_waiter waiter = {
        .rank = row->rank,
        .stance = SP_STANCE_ABSENT,
        .phase = sp_phase_name(row->phase),
        .step = row->step,
        .owner = row,
    };
    if (!row->ledger)
        return waiter;
    const struct sp_wait *wait = &row->ledger->process.wait;
    if (row->state == SP_TOP_ENDED || row->state == SP_TOP_KILLED) {
        waiter.stance = row->state == SP_TOP_ENDED ? SP_STANCE_EXITED : SP_STANCE_KILLED;
    } else if (wait->kind != SP_WAIT_NONE) {
        waiter = sp_waiter_in(wait, row->rank, row);
        waiter.waited_ns = sp_live_waited_ns(row->ledger);
    } else {
        waiter.stance = SP_STANCE_SILENT;
        waiter.goes_on = row->steps && row->stepless_ns < blocked_ns / 4;
    }
    return waiter;
}

void sp_top_find_hang(struct sp_top_board *board, size_t first, size_t end)
{
    struct sp_top_row *rows = board->rows.items;
    uint64_t blocked_ns = SP_ABSENT;
    for (size_t i = first; i < end; i++) {
        if (rows[i].state == SP_TOP_BLOCKED)
            blocked_ns = SP_MIN(blocked_ns, sp_live_waited_ns(rows[i].ledger));
    }
    if (blocked_ns == SP_ABSENT)
        return;
    struct sp_top_hang hang = {.role = rows[first].role};
    for (size_t i = first; i < end; i++) {
        if (rows[i].state == SP_TOP_UNWATCHED || rows[i].state == SP_TOP_LEFT_OUT)
            continue;
        struct sp_waiter waiter = waiter_of(&rows[i], blocked_ns);
        struct sp_waiter *last =
            hang.waiters.count ? &hang.waiters.items[hang.waiters.count - 1] : NULL;
        /* Of a rank and the processes that it has started, one stands for all. */
        if (!last || last->rank != waiter.rank)
            SP_APPEND(&hang.waiters, waiter);
        else if (waiter.wait && waiter.stance < last->stance)
            *last = waiter;
    }
    hang.laggard = sp_laggard_find(&hang.waiters);
    SP_VEC_EACH (waiter, &hang.waiters) {
        size_t at = (size_t)((const struct sp_top_row *)waiter->owner - rows);
        rows[at].is_behind = waiter->is_named && sp_laggard_is_found(&hang.laggard);
    }
    SP_APPEND(&board->hangs, hang);
}
