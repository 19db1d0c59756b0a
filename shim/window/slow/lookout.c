#include "window/slow/lookout.h"

#include "base/mishap.h"
#include "base/python_path.h"
#include "collect/python_peek.h"
#include "window/slow/tape.h"
#include "window/state.h"

#define SAMPLES 1024
/* Between two looks. Beyond this we were held up too, as by SIGSTOP. */
#define LONGEST_WATCH (200 * SP_MS)
/* In a pause, the next sample waits for this part of its length, so an idle thread costs little. */
#define PAUSE_DIVISOR 4
/* So many of the threads that moved last are suspected when they all pause. */
#define SUSPECTS 4

struct sample {
    uint64_t ns, cpu_ns;
    clockid_t clock; /* it differs once another thread has the lane; 0 if it was not read */
    struct sp_source_line line;
};

struct watch {
    uint64_t head, last_end; /* of the tape, at the last look */
    uint64_t still_ns;
    uint64_t unsampled_ns; /* since its last sample */
    uint64_t count;
    struct sample samples[SAMPLES];
};

static struct watch *watches[SP_MOST_LANES];
static uint64_t looked_at;

static void sight(unsigned lane, struct sp_sighting *sighting)
{
    const void *thread = sp_tape_of_lane(lane)->python;
    struct sp_python_sight frames[SP_SIGHTED_FRAMES];
    bool can_see = thread && sp_collects(&sp_config, SP_COLLECT_PYTHON);
    sighting->count = can_see ? sp_python_peek(thread, frames, SP_COUNT(frames)) : 0;
    sighting->lane = lane;
    sighting->shown = (struct sp_source_line){0};
    enum sp_python_owner highest = SP_OWNER_NOBODY;
    for (size_t i = 0; i < sighting->count; i++) {
        sighting->frames[i] =
            (struct sp_source_line){frames[i].function, frames[i].file, frames[i].line};
        enum sp_python_owner owner = sp_python_owner(frames[i].file);
        if (owner > highest)
            sighting->shown = sighting->frames[i];
        highest = SP_MAX(highest, owner);
    }
}

void sp_lookout_sight(unsigned lane, struct sp_sighting *sighting)
{
    sight(lane, sighting);
    if (sighting->count > 0 || !sp_tape_of_lane(lane)->python)
        return;
    for (unsigned other = 0; sp_tape_of_lane(other); other++) {
        sight(other, sighting);
        if (sighting->count > 0 && strstr(sighting->frames[0].file, "torch/autograd/"))
            return;
    }
    *sighting = (struct sp_sighting){.lane = lane};
}

void sp_lookout_sight_any(unsigned lane, struct sp_sighting *sighting)
{
    sp_lookout_sight(lane, sighting);
    if (sighting->count > 0)
        return;
    uint64_t least_still_ns = SP_NEVER;
    for (unsigned other = 0; sp_tape_of_lane(other); other++) {
        struct sp_sighting seen;
        if (sp_lookout_stillness(other) >= least_still_ns)
            continue;
        sight(other, &seen);
        if (seen.count > 0) {
            *sighting = seen;
            least_still_ns = sp_lookout_stillness(other);
        }
    }
}

static struct sample read_cpu(const struct sp_tape *tape)
{
    struct sample sample = {.ns = sp_now(), .clock = tape->taken ? tape->cpu_clock : 0};
    struct timespec used;
    if (sample.clock == 0 || clock_gettime(sample.clock, &used) != 0)
        return (struct sample){.ns = sample.ns};
    sample.cpu_ns = (uint64_t)used.tv_sec * SP_SECOND + (uint64_t)used.tv_nsec;
    return sample;
}

static void follow(const struct sp_tape *tape, struct watch *watch, uint64_t watched_ns)
{
    uint64_t head = tape->head;
    uint64_t last_end = tape->last_end;
    bool has_moved = head != watch->head || last_end != watch->last_end;
    watch->head = head;
    watch->last_end = last_end;
    watch->still_ns = has_moved ? 0 : watch->still_ns + watched_ns;
    watch->unsampled_ns += watched_ns;
}

static bool is_suspect(unsigned lane)
{
    unsigned ahead = 0;
    uint64_t own_ns = sp_lookout_stillness(lane);
    for (unsigned other = 0; ahead < SUSPECTS && sp_tape_of_lane(other); other++) {
        uint64_t still_ns = sp_lookout_stillness(other);
        ahead += sp_tape_of_lane(other)->taken &&
                 (still_ns < own_ns || (still_ns == own_ns && other < lane));
    }
    return ahead < SUSPECTS;
}

/*
 * `all_still_ns` is the process's own pause. A thread that has waited for another, as for a
 * backward pass, may be the one that stalls next, however long ago its last call was.
 */
