#include "window/writer.h"

#include "base/clock.h"
#include "base/kernel_name.h"
#include "base/thread.h"
#include "window/linker.h"
#include "window/router.h"
#include "window/state.h"

#define TICK (5 * SP_MS)
/* An event that waits is drafted at its second sync, so twice this stays well under a second. */
#define SYNC_INTERVAL (300 * SP_MS)
#define PRUNE_INTERVAL (500 * SP_MS)
/* Of events and calls that wait for their step or their records. A long NVTX name counts too. */
#define MOST_HELD_BYTES (400000 * sizeof(struct sp_event))
/* With one more batch, they still fit a table of 20 MB. */
#define MOST_ORIGINS 320000
/* A batch of no more leaves its pages to the allocator, for the next. */
#define REUSED_CHUNKS 4

static struct sp_bell wake, passed;
static atomic_bool running, finishing;
static _Atomic uint64_t finished_until, progress;
static _Atomic uint64_t last_pass; /* when the latest whole pass over the inbox began */

/* The rest is the thread's own. */
static struct sp_linker linker;
static SP_VEC(struct sp_event) spool;
static size_t spool_bytes; /* as of the last sweep */
static uint64_t delivered_ns;
static uint64_t settled_ns; /* later events are routed only for want of room */
static struct sp_loss evicted;

static void hold(const struct sp_event *event)
{
    if (SP_VEC_PUSH(&spool, *event))
        return;
    sp_router_loss(&(struct sp_loss){1, event->start, event->start});
    if (sp_event_is_nvtx(event))
        free((char *)event->name);
}

static void take_event(struct sp_event *event)
{
    if (event->kind == SP_EVENT_CALL) {
        sp_linker_add_call(&linker, event);
        if (!sp_op_is_sync(event->op) && event->op != SP_OP_OTHER)
            return;
        event->at = event->end;
    } else if (sp_event_is_nvtx(event) || event->kind == SP_EVENT_ALLOCATION) {
        event->at = event->start;
    }
    hold(event);
}

static void take_batch(struct sp_batch *batch)
{
    SP_VEC_EACH (notice, &batch->notices) {
        if (notice->kind == SP_NOTICE_DELIVERED)
            delivered_ns = notice->ns;
        else
            sp_router_notice(notice);
    }
    SP_VEC_FREE(&batch->notices);
    sp_router_loss(&batch->loss);
    while (batch->first) {
        struct sp_chunk *chunk = batch->first;
        for (size_t i = 0; i < chunk->count; i++)
            take_event(&chunk->events[i]);
        batch->first = chunk->next;
        sp_pages_free(chunk, batch->chunks > REUSED_CHUNKS ? sizeof *chunk : 0);
    }
}

static void link_api_records(enum sp_event_kind kind, uint64_t known_ns)
{
    size_t kept = 0;
    SP_VEC_EACH (event, &spool) {
        bool due = event->kind == kind && event->at == 0 && event->end < known_ns;
        if (!due || sp_linker_link_api(&linker, event))
            spool.items[kept++] = *event;
    }
    SP_VEC_TRUNCATE(&spool, kept);
}

static void link_gpu_records(void)
{
    SP_VEC_EACH (event, &spool) {
        if (event->kind == SP_EVENT_GPU && event->at == 0)
            sp_linker_link_gpu(&linker, event);
    }
}

/* Outside every window now, but a step may yet be back-dated to take it in. */
static void note_eviction(enum sp_route route, uint64_t at)
{
    if (route == SP_ROUTE_OUTSIDE && at >= settled_ns)
        sp_loss_merge(&evicted, &(struct sp_loss){1, at, at});
}

static bool is_due(const struct sp_event *event, uint64_t horizon)
{
    return event->at != 0 && event->at < horizon;
}

