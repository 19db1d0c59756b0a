#include "analysis/stall.h"

#include "base/mishap.h"
#include "trace/event.h"

/* A cause that explains less of the lost time is not named. */
#define LEAST_SHARE 5

/* The time that goes to one call, and to the gap before it. */
struct share {
    uint64_t gap_ns, call_ns;
    const struct sp_host_call *after; /* the call before the gap */
    const struct share *usual;        /* the same call's in the normal step, or NULL */
};

/* Where a step's time went. The last share is the gap at its end. */
struct account {
    const struct sp_passage *passage;
    struct share *shares;
    uint64_t total_ns[SP_STALL_COUNT], longest_ns[SP_STALL_COUNT];
};

static uint64_t beyond(uint64_t value, uint64_t base)
{
    return value - SP_MIN(value, base);
}

static enum sp_stall_cause cause_of(const struct sp_host_call *call)
{
    if (!call->name)
        return SP_STALL_UNKNOWN;
    if (call->waits)
        return SP_STALL_SYNC;
    if (call->op == SP_OP_OTHER)
        return SP_STALL_ALLOCATION;
    return call->op == SP_OP_COPY || call->op == SP_OP_MEMSET ? SP_STALL_COPY : SP_STALL_LAUNCH;
}

static bool mark_launching_lanes(const struct sp_passage *passage, bool *launches)
{
    bool any = false;
    SP_VEC_EACH (call, &passage->calls) {
        if (!call->name || sp_op_is_launch(call->op))
            any = launches[call->lane] = true;
    }
    return any;
}

static void charge(struct account *account, enum sp_stall_cause cause, uint64_t ns)
{
    account->total_ns[cause] += ns;
    account->longest_ns[cause] = SP_MAX(account->longest_ns[cause], ns);
}

/* A gap is time in which none of the lanes that count is in a call. */
static void divide_time(struct account *account, const bool *counts)
{
    const struct sp_passage *passage = account->passage;
    const struct sp_host_call *latest = &passage->previous;
    uint64_t reached = passage->start;
    struct share *share = account->shares;
    for (size_t i = 0; i < passage->calls.count; i++, share++) {
        const struct sp_host_call *call = &passage->calls.items[i];
        if (!counts[call->lane])
            continue;
        uint64_t end = SP_MIN(call->end, passage->end);
        *share = (struct share){beyond(call->start, reached),
                                beyond(end, SP_MAX(call->start, reached)), latest, NULL};
        charge(account, SP_STALL_GAP, share->gap_ns);
        charge(account, cause_of(call), share->call_ns);
        if (end >= reached)
            latest = call;
        reached = SP_MAX(reached, end);
    }
    *share = (struct share){.gap_ns = beyond(passage->end, reached), .after = latest};
    charge(account, SP_STALL_GAP, share->gap_ns);
}

static void link_shares(void *context, size_t in_slow, size_t in_normal)
{
    struct account *accounts = context;
    accounts[0].shares[in_slow].usual = &accounts[1].shares[in_normal];
}

static void find_gap(struct sp_stall *stall, const struct account *slow)
{
    const struct sp_passage *passage = slow->passage;
    uint64_t most = 0;
    for (size_t i = 0; i <= passage->calls.count; i++) {
        const struct share *share = &slow->shares[i];
        uint64_t usual = share->usual ? share->usual->gap_ns : 0;
        if (beyond(share->gap_ns, usual) <= most)
            continue;
        most = share->gap_ns - usual;
        bool is_last = i == passage->calls.count;
        stall->call = *share->after;
        stall->next = is_last ? passage->next : passage->calls.items[i];
        stall->end = is_last ? passage->end : stall->next.start;
        stall->start = stall->end - share->gap_ns;
        stall->usual_ns = usual;
    }
}

static void find_call(struct sp_stall *stall, const struct account *slow)
{
    uint64_t most = 0;
    for (size_t i = 0; i < slow->passage->calls.count; i++) {
        const struct sp_host_call *call = &slow->passage->calls.items[i];
        const struct share *share = &slow->shares[i];
        uint64_t usual = share->usual ? share->usual->call_ns : 0;
        if (cause_of(call) != stall->cause || beyond(share->call_ns, usual) <= most)
            continue;
        most = share->call_ns - usual;
        stall->call = *call;
        stall->start = call->start;
        stall->end = call->end;
        stall->usual_ns = usual;
    }
}

/* The longest part of a stretch that one sync of a lane that does not count filled, and ended in.
 */
static uint64_t find_waiter(const struct sp_passage *passage, const bool *counts, uint64_t start,
                            uint64_t end, struct sp_host_call *waiter)
{
    uint64_t most = 0;
    SP_VEC_EACH (call, &passage->calls) {
        uint64_t inside = beyond(call->end, SP_MAX(call->start, start));
        if (call->waits && !counts[call->lane] && call->end <= end && inside > most) {
            most = inside;
            *waiter = *call;
        }
    }
    return most;
}

/*
 * The launching thread may leave the waiting to another, and sleep until that is over. A sync that
 * outlasts the gap is no sign of this: it may be waiting for the launch that the gap held up.
 */
