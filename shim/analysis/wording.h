/* Figures and names as the analysis words them. */
#ifndef SP_ANALYSIS_WORDING_H
#define SP_ANALYSIS_WORDING_H

#include "base/order.h"
#include "base/text.h"

/* Fewer say nothing about what is usual. */
#define SP_FEWEST_OTHER_STEPS 3

/* For exposed collectives that are not a wait for a late rank. */
#define SP_COLLECTIVES_REMEDY \
    "overlap them (async_op, DDP's buckets, FSDP's prefetch) or send less."

/* Rounded; 0 if `whole` is. */
unsigned sp_percent(uint64_t part, uint64_t whole);

/* The function's name, then as much of its template arguments as fits: they tell it apart. */
void sp_text_short_kernel_name(struct sp_text *text, const char *demangled, size_t columns);
/* 19.3 MB */
void sp_text_size(struct sp_text *text, uint64_t bytes);
/* 10.1 GB/s */
void sp_text_bandwidth(struct sp_text *text, uint64_t bytes, uint64_t ns);
/* 12 per step, or 0.2 per step */
void sp_text_per_step(struct sp_text *text, uint64_t count, uint64_t steps);

/*
 * Whether a window's step time is like that of the run's other steps, of which it sorts the times.
 * It says so if they are too few to tell.
 */
void sp_text_typical(struct sp_text *text, uint64_t window_ns, uint64_t *other_steps_ns,
                     size_t count);
void sp_text_typical_of_sorted(struct sp_text *text, uint64_t window_ns,
                               const uint64_t *other_steps_ns, size_t count);
/*
 * If a window's step times show neither what is typical nor what profiling cost, says why and
 * returns true. The figures are per step, and launches are 0 if unknown.
 */
bool sp_text_why_times_mislead(struct sp_text *text, uint64_t launches, uint64_t usual_launches,
                               size_t other_steps, uint64_t host_ns, uint64_t gpu_busy_ns);
/* What profiling cost, from the usual step before, during and after it. 0 is unknown. */
void sp_text_cost(struct sp_text *text, uint64_t before_ns, uint64_t during_ns, uint64_t after_ns);

#endif