static void sample_if_due(unsigned lane, struct watch *watch, uint64_t all_still_ns)
{
    uint64_t pause_ns = all_still_ns > 0 && is_suspect(lane) ? all_still_ns : watch->still_ns;
    if (watch->unsampled_ns < (pause_ns - SP_MIN(pause_ns, watch->unsampled_ns)) / PAUSE_DIVISOR)
        return;
    watch->unsampled_ns = 0;

    const struct sp_tape *tape = sp_tape_of_lane(lane);
    uint64_t head = watch->head;
    struct sample sample = read_cpu(tape);
    /* A call that takes long has its stack taken by its own thread, when it returns. */
    bool is_in_gap = head > 0 && tape->calls[(head - 1) % SP_TAPE_CALLS].end != 0;
    if (watch->still_ns > 0 && is_in_gap) {
        struct sp_sighting sighting;
        sight(lane, &sighting);
        if (tape->head == head)
            sample.line = sighting.shown;
    }
    watch->samples[watch->count++ % SAMPLES] = sample;
}

void sp_lookout_look(uint64_t now)
{
    uint64_t watched_ns = SP_MIN(now - looked_at, LONGEST_WATCH);
    uint64_t all_still_ns = SP_NEVER;
    looked_at = now;
    for (unsigned lane = 0; sp_tape_of_lane(lane); lane++) {
        if (!watches[lane])
            watches[lane] = sp_allocated(calloc(1, sizeof *watches[lane]));
        if (watches[lane])
            follow(sp_tape_of_lane(lane), watches[lane], watched_ns);
        all_still_ns = SP_MIN(all_still_ns, sp_lookout_stillness(lane));
    }
    for (unsigned lane = 0; sp_tape_of_lane(lane); lane++) {
        if (watches[lane])
            sample_if_due(lane, watches[lane], all_still_ns);
    }
}

uint64_t sp_lookout_stillness(unsigned lane)
{
    return watches[lane] ? watches[lane]->still_ns : 0;
}

static uint64_t oldest_sample(const struct watch *watch)
{
    return watch->count - SP_MIN(watch->count, SAMPLES);
}

static uint64_t overlap(uint64_t from, uint64_t to, uint64_t start, uint64_t end)
{
    return SP_MAX(SP_MIN(to, end), SP_MAX(from, start)) - SP_MAX(from, start);
}

/* Samples do not fall on the stretch's ends, so they give only the least and the most it used. */
enum sp_cpu_use sp_lookout_cpu_use(unsigned lane, uint64_t start, uint64_t end)
{
    const struct watch *watch = watches[lane];
    if (!watch)
        return SP_CPU_UNKNOWN;
    uint64_t least = 0;
    uint64_t most = end - start;
    struct sample later = read_cpu(sp_tape_of_lane(lane));
    for (uint64_t number = watch->count; number-- > oldest_sample(watch);) {
        struct sample earlier = watch->samples[number % SAMPLES];
        if (earlier.clock != 0 && earlier.clock == later.clock) {
            uint64_t inside = overlap(earlier.ns, later.ns, start, end);
            uint64_t used = SP_MIN(later.cpu_ns - earlier.cpu_ns, later.ns - earlier.ns);
            least += used - SP_MIN(used, later.ns - earlier.ns - inside);
            most -= inside - SP_MIN(inside, used);
        }
        later = earlier;
    }
    /* On a crowded machine, a thread that never rests gets only a part of the time. */
    if (least > (end - start) / 10)
        return SP_CPU_BUSY;
    return most < (end - start) / 2 && least < (end - start) / 50 ? SP_CPU_IDLE : SP_CPU_UNKNOWN;
}

/* The time that a line's samples stand for: each, that since the sample before it. */
static uint64_t weight_of(const struct watch *watch, struct sp_source_line line, uint64_t start,
                          uint64_t end)
{
    uint64_t weight = 0;
    uint64_t since = start;
    for (uint64_t number = oldest_sample(watch); number < watch->count; number++) {
        const struct sample *sample = &watch->samples[number % SAMPLES];
        if (sample->ns <= end && sp_source_lines_equal(sample->line, line))
            weight += overlap(since, sample->ns, start, end);
        since = sample->ns;
    }
    return weight;
}

struct sp_source_line sp_lookout_line(unsigned lane, uint64_t start, uint64_t end)
{
    const struct watch *watch = watches[lane];
    struct sp_source_line line = {0};
    uint64_t heaviest = 0;
    for (uint64_t number = watch ? oldest_sample(watch) : 0; watch && number < watch->count;
         number++) {
        const struct sample *sample = &watch->samples[number % SAMPLES];
        if (!sample->line.file || sample->ns < start || sample->ns > end)
            continue;
        uint64_t weight = weight_of(watch, sample->line, start, end);
        if (weight > heaviest)
            line = sample->line;
        heaviest = SP_MAX(heaviest, weight);
    }
    return line;
}
