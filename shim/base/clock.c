#include "base/clock.h"

#include <stdatomic.h>
#include <time.h>

/* Readings further apart were interrupted. Not in ticks: Arm's run at 25 MHz to 1 GHz. */
#define TIGHT_NS 1000

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SP_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t sp_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

struct sp_clock_reading sp_clock_read_both(void)
{
    struct sp_clock_reading reading = {0};
    uint64_t tightest = SP_NEVER;
    for (int i = 0; i < 3 && tightest > TIGHT_NS; i++) {
        uint64_t before = sp_now();
        uint64_t ticks = sp_ticks();
        uint64_t width = sp_now() - before;
        if (width < tightest) {
            tightest = width;
            reading = (struct sp_clock_reading){ticks, before + width / 2};
        }
    }
    return reading;
}

uint64_t sp_clock_wall_offset(void)
{
    /* The tightest of a few tries, since the thread can be preempted between reads. */
    uint64_t tightest = SP_NEVER;
    uint64_t offset = 0;
    for (int i = 0; i < 5; i++) {
        uint64_t before = sp_now();
        uint64_t wall = read_clock(CLOCK_REALTIME);
        uint64_t width = sp_now() - before;
        if (width < tightest) {
            tightest = width;
            offset = wall - (before + width / 2);
        }
    }
    return offset;
}

uint64_t sp_clock_to_unix(uint64_t ns)
{
    static _Atomic uint64_t offset;
    if (offset == 0) {
        uint64_t unset = 0;
        atomic_compare_exchange_strong(&offset, &unset, sp_clock_wall_offset());
    }
    return ns + offset;
}