static void route_event(struct sp_event *event)
{
    bool is_gpu = event->kind == SP_EVENT_GPU;
    if (is_gpu)
        sp_linker_correct_clock(&linker, event);
    enum sp_route route = sp_router_event(event);
    note_eviction(route, event->at);
    if (is_gpu && route == SP_ROUTE_WRITTEN) {
        sp_linker_mark_recorded(&linker, event);
        atomic_fetch_add_explicit(&progress, 1, memory_order_relaxed);
    }
}

static int by_time(const void *left, const void *right)
{
    const struct sp_event *a = *(struct sp_event *const *)left;
    const struct sp_event *b = *(struct sp_event *const *)right;
    return a->at != b->at ? (a->at > b->at) - (a->at < b->at) : (a > b) - (a < b);
}

/* Oldest first, so that a size cap keeps whole early steps and not scraps of many. */
static void route_due_events(uint64_t horizon)
{
    SP_VEC(struct sp_event *) due = {0};
    SP_VEC_EACH (event, &spool) {
        if (is_due(event, horizon) && !SP_VEC_PUSH(&due, event))
            route_event(event);
    }
    if (due.count > 1)
        qsort(due.items, due.count, sizeof(struct sp_event *), by_time);
    SP_VEC_EACH (event, &due)
        route_event(*event);
    SP_VEC_FREE(&due);
}

/* Drops the events that were due, and routes the GPU records that will never be linked. */
static void sweep_spool(uint64_t horizon, bool expire_orphans)
{
    size_t kept = 0;
    spool_bytes = 0;
    SP_VEC_EACH (event, &spool) {
        if (event->kind == SP_EVENT_GPU && event->at == 0 &&
            (expire_orphans || sp_linker_has_forgotten(&linker, event->correlation))) {
            sp_linker_correct_clock(&linker, event);
            sp_router_orphan(event);
        } else if (!is_due(event, horizon)) {
            spool_bytes += sp_event_bytes(event);
            spool.items[kept++] = *event;
        }
    }
    SP_VEC_TRUNCATE(&spool, kept);
}

static void route_call(const struct sp_event *call, bool linked)
{
    note_eviction(sp_router_call(call, linked), call->start);
}

static void prune(uint64_t before, bool urgent)
{
    static uint64_t pruned_before;
    if (before > pruned_before + (urgent ? 0 : PRUNE_INTERVAL)) {
        sp_linker_prune(&linker, before);
        pruned_before = before;
    }
}

/* Routes all that lies before `horizon`, taking what has no record by `delivered` to have none. */
static void advance(uint64_t horizon, uint64_t delivered, bool expire_orphans)
{
    if (sp_linker_adopt(&linker, spool.items, spool.count, SP_MIN(horizon, delivered)))
        link_gpu_records();
    route_due_events(horizon);
    sp_linker_retire(&linker, horizon, delivered, route_call);
    sweep_spool(horizon, expire_orphans);
    sp_router_loss(&evicted);
    evicted = (struct sp_loss){0};
}

static bool is_overfull(void)
{
    return spool_bytes + linker.calls * sizeof(struct sp_event) > MOST_HELD_BYTES ||
           linker.origins.count > MOST_ORIGINS;
}

/* Gives up on the older half of what waits, and again until the rest fits. */
static void relieve(uint64_t known_ns)
{
    static uint64_t relieved_until;
    uint64_t oldest = SP_MIN(settled_ns, delivered_ns);
    oldest = SP_MAX(oldest, relieved_until);
    if (oldest == 0)
        oldest = spool.count ? SP_MIN(spool.items[0].start, known_ns) : known_ns;
    for (uint64_t left = known_ns - SP_MIN(oldest, known_ns); is_overfull();) {
        left /= 2;
        relieved_until = known_ns - left;
        advance(SP_MAX(settled_ns, relieved_until), relieved_until, left == 0);
        prune(relieved_until, true);
        if (left == 0)
            break;
    }
}

