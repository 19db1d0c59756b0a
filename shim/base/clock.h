/* Every time inside stepprof is monotonic nanoseconds; only files hold Unix time. */
#ifndef SP_BASE_CLOCK_H
#define SP_BASE_CLOCK_H

#include "base/compiler.h"

#include <stdint.h>

#define SP_US UINT64_C(1000)
#define SP_MS UINT64_C(1000000)
#define SP_SECOND UINT64_C(1000000000)
#define SP_NEVER UINT64_MAX

uint64_t sp_now(void);

/* Unix time minus monotonic time, measured now. It moves only when the wall clock is stepped. */
uint64_t sp_clock_wall_offset(void);

/* Uses one offset for the life of the process, so that its files agree with each other. */
uint64_t sp_clock_to_unix(uint64_t ns);

/* The CPU's counter, in unknown units: one instruction, and never a system call. */
SP_INLINE uint64_t sp_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
#error "stepprof supports x86-64 and aarch64"
#endif
}

struct sp_clock_reading {
    uint64_t ticks, ns;
};

/* Both clocks at one moment, as nearly as can be. */
struct sp_clock_reading sp_clock_read_both(void);

/* Keeps a later clock reading after a sequentially consistent store, as x86 does by itself. */
SP_INLINE void sp_clock_fence(void)
{
#if defined(__aarch64__)
    __asm__ volatile("dsb ish" ::: "memory");
#endif
}

#endif
