/* Time, memory and the event log. */
#ifndef SIM_SUPPORT_H
#define SIM_SUPPORT_H

#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define SIM_NS_PER_US UINT64_C(1000)
#define SIM_NS_PER_MS UINT64_C(1000000)
#define SIM_NS_PER_S UINT64_C(1000000000)

static inline uint64_t sim_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

uint64_t sim_read_clock(clockid_t clock);
uint64_t sim_now(void); /* CLOCK_MONOTONIC */
struct timespec sim_timespec(uint64_t ns);
void sim_sleep_until(uint64_t time);

/* These abort when memory runs out. sim_alloc zeroes. */
void *sim_alloc(size_t size);
char *sim_copy_text(const char *text);
/* Makes room for element `count` of an array that only ever grew through this function. */
void *sim_grow(void *array, size_t count, size_t element_size);

/* Appends one line to SIM_LOG, if that is set. */
void sim_log(const char *event, const char *subject, const char *detail);

#endif