static void process(const struct sp_batch *batch)
{
    uint64_t closed = batch->closed_ns;
    /* Runtime records first, so that a driver record nested in one is seen to repeat it. */
    link_api_records(SP_EVENT_RUNTIME_API, closed ? SP_NEVER : batch->known_ns);
    link_api_records(SP_EVENT_DRIVER_API, closed ? SP_NEVER : batch->known_ns);
    link_gpu_records();

    settled_ns = closed ? closed : batch->settled_ns;
    uint64_t delivered = closed ? closed : SP_MIN(delivered_ns, settled_ns);
    advance(settled_ns, delivered, closed != 0);
    if (closed) {
        sp_linker_reset(&linker, closed);
    } else {
        prune(delivered, false);
        relieve(batch->known_ns);
    }
    uint64_t oldest = sp_progress_oldest(&linker.progress);
    finished_until = SP_MIN(oldest, batch->known_ns);

    sp_router_close_until(delivered);
    if (closed) {
        sp_router_reset(closed);
        progress++;
        if (spool.count == 0)
            SP_VEC_FREE(&spool);
    }
}

static void draft_if_overdue(struct sp_event *event)
{
    if (event->overdue && !sp_event_is_nvtx(event)) {
        struct sp_event copy = *event;
        if (copy.kind == SP_EVENT_GPU)
            sp_linker_correct_clock(&linker, &copy);
        sp_router_draft(&copy, event->at ? event->at : event->start);
        event->draft = copy.draft;
    }
    event->overdue = true;
}

/* A marker may take long to be sure of a step, and the process may be killed meanwhile. */
static void sync_to_disk(bool is_collecting)
{
    /* What straggles in after a collection is in no window, and no close would remove its draft. */
    if (is_collecting) {
        SP_VEC_EACH (event, &spool)
            draft_if_overdue(event);
        sp_linker_each_call(&linker, draft_if_overdue);
    }
    sp_router_sync();
}

static void writer_main(void)
{
    sp_linker_init(&linker);
    linker.omits_copies = !sp_collects(&sp_config, SP_COLLECT_COPIES);
    sp_demangler_load();
    uint64_t synced_at = 0;
    for (;;) {
        uint32_t ticket = sp_bell_ticket(&wake);
        bool last = finishing;
        bool recording = sp_state() & SP_RECORDING;
        uint64_t began = sp_now();
        uint32_t drafts = sp_router_drafts();
        struct sp_batch batch = sp_inbox_take();
        bool behind = batch.bytes >= SP_BATCH_BYTES;
        take_batch(&batch);
        process(&batch);
        last_pass = began;
        sp_bell_ring(&passed);
        if (sp_now() > synced_at + SYNC_INTERVAL || sp_router_drafts() < drafts) {
            sync_to_disk(recording && !batch.closed_ns);
            synced_at = sp_now();
        }
        if (batch.closed_ns || behind)
            continue;
        if (last)
            break;
        /* A pass reads the whole spool, so a long one is read less often. */
        uint64_t pause = TICK + (spool.count + linker.calls) * 250;
        sp_bell_wait(&wake, ticket, recording ? sp_now() + pause : SP_NEVER);
    }
    running = false;
    sp_bell_ring(&passed);
}

int sp_writer_start(void)
{
    if (running)
        return 0;
    running = true;
    int error = sp_thread_start("stepprof-writer", writer_main);
    if (error)
        running = false;
    return error;
}

void sp_writer_wake(void)
{
    sp_bell_ring(&wake);
}

void sp_writer_catch_up(uint64_t timeout)
{
    uint64_t asked = sp_now();
    sp_writer_wake();
    for (;;) {
        uint32_t ticket = sp_bell_ticket(&passed);
        if (last_pass >= asked || !sp_bell_wait(&passed, ticket, asked + timeout))
            return;
    }
}

uint64_t sp_writer_finished_until(void)
{
    return finished_until;
}

uint64_t sp_writer_progress(void)
{
    return progress;
}

void sp_writer_finish(void)
{
    finishing = true;
    sp_writer_wake();
    for (uint32_t ticket = sp_bell_ticket(&passed); running; ticket = sp_bell_ticket(&passed))
        sp_bell_wait(&passed, ticket, SP_NEVER);
}
