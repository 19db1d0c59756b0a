/* CUPTI's clock, and the line that maps the GPU's times onto it. */
#include "cupti/tracer.h"

#include <stdlib.h>

#define TSC_TICKS_PER_2_NS 5
#define CLOCK_STEP_NS (100 * SIM_NS_PER_US)

struct sample {
    uint64_t sim_time, time;
};

static _Atomic(CUpti_TimestampCallbackFunc) source;

/* Apart from tracer.lock, which a client's clock must not run under needlessly. */
static pthread_mutex_t origin_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sample origin;

static uint64_t read_realtime(void)
{
    return sim_read_clock(CLOCK_REALTIME);
}

static uint64_t read_tsc(void)
{
    return sim_now() * TSC_TICKS_PER_2_NS / 2;
}

uint64_t clock_now(void)
{
    return atomic_load(&source)();
}

bool clock_is_custom(void)
{
    return atomic_load(&source) != read_realtime;
}

/* The tightest of a few readings, in case the thread is preempted in one. */
static struct sample take_sample(void)
{
    struct sample best = {0};
    uint64_t best_width = UINT64_MAX;
    for (int attempt = 0; attempt < 5; attempt++) {
        uint64_t before = sim_now();
        uint64_t time = clock_now();
        uint64_t width = sim_now() - before;
        if (width < best_width) {
            best_width = width;
            best = (struct sample){before + width / 2, time};
        }
    }
    return best;
}

void clock_register(CUpti_TimestampCallbackFunc read)
{
    pthread_mutex_lock(&origin_lock);
    atomic_store(&source, read);
    origin = take_sample();
    pthread_mutex_unlock(&origin_lock);
}

void clock_reset(void)
{
    clock_register(sim_controls()->tsc_clock ? read_tsc : read_realtime);
}

struct clock_line clock_calibrate(void)
{
    if (atomic_load(&source) == read_tsc)
        return (struct clock_line){0, 0, TSC_TICKS_PER_2_NS / 2.0L};
    pthread_mutex_lock(&origin_lock);
    struct sample now = take_sample();
    int64_t elapsed = (int64_t)(now.sim_time - origin.sim_time);
    int64_t counted = (int64_t)(now.time - origin.time);
    long double rate = 1;
    /* Realtime keeps its offset unless it is stepped, so that adjacent kernels stay adjacent. */
    if (clock_is_custom())
        rate = (long double)counted / (long double)elapsed;
    else if (llabs(counted - elapsed) > (int64_t)CLOCK_STEP_NS)
        origin = now;
    struct clock_line line = {origin.sim_time, origin.time, rate};
    pthread_mutex_unlock(&origin_lock);
    return line;
}

uint64_t clock_convert(const struct clock_line *line, uint64_t sim_time)
{
    int64_t elapsed = (int64_t)(sim_time - line->sim_origin);
    return line->origin + (uint64_t)(int64_t)((long double)elapsed * line->rate);
}
