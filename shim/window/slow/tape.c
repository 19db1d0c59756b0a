#include "window/slow/tape.h"

#include "base/mishap.h"
#include "base/thread.h"
#include "collect/python_frames.h"

#include <pthread.h>

/* A walk takes a microsecond or two, so one for each wait of a millisecond costs next to nothing.
 */
#define WALK_MS 1
#define LANDMARK_MS 10
/* Until the rate has been measured: that of a counter of 1 GHz. */
#define GUESSED_TICKS_PER_MS 1000000

SP_TLS struct sp_tape *sp_own_tape;

static struct sp_tape *_Atomic tapes[SP_MOST_LANES];
static _Atomic uint64_t ticks_per_ms = GUESSED_TICKS_PER_MS;
static pthread_key_t release_key;

static void release(void *value)
{
    struct sp_tape *tape = value;
    sp_own_tape = NULL;
    /* A thread that was cancelled in a call does not hang there. */
    struct sp_taped *last = &tape->calls[(tape->head - 1) % SP_TAPE_CALLS];
    if (tape->head > 0 && last->end == 0)
        sp_tape_end(tape, last);
    tape->python = NULL;
    tape->taken = false;
}

bool sp_tapes_start(void)
{
    return pthread_key_create(&release_key, release) == 0;
}

static struct sp_tape *claim(void)
{
    struct sp_tape *fresh = NULL;
    for (unsigned lane = 0; lane < SP_MOST_LANES; lane++) {
        struct sp_tape *tape = tapes[lane];
        if (tape && !tape->taken && !atomic_exchange(&tape->taken, true)) {
            free(fresh);
            return tape;
        }
        if (tape)
            continue;
        fresh = fresh ? fresh : sp_allocated(calloc(1, sizeof *fresh));
        if (!fresh)
            return NULL;
        fresh->taken = true;
        fresh->walks_wanted = SP_TAPE_CALLS; /* so that an early stall has its lines too */
        if (atomic_compare_exchange_strong(&tapes[lane], &tape, fresh))
            return fresh;
    }
    free(fresh);
    return NULL;
}

struct sp_tape *sp_tape_take(void)
{
    if (sp_own_tape)
        return sp_own_tape;
    struct sp_tape *tape = claim();
    clockid_t cpu_clock = 0;
    if (!tape)
        return NULL;
    pthread_getcpuclockid(pthread_self(), &cpu_clock);
    tape->cpu_clock = cpu_clock;
    tape->thread_tag = sp_thread_id() << SP_TAPE_THREAD_SHIFT;
    tape->python = sp_python_is_readable() ? sp_python_thread() : NULL;
    pthread_setspecific(release_key, tape);
    return sp_own_tape = tape;
}

struct sp_tape *sp_tape_of_lane(unsigned lane)
{
    return lane < SP_MOST_LANES ? tapes[lane] : NULL;
}

static void add_landmark(struct sp_tape *tape, uint64_t position)
{
    uint64_t head = tape->landmark_head;
    if (head > 0 && tape->landmarks[(head - 1) % SP_TAPE_LANDMARKS].position >= position)
        return;
    const struct sp_taped *call = &tape->calls[position % SP_TAPE_CALLS];
    struct sp_landmark *landmark = &tape->landmarks[head % SP_TAPE_LANDMARKS];
    SP_TAPE_STORE(landmark->position, position);
    SP_TAPE_STORE(landmark->call.start, call->start);
    SP_TAPE_STORE(landmark->call.end, call->end);
    SP_TAPE_STORE(landmark->call.name, call->name);
    SP_TAPE_STORE(landmark->call.kernel, call->kernel);
    SP_TAPE_STORE(landmark->call.tag, call->tag);
    SP_TAPE_STORE(landmark->call.stack, call->stack);
    SP_TAPE_STORE(tape->landmark_head, head + 1);
}

void sp_tape_annotate(struct sp_tape *tape, struct sp_taped *call, uint64_t since, uint32_t stack)
{
    SP_TAPE_STORE(call->stack, stack);
    if (stack)
        SP_TAPE_STORE(tape->python, sp_python_thread());
    uint64_t position = tape->head - 1;
    if (since >= LANDMARK_MS * ticks_per_ms) {
        add_landmark(tape, position - (position > 0));
        add_landmark(tape, position);
    }
    if (--tape->walks_wanted > 0)
        return;
    tape->walk_after = WALK_MS * ticks_per_ms;
    /* More may have been wanted meanwhile. */
    if (tape->walks_wanted > 0)
        tape->walk_after = 0;
}

void sp_tapes_set_rate(uint64_t rate)
{
    ticks_per_ms = rate;
}

void sp_tape_want_walks(struct sp_tape *tape, int64_t count)
{
    tape->walks_wanted = count;
    tape->walk_after = 0;
}
