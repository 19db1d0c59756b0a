#include "window/slow/playback.h"

#include "base/mishap.h"
#include "window/slow/tape.h"

/* NTP changes the clock's rate, and a call must fall on the right side of its step's start. */
#define READINGS 128
#define READING_INTERVAL (500 * SP_MS)

/* The last is the latest, and is replaced until it is an interval from the one before. */
static struct sp_clock_reading readings[READINGS];
static uint64_t reading_count, began_ns;

static struct sp_clock_reading *reading_at(uint64_t number)
{
    return &readings[number % READINGS];
}

uint64_t sp_playback_set_clock(void)
{
    struct sp_clock_reading now = sp_clock_read_both();
    if (reading_count == 0)
        began_ns = now.ns;
    if (reading_count < 2 ||
        reading_at(reading_count - 1)->ns - reading_at(reading_count - 2)->ns >= READING_INTERVAL)
        reading_count++;
    *reading_at(reading_count - 1) = now;
    const struct sp_clock_reading *before = reading_at(reading_count - SP_MIN(reading_count, 2));
    if (now.ns >= before->ns + SP_MS && now.ticks > before->ticks)
        sp_tapes_set_rate((now.ticks - before->ticks) / ((now.ns - before->ns) / SP_MS));
    return now.ns;
}

uint64_t sp_playback_time(uint64_t ticks)
{
    uint64_t oldest = reading_count - SP_MIN(reading_count, READINGS);
    uint64_t later = reading_count - 1;
    while (later > oldest + 1 && reading_at(later - 1)->ticks > ticks)
        later--;
    const struct sp_clock_reading *to = reading_at(later);
    const struct sp_clock_reading *from = reading_at(later - (later > oldest));
    if (to->ticks <= from->ticks)
        return to->ns;
    double ns_per_tick = (double)(to->ns - from->ns) / (double)(to->ticks - from->ticks);
    int64_t age = (int64_t)((double)(int64_t)(to->ticks - ticks) * ns_per_tick);
    return age > (int64_t)to->ns ? 0 : to->ns - (uint64_t)age;
}

static struct sp_host_call read_call(const struct sp_taped *taped, unsigned lane)
{
    uint32_t tag = taped->tag;
    uint64_t end = taped->end;
    struct sp_host_call call = {
        .start = sp_playback_time(taped->start),
        .end = end ? sp_playback_time(end) : sp_now(),
        .name = taped->name,
        .kernel = taped->kernel,
        .stack = taped->stack,
        .thread = tag >> SP_TAPE_THREAD_SHIFT,
        .lane = (uint8_t)lane,
        .op = tag & SP_TAPE_OP_MASK,
        .waits = tag & SP_TAPE_WAITS,
        .unfinished = end == 0,
    };
    call.end = SP_MAX(call.end, call.start);
    return call;
}

static bool read_position(const struct sp_tape *tape, unsigned lane, uint64_t position,
                          struct sp_host_call *call)
{
    *call = read_call(&tape->calls[position % SP_TAPE_CALLS], lane);
    return tape->head < position + SP_TAPE_CALLS;
}

bool sp_playback_latest(unsigned lane, struct sp_host_call *call, uint64_t *position)
{
    const struct sp_tape *tape = sp_tape_of_lane(lane);
    *position = tape->head - 1;
    return *position != UINT64_MAX && read_position(tape, lane, *position, call);
}

/* One lane is read backwards, so that the owner overtakes only what is oldest. */
struct rewind {
    struct sp_passage *passage;
    uint64_t position;         /* of the last call that was read */
    struct sp_host_call later; /* that call */
    bool is_done;
};

static void keep(struct sp_passage *passage, struct sp_host_call call)
{
    if (!SP_VEC_PUSH(&passage->calls, call))
        sp_mishap_note_no_memory();
}

/* Those from `first` on, up to the last that was read. They began after `since`. */
static void note_lost(struct rewind *rewind, uint64_t first, uint64_t since)
{
    struct sp_passage *passage = rewind->passage;
    struct sp_host_call hole = {.start = SP_MAX(since, passage->start),
                                .end = SP_MIN(rewind->later.start, passage->end),
                                .lane = rewind->later.lane};
    if (first == rewind->position || hole.start >= hole.end)
        return;
    /* The share of them that falls in the passage, if they came evenly. */
    double share = (double)(hole.end - hole.start) / (double)(rewind->later.start - since);
    passage->lost += 1 + (uint64_t)((double)(rewind->position - first - 1) * share);
    keep(passage, hole);
}

static void take(struct rewind *rewind, uint64_t position, struct sp_host_call call)
{
    struct sp_passage *passage = rewind->passage;
    /* It was left by a jump, or a signal handler made the next one. */
    if (call.unfinished && rewind->later.name) {
        call.end = SP_MAX(call.start, rewind->later.start);
        call.unfinished = false;
    }
    bool is_adjacent = position + 1 == rewind->position;
    note_lost(rewind, position + 1, call.end);
    rewind->position = position;
    rewind->later = call;

    uint64_t middle = call.start + (call.end - call.start) / 2;
    rewind->is_done = middle < passage->start;
    if (rewind->is_done) {
        if (is_adjacent && call.end > passage->previous.end)
            passage->previous = call;
    } else if (middle < passage->end) {
        keep(passage, call);
    } else if (!passage->next.name || call.start < passage->next.start) {
        passage->next = call;
    }
}

static void play_lane(struct sp_passage *passage, const struct sp_tape *tape, unsigned lane)
{
    struct rewind rewind = {
        .passage = passage,
        .position = tape->head,
        .later = {.start = sp_now(), .lane = (uint8_t)lane},
    };
    struct sp_host_call call;
    while (!rewind.is_done && rewind.position > 0 &&
           read_position(tape, lane, rewind.position - 1, &call))
        take(&rewind, rewind.position - 1, call);

    for (uint64_t number = tape->landmark_head; !rewind.is_done && number-- > 0;) {
        const struct sp_landmark *landmark = &tape->landmarks[number % SP_TAPE_LANDMARKS];
        uint64_t position = landmark->position;
        call = read_call(&landmark->call, lane);
        if (tape->landmark_head >= number + SP_TAPE_LANDMARKS)
            break;
        if (position < rewind.position)
            take(&rewind, position, call);
    }
    if (!rewind.is_done)
        note_lost(&rewind, 0, SP_MIN(began_ns, passage->start));
}

struct sp_passage sp_playback(uint64_t start, uint64_t end)
{
    struct sp_passage passage = {.start = start, .end = end};
    const struct sp_tape *tape;
    for (unsigned lane = 0; (tape = sp_tape_of_lane(lane)); lane++)
        play_lane(&passage, tape, lane);
    sp_passage_sort(&passage);
    return passage;
}
