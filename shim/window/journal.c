#include "window/journal.h"

#include "base/mishap.h"

#include <pthread.h>
#include <stdlib.h>

#define BATCH_SIGNALS 256
#define ENTERING 1 /* in busy_since: the owner has not read the clock yet */
#define RATE_LIFETIME (10 * SP_SECOND)
/* Within these bounds, fixed point is off by a few nanoseconds at most, and never overflows. */
#define RATE_SHIFT 30
#define LONGEST_RUN SP_SECOND
#define SLOWEST_TICK_NS 1000

#define MIRRORS(field, member)           \
    (offsetof(struct sp_label, field) == \
     offsetof(struct sp_signal, member) - offsetof(struct sp_signal, id))
_Static_assert(MIRRORS(in_ns, thread) && MIRRORS(kind, kind) && MIRRORS(traits, traits) &&
                   __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "a label with its thread is the end of a signal");

SP_TLS struct sp_ring *sp_own_ring;

static struct sp_ring *_Atomic rings;
static _Atomic unsigned ring_count;
static pthread_key_t release_key;
static bool holds_every_launch;

/* The drain's own. */
static struct sp_clock_reading rate_origin, next_rate_origin;
static struct sp_moment latest;
static uint64_t known_ns;

static void release_ring(void *value)
{
    struct sp_ring *ring = value;
    sp_own_ring = NULL;
    sp_ring_leave(ring);
    ring->taken = false;
}

bool sp_journal_start(bool every_launch)
{
    holds_every_launch = every_launch;
    rate_origin = next_rate_origin = sp_clock_read_both();
    return pthread_key_create(&release_key, release_ring) == 0;
}

static struct sp_ring *take_ring(void)
{
    for (struct sp_ring *ring = rings; ring; ring = ring->next) {
        if (!atomic_exchange(&ring->taken, true))
            return ring;
    }
    struct sp_ring *ring = sp_allocated(calloc(1, sizeof *ring));
    if (!ring)
        return NULL;
    ring->taken = true;
    ring->index = (uint16_t)ring_count++;
    ring->next = rings;
    while (!atomic_compare_exchange_weak(&rings, &ring->next, ring)) {
    }
    return ring;
}

struct sp_ring *sp_journal_ring(void)
{
    if (!sp_own_ring) {
        sp_own_ring = take_ring();
        pthread_setspecific(release_key, sp_own_ring);
    }
    return sp_own_ring;
}

uint64_t sp_ring_enter(struct sp_ring *ring)
{
    ring->busy_since = ENTERING;
    sp_clock_fence();
    uint64_t now = sp_now();
    atomic_store_explicit(&ring->busy_since, now, memory_order_release);
    return now;
}

void sp_ring_leave(struct sp_ring *ring)
{
    atomic_store_explicit(&ring->busy_since, 0, memory_order_release);
}

static uint64_t counted_launches(void)
{
    uint64_t total = 0;
    for (const struct sp_ring *ring = rings; ring; ring = ring->next)
        total += atomic_load_explicit(&ring->launches, memory_order_relaxed);
    return total;
}

bool sp_ring_is_due(const struct sp_ring *ring)
{
    return ring->notes_left <= 1 || ring->head >= ring->limit;
}

bool sp_ring_is_last_chance(const struct sp_ring *ring)
{
    return ring->head + 1 - ring->tail >= SP_RING_ENTRIES;
}

void sp_ring_append(struct sp_ring *ring, struct sp_label label, uint64_t ns, uint64_t sync_ns)
{
    uint64_t head = ring->head;
    label.in_ns = true;
    ring->entries[head % SP_RING_ENTRIES] =
        (struct sp_journal_entry){ns, label, holds_every_launch ? 0 : counted_launches(), sync_ns};
    atomic_store_explicit(&ring->head, head + 1, memory_order_release);
    ring->notes_left--;
}

struct drain {
    struct sp_clock_reading now;
    double ns_per_tick;
    void (*consume)(const struct sp_signal *signals, size_t count);
    size_t count;
};

static uint64_t time_of(const struct drain *drain, const struct sp_journal_entry *entry)
{
    if (entry->label.in_ns)
        return entry->stamp;
    double age = (double)(int64_t)(drain->now.ticks - entry->stamp) * drain->ns_per_tick;
    return drain->now.ns - (uint64_t)(int64_t)age;
}

/*
 * The time of the ring's next entry, or SP_NEVER. An entry that arrived during the drain waits for
 * the next one if it is newer than the drain's start, since its cause on another thread may too.
 */
static uint64_t next_time(const struct drain *drain, const struct sp_ring *ring, uint64_t position)
{
    if (position >= ring->end)
        return SP_NEVER;
    uint64_t ns = time_of(drain, &ring->entries[position % SP_RING_ENTRIES]);
    if (ns <= drain->now.ns)
        return ns;
    return position < ring->sure_end ? drain->now.ns : SP_NEVER;
}

static struct sp_signal signals[BATCH_SIGNALS];

static void note_added(struct drain *drain, size_t count)
{
    drain->count += count;
    if (drain->count == BATCH_SIGNALS) {
        drain->consume(signals, BATCH_SIGNALS);
        drain->count = 0;
    }
}

/*
 * The same as take_run() for a run of launches from the idle path, which is most of the work of
 * `auto`. Their times are stepped from the first, in fixed point. Returns how many it took.
 */
