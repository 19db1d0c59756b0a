#include "collect/cupti_clock.h"

#include "base/clock.h"
#include "base/thread.h"
#include "collect/cupti_api.h"

#include <pthread.h>

/* Offsets that differ by less than this are one offset, measured twice. */
#define SAME_OFFSET (20 * SP_US)
#define FIRST_BASELINE (5 * SP_MS)

struct reading {
    uint64_t stamp, ns, width;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sp_cupti_clock current;
static uint64_t checked_ns;
static struct reading origin;
static _Atomic uint64_t step_ns;

static uint64_t distance(uint64_t a, uint64_t b)
{
    return SP_MIN(a - b, b - a);
}

static const char *take_reading(struct reading *best)
{
    *best = (struct reading){.width = SP_NEVER};
    for (int i = 0; i < 5; i++) {
        uint64_t stamp = 0;
        uint64_t before = sp_now();
        CUptiResult result = sp_cupti.GetTimestamp(&stamp);
        uint64_t width = sp_now() - before;
        if (result != CUPTI_SUCCESS)
            return sp_cupti_failure("cuptiGetTimestamp", result);
        if (width < best->width)
            *best = (struct reading){stamp, before + width / 2, width};
    }
    return NULL;
}

static void publish(struct sp_cupti_clock clock)
{
    pthread_mutex_lock(&lock);
    current = clock;
    step_ns = 0;
    checked_ns = sp_now();
    pthread_mutex_unlock(&lock);
}

static const char *measure_rate(void)
{
    struct reading latest;
    const char *failure = take_reading(&latest);
    if (failure)
        return failure;
    if (latest.stamp <= origin.stamp)
        return "CUPTI's clock does not advance";
    double rate = (double)(latest.ns - origin.ns) / (double)(latest.stamp - origin.stamp);
    publish((struct sp_cupti_clock){.stamp = origin.stamp, .ns = origin.ns, .ns_per_tick = rate});
    return NULL;
}

const char *sp_cupti_clock_calibrate(void)
{
    const char *failure = take_reading(&origin);
    if (failure)
        return failure;
    uint64_t offset = sp_clock_wall_offset();
    if (distance(origin.stamp - origin.ns, offset) < SAME_OFFSET + origin.width) {
        publish((struct sp_cupti_clock){.is_wall = true, .offset = offset, .began_ns = origin.ns});
        return NULL;
    }
    sp_sleep(FIRST_BASELINE);
    return measure_rate();
}

void sp_cupti_clock_refine(void)
{
    if (!sp_cupti_clock_now().is_wall)
        measure_rate();
}

struct sp_cupti_clock sp_cupti_clock_now(void)
{
    pthread_mutex_lock(&lock);
    uint64_t offset = current.is_wall ? sp_clock_wall_offset() : current.offset;
    if (distance(offset, current.offset) >= SAME_OFFSET) {
        step_ns = distance(offset, current.offset);
        current.earlier_offset = current.offset;
        current.offset = offset;
        current.stepped_after_ns = checked_ns;
    }
    checked_ns = sp_now();
    struct sp_cupti_clock clock = current;
    if (clock.is_wall)
        clock.ns = checked_ns;
    pthread_mutex_unlock(&lock);
    return clock;
}

uint64_t sp_cupti_clock_step(void)
{
    return step_ns;
}

static bool lies_between(uint64_t ns, uint64_t first, const struct sp_cupti_clock *clock)
{
    return ns >= first && ns <= clock->ns + SP_MS;
}

static uint64_t convert(const struct sp_cupti_clock *clock, bool on_gpu, uint64_t stamp)
{
    if (!clock->is_wall) {
        double since = (double)(int64_t)(stamp - clock->stamp) * clock->ns_per_tick;
        return clock->ns + (uint64_t)(int64_t)since;
    }
    /* CUPTI converts a GPU's times late, so the new offset suits work before the step too. */
    uint64_t new_since = on_gpu ? clock->began_ns : clock->stepped_after_ns;
    uint64_t by_new = stamp - clock->offset;
    uint64_t by_old = stamp - clock->earlier_offset;
    bool is_old = clock->stepped_after_ns != 0 && !lies_between(by_new, new_since, clock) &&
                  lies_between(by_old, clock->began_ns, clock);
    return is_old ? by_old : by_new;
}

void sp_cupti_clock_convert(const struct sp_cupti_clock *clock, bool on_gpu, uint64_t *start,
                            uint64_t *end)
{
    uint64_t length = *end - *start;
    bool is_on_one_side =
        clock->stepped_after_ns != 0 && length < distance(clock->offset, clock->earlier_offset) / 2;
    *start = convert(clock, on_gpu, *start);
    *end = is_on_one_side ? *start + length : convert(clock, on_gpu, *end);
}
