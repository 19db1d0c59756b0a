/*
 * Reads each used GPU's counters while a collection is on, or when asked. NVML may be slow or hang,
 * so it gets a thread of its own, which nobody joins, and each wait for that thread has a deadline.
 */
#ifndef SP_COLLECT_SAMPLER_H
#define SP_COLLECT_SAMPLER_H

#include "collect/nvml.h"

struct sp_reading {
    uint64_t ns;
    uint16_t device;
    struct sp_gpu_values values;
};

/* For the control thread. The first switch on loads NVML, and each takes at least one reading. */
void sp_sampler_switch(bool on);
/* Asks for a reading of each GPU, and does not wait. It too loads NVML. */
void sp_sampler_read_once(void);
/* For a hook, as sp_gpus_note(). */
void sp_sampler_note_work(const void *context);
/* Ends the thread, and gives a call into NVML a moment to return before the process unloads it. */
void sp_sampler_finish(void);
/* Around a fork: a child that inherits NVML's locks taken would hang in its own first call. */
void sp_sampler_begin_fork(void);
void sp_sampler_end_fork(void);

/* Readings are numbered in the order of their times, and only the latest are kept. */
uint64_t sp_sampler_first_since(uint64_t ns);
/* Takes the one at `*cursor`, or the oldest if that is gone, unless it is later than `until`. */
bool sp_sampler_next(uint64_t *cursor, uint64_t until, struct sp_reading *reading);
/* Until each GPU that has been noted has had its first reading of this collection, or never will.
 */
void sp_sampler_await(uint64_t deadline);

#endif