static __attribute__((noinline)) size_t take_launches(const struct drain *drain,
                                                      const struct sp_ring *ring, uint64_t position,
                                                      uint64_t until)
{
    const struct sp_journal_entry *entry = &ring->entries[position % SP_RING_ENTRIES];
    size_t most = SP_MIN(ring->end - position, SP_RING_ENTRIES - position % SP_RING_ENTRIES);
    struct sp_signal *first = &signals[drain->count];
    struct sp_signal *end = first + SP_MIN(most, BATCH_SIGNALS - drain->count);
    uint64_t first_ns = time_of(drain, entry);
    until = SP_MIN(SP_MIN(until, drain->now.ns), first_ns + LONGEST_RUN);
    if (first_ns < latest.ns || first_ns > until || drain->ns_per_tick > SLOWEST_TICK_NS)
        return 0;

    uint64_t rate = (uint64_t)(drain->ns_per_tick * (1U << RATE_SHIFT));
    uint64_t stamp = entry->stamp;
    uint64_t scaled_ns = 0;
    uint64_t room = ((until - first_ns) << RATE_SHIFT) / SP_MAX(rate, 1); /* in ticks */
    uint64_t thread = (uint64_t)ring->index << 8 * offsetof(struct sp_label, in_ns);
    uint64_t launch = latest.launch;
    uint64_t sync_ns = latest.sync_ns;
    struct sp_signal *signal = first;
#pragma GCC unroll 4
    for (; signal != end; signal++, entry++) {
        /* A counter that has gone back gives more than any room. */
        uint64_t ticks = entry->stamp - stamp;
        if (entry->label.in_ns || __builtin_sub_overflow(room, ticks, &room))
            break;
        stamp += ticks;
        scaled_ns += ticks * rate;
        uint64_t word;
        memcpy(&word, &entry->label, sizeof word);
        word |= thread;
        signal->at = (struct sp_moment){launch++, first_ns + (scaled_ns >> RATE_SHIFT), sync_ns};
        memcpy((char *)signal + offsetof(struct sp_signal, id), &word, sizeof word);
    }
    if (signal > first)
        latest = (struct sp_moment){launch, signal[-1].at.ns, sync_ns};
    return (size_t)(signal - first);
}

/* Takes the ring's entries up to the time `until`. */
static void take_run(struct drain *drain, struct sp_ring *ring, uint64_t until)
{
    uint64_t position = atomic_load_explicit(&ring->tail, memory_order_relaxed);
    for (uint64_t ns; (ns = next_time(drain, ring, position)) <= until; position++) {
        const struct sp_journal_entry *entry = &ring->entries[position % SP_RING_ENTRIES];
        struct sp_label label = entry->label;
        size_t run = label.in_ns ? 0 : take_launches(drain, ring, position, until);
        if (run > 0) {
            position += run - 1;
            note_added(drain, run);
            continue;
        }
        if (label.in_ns)
            latest.sync_ns += entry->sync_ns;
        if (holds_every_launch) {
            latest.ns = SP_MAX(latest.ns, ns);
        } else {
            latest.ns = ns;
            latest.launch = entry->launches;
        }
        signals[drain->count] =
            (struct sp_signal){latest, label.id, ring->index, label.kind, label.traits};
        latest.launch += sp_signal_is_launch(&signals[drain->count]);
        note_added(drain, 1);
    }
    atomic_store_explicit(&ring->tail, position, memory_order_release);
}

static void merge_rings(struct drain *drain)
{
    for (;;) {
        struct sp_ring *earliest = NULL;
        uint64_t first = SP_NEVER;
        uint64_t second = SP_NEVER - 1;
        for (struct sp_ring *ring = rings; ring; ring = ring->next) {
            uint64_t ns = next_time(drain, ring, ring->tail);
            uint64_t later = SP_MAX(ns, first);
            second = SP_MIN(second, later);
            if (ns < first) {
                first = ns;
                earliest = ring;
            }
        }
        if (!earliest)
            return;
        take_run(drain, earliest, second);
    }
}

static double measure_rate(struct sp_clock_reading now)
{
    /* A long baseline is precise; a recent one forgets a suspend or a migration. */
    if (now.ns - next_rate_origin.ns > RATE_LIFETIME) {
        rate_origin = next_rate_origin;
        next_rate_origin = now;
    }
    if (now.ticks <= rate_origin.ticks)
        return 0;
    return (double)(now.ns - rate_origin.ns) / (double)(now.ticks - rate_origin.ticks);
}

struct sp_drained sp_journal_drain(void (*consume)(const struct sp_signal *signals, size_t count))
{
    for (struct sp_ring *ring = rings; ring; ring = ring->next)
        ring->sure_end = ring->head;
    struct drain drain = {.now = sp_clock_read_both(), .consume = consume};
    drain.ns_per_tick = measure_rate(drain.now);

    /* busy_since before head: a call that is over by the first read is in the ring by the second.
     */
    uint64_t known = drain.now.ns;
    for (struct sp_ring *ring = rings; ring; ring = ring->next) {
        uint64_t since = ring->busy_since;
        if (since != 0)
            known = SP_MIN(known, since);
        ring->end = ring->head;
    }
    known_ns = SP_MAX(known_ns, known);

    merge_rings(&drain);
    if (drain.count > 0)
        consume(signals, drain.count);
    uint64_t launches = holds_every_launch ? latest.launch : counted_launches();
    return (struct sp_drained){{launches, drain.now.ns, latest.sync_ns}, known_ns};
}

void sp_journal_set_budget(uint64_t launches, uint64_t notes)
{
    /* Any thread can add the entry that matters, so each gets a share. */
    uint64_t threads = SP_MAX(ring_count, 1);
    launches = SP_MIN(launches / threads, SP_LARGEST_BUDGET);
    notes = SP_MIN(notes / threads, SP_LARGEST_BUDGET);
    for (struct sp_ring *ring = rings; ring; ring = ring->next) {
        ring->limit = ring->tail + SP_MAX(launches, 1) - 1;
        ring->notes_left = (int64_t)notes;
    }
}
