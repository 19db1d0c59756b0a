/*
 * Carries signals from the hooks to the step counter. Each thread appends to a ring of its own, so
 * a launch shares no cache line and takes no lock; a drain merges the rings by time.
 */
#ifndef SP_WINDOW_JOURNAL_H
#define SP_WINDOW_JOURNAL_H

#include "base/clock.h"
#include "steps/signal.h"

#include <stdatomic.h>
#include <stddef.h>
#include <string.h>

#define SP_RING_ENTRIES 4096
/* A drain falls due at half full, so that a thread that finds another draining need not wait. */
#define SP_LARGEST_BUDGET (SP_RING_ENTRIES / 2)

/* The part of a signal that says what happened: its last eight bytes, but for the thread. */
struct sp_label {
    uint32_t id;
    uint16_t in_ns; /* otherwise the stamp is in ticks, and it is a kernel's launch */
    uint8_t kind, traits;
};

struct sp_journal_entry {
    uint64_t stamp;
    struct sp_label label;
    uint64_t launches; /* the process's total, unless the journal holds every launch */
    uint64_t sync_ns;  /* a sync's own length */
};

/* Never freed. When its thread exits, the next new thread takes it over. */
struct sp_ring {
    /* Written by the owner alone. */
    _Atomic uint64_t launches; /* those that are not journalled */
    _Atomic uint64_t head;
    _Atomic uint64_t busy_since; /* the start of the call that the owner is in, or 0 */

    /* Written by the drain. */
    _Atomic uint64_t tail;
    _Atomic uint64_t limit;     /* the idle path stops here */
    _Atomic int64_t notes_left; /* entries from the slow path until a drain is due */
    uint64_t sure_end, end;

    struct sp_ring *next;
    atomic_bool taken;
    uint16_t index;
    struct sp_journal_entry entries[SP_RING_ENTRIES];
};

extern SP_HIDDEN SP_TLS struct sp_ring *sp_own_ring;

SP_INLINE void sp_ring_count_launch(struct sp_ring *ring)
{
    uint64_t launches = atomic_load_explicit(&ring->launches, memory_order_relaxed);
    atomic_store_explicit(&ring->launches, launches + 1, memory_order_relaxed);
}

/* False, with nothing appended, if this launch should go the slow way, which drains. */
SP_INLINE bool sp_ring_try_append(struct sp_ring *ring, const struct sp_label *label)
{
    uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
    if (head >= atomic_load_explicit(&ring->limit, memory_order_acquire))
        return false;
    struct sp_journal_entry *entry = &ring->entries[head % SP_RING_ENTRIES];
    /* In this order, the label's register is free before the counter needs two. */
    memcpy(&entry->label, label, sizeof *label);
    atomic_signal_fence(memory_order_seq_cst);
    entry->stamp = sp_ticks();
    atomic_store_explicit(&ring->head, head + 1, memory_order_release);
    return true;
}

/* With `every_launch`, the drain counts launches; otherwise the rings do. */
bool sp_journal_start(bool every_launch);

/* The calling thread's ring, or NULL if memory has run out. */
struct sp_ring *sp_journal_ring(void);

/* Around a call that may become an event or start a step. Returns the time of its start. */
uint64_t sp_ring_enter(struct sp_ring *ring);
void sp_ring_leave(struct sp_ring *ring);

/* Whether the next entry uses up the budget, and so calls for a drain. */
bool sp_ring_is_due(const struct sp_ring *ring);
/* Whether the next entry fills the ring, so that the drain cannot be put off. */
bool sp_ring_is_last_chance(const struct sp_ring *ring);
void sp_ring_append(struct sp_ring *ring, struct sp_label label, uint64_t ns, uint64_t sync_ns);

/* The functions below are for one thread at a time. */

struct sp_drained {
    struct sp_moment now;
    uint64_t known_ns; /* every call that was entered before this time has been left */
};

struct sp_drained sp_journal_drain(void (*consume)(const struct sp_signal *signals, size_t count));

/* How many idle-path and slow-path entries a thread may add before the next drain. */
void sp_journal_set_budget(uint64_t launches, uint64_t notes);

#endif