static void blame_waiter(struct sp_stall *stall, const struct sp_passage *slow,
                         const struct sp_passage *normal, const bool *counts)
{
    struct sp_host_call waiter = {0};
    uint64_t usual_ns = find_waiter(normal, counts, normal->start, normal->end, &waiter);
    uint64_t added_ns =
        beyond(find_waiter(slow, counts, stall->start, stall->end, &waiter), usual_ns);
    if (added_ns <= stall->added_ns[SP_STALL_GAP] / 2)
        return;
    stall->cause = SP_STALL_SYNC;
    stall->added_ns[SP_STALL_SYNC] += added_ns;
    stall->added_ns[SP_STALL_GAP] = beyond(stall->added_ns[SP_STALL_GAP], added_ns);
    stall->call = waiter;
    stall->start = waiter.start;
    stall->end = waiter.end;
    stall->usual_ns = usual_ns;
}

/* One from the middle, since those at either end may only have been paired wrongly. */
static void find_extra_launch(struct sp_stall *stall, const struct account *slow)
{
    size_t count = slow->passage->calls.count;
    size_t best = 0;
    for (size_t i = 0; i < count; i++) {
        const struct sp_host_call *call = &slow->passage->calls.items[i];
        size_t rank = SP_MIN(i + 1, count - i) + (sp_source_line_of(call->stack).file ? count : 0);
        if (call->name && sp_op_is_launch(call->op) && !slow->shares[i].usual && rank > best) {
            best = rank;
            stall->call = *call;
        }
    }
    stall->start = slow->passage->start;
    stall->end = slow->passage->end;
}

static void choose_cause(struct sp_stall *stall, const struct account *slow,
                         const struct account *normal)
{
    uint64_t most = stall->lost_ns / LEAST_SHARE;
    uint64_t most_at_once = 0;
    for (enum sp_stall_cause cause = SP_STALL_GAP; cause < SP_STALL_LAUNCHES; cause++) {
        /* Where calls were lost the totals fall short, but the long ones are still there. */
        uint64_t at_once = beyond(slow->longest_ns[cause], normal->longest_ns[cause]);
        uint64_t in_all = beyond(slow->total_ns[cause], normal->total_ns[cause]);
        stall->added_ns[cause] = SP_MAX(at_once, in_all);
        /* More launches make for a longer sync, so that is no evidence against them. */
        if (cause != SP_STALL_SYNC)
            most_at_once = SP_MAX(most_at_once, at_once);
        if (stall->added_ns[cause] > most) {
            most = stall->added_ns[cause];
            stall->cause = cause;
        }
    }
    uint64_t extra = beyond(stall->launches, stall->usual_launches);
    bool is_one_wait = beyond(slow->longest_ns[SP_STALL_SYNC], normal->longest_ns[SP_STALL_SYNC]) >
                       stall->lost_ns / 2;
    double usual_ns = (double)(normal->passage->end - normal->passage->start);
    double their_ns = usual_ns * (double)extra / (double)SP_MAX(stall->usual_launches, 1);
    if (extra * 4 > stall->usual_launches && most_at_once < stall->lost_ns / 2 &&
        (!is_one_wait || their_ns * LEAST_SHARE > (double)stall->lost_ns)) {
        stall->cause = SP_STALL_LAUNCHES;
        stall->added_ns[SP_STALL_LAUNCHES] = stall->lost_ns;
    }
}

static void compare(struct sp_stall *stall, struct account accounts[2])
{
    const struct sp_passage *slow = accounts[0].passage;
    const struct sp_passage *normal = accounts[1].passage;
    /* A thread that only ever waits for the GPU would hide the gaps of those that feed it. */
    bool counts[SP_MOST_LANES] = {false};
    bool any = mark_launching_lanes(slow, counts);
    if (!mark_launching_lanes(normal, counts) && !any)
        memset(counts, true, sizeof counts);
    divide_time(&accounts[0], counts);
    divide_time(&accounts[1], counts);
    sp_passages_pair(slow, normal, link_shares, accounts);
    link_shares(accounts, slow->calls.count, normal->calls.count);

    choose_cause(stall, &accounts[0], &accounts[1]);
    if (stall->cause == SP_STALL_GAP)
        find_gap(stall, &accounts[0]);
    else if (stall->cause == SP_STALL_LAUNCHES)
        find_extra_launch(stall, &accounts[0]);
    else if (stall->cause != SP_STALL_UNKNOWN)
        find_call(stall, &accounts[0]);
    if (stall->cause == SP_STALL_GAP)
        blame_waiter(stall, slow, normal, counts);
    if (stall->cause != SP_STALL_GAP)
        stall->at = sp_source_line_of(stall->call.stack);
}

void sp_stall_find(struct sp_stall *stall, const struct sp_passage *slow,
                   const struct sp_passage *normal)
{
    size_t count = slow->calls.count + normal->calls.count + 2;
    struct share *shares = sp_allocated(calloc(count, sizeof *shares));
    if (!shares)
        return;
    struct account accounts[2] = {{.passage = slow, .shares = shares},
                                  {.passage = normal, .shares = shares + slow->calls.count + 1}};
    compare(stall, accounts);
    sp_pages_free(shares, count * sizeof *shares);
}

bool sp_stalls_are_alike(const struct sp_stall *a, const struct sp_stall *b)
{
    /* A checkpoint is mostly copies one time, and mostly writing the next. */
    if (a->at.file && b->at.file)
        return sp_source_lines_equal(a->at, b->at);
    if (a->cause != b->cause)
        return false;
    return a->cause == SP_STALL_LAUNCHES ||
           (a->call.name == b->call.name && a->call.kernel == b->call.kernel &&
            sp_source_lines_equal(sp_source_line_of(a->next.stack),
                                  sp_source_line_of(b->next.stack)));
}
