/*
 * Under SLOW, each thread keeps its latest CUDA calls on a tape: a ring that it overwrites, with no
 * lock. The ledger thread copies from it, and then checks that what it read was still there.
 */
#ifndef SP_WINDOW_SLOW_TAPE_H
#define SP_WINDOW_SLOW_TAPE_H

#include "analysis/passage.h"
#include "base/clock.h"

#include <stdatomic.h>
#include <time.h>

#define SP_TAPE_CALLS 16384
#define SP_TAPE_LANDMARKS 1024

/* A call's `tag`: its enum sp_op, whether it waits for the GPU, and its thread. */
#define SP_TAPE_OP_MASK 15U
#define SP_TAPE_WAITS 16U
#define SP_TAPE_THREAD_SHIFT 5

struct sp_taped {
    _Atomic uint64_t start, end; /* in ticks; `end` is 0 until it returns */
    const char *_Atomic name, *_Atomic kernel;
    _Atomic uint32_t tag, stack;
};

struct sp_landmark {
    _Atomic uint64_t position;
    struct sp_taped call;
};

/* Never freed. When its thread exits, the next new thread takes it over. */
struct sp_tape {
    /* Written by the owner alone. */
    _Atomic uint64_t head, last_end;
    _Atomic uint32_t thread_tag;
    _Atomic clockid_t cpu_clock;
    const void *_Atomic python; /* the thread's state in the interpreter, or NULL */
    _Atomic uint64_t collectives, collective_start;
    const char *_Atomic collective;
    _Atomic uint64_t landmark_head;

    /* A call that ends so many ticks after the last one has its stack taken. */
    _Atomic uint64_t walk_after;
    _Atomic int64_t walks_wanted; /* and so have the next so many; `walk_after` is 0 meanwhile */

    atomic_bool taken;
    /* The calls on either side of a long wait, which outlast a step too long for `calls`. */
    struct sp_landmark landmarks[SP_TAPE_LANDMARKS];
    struct sp_taped calls[SP_TAPE_CALLS];
};

extern SP_HIDDEN SP_TLS struct sp_tape *sp_own_tape;

/* Release: a reader that sees a slot's new contents also sees the head that has reached it. */
#define SP_TAPE_STORE(field, value) atomic_store_explicit(&(field), value, memory_order_release)
#define SP_TAPE_OWN(field) atomic_load_explicit(&(field), memory_order_relaxed)

SP_INLINE struct sp_taped *sp_tape_begin(struct sp_tape *tape, const char *name, const char *kernel,
                                         uint32_t tag)
{
    uint64_t head = SP_TAPE_OWN(tape->head);
    struct sp_taped *call = &tape->calls[head % SP_TAPE_CALLS];
    SP_TAPE_STORE(call->end, 0);
    SP_TAPE_STORE(call->name, name);
    SP_TAPE_STORE(call->kernel, kernel);
    SP_TAPE_STORE(call->tag, tag | SP_TAPE_OWN(tape->thread_tag));
    SP_TAPE_STORE(call->stack, 0);
    SP_TAPE_STORE(call->start, sp_ticks());
    SP_TAPE_STORE(tape->head, head + 1);
    return call;
}

SP_INLINE void sp_tape_note_collective(struct sp_tape *tape, const struct sp_taped *call)
{
    SP_TAPE_STORE(tape->collective, SP_TAPE_OWN(call->kernel));
    SP_TAPE_STORE(tape->collective_start, SP_TAPE_OWN(call->start));
    SP_TAPE_STORE(tape->collectives, SP_TAPE_OWN(tape->collectives) + 1);
}

/* Returns the ticks since the call before it ended, or 0 if there is nothing more to do. */
SP_INLINE uint64_t sp_tape_end(struct sp_tape *tape, struct sp_taped *call)
{
    uint64_t end = sp_ticks();
    uint64_t since = end - SP_TAPE_OWN(tape->last_end);
    SP_TAPE_STORE(call->end, end);
    SP_TAPE_STORE(tape->last_end, end);
    return SP_LIKELY(since < SP_TAPE_OWN(tape->walk_after)) ? 0 : since | 1;
}

/* The rest of sp_tape_end(), given its result and the call's stack. */
void sp_tape_annotate(struct sp_tape *tape, struct sp_taped *call, uint64_t since, uint32_t stack);

bool sp_tapes_start(void);
/* The calling thread's, or NULL if there is none to be had. */
struct sp_tape *sp_tape_take(void);
/* NULL beyond the last. */
struct sp_tape *sp_tape_of_lane(unsigned lane);

void sp_tapes_set_rate(uint64_t ticks_per_ms);
/* Has the stacks of the next `count` calls taken, in place of an earlier wish. */
void sp_tape_want_walks(struct sp_tape *tape, int64_t count);

#endif
