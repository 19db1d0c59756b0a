/* The writer thread: takes events from the inbox, links them, and routes them into traces. */
#ifndef SP_WINDOW_WRITER_H
#define SP_WINDOW_WRITER_H

#include <stdint.h>

/* Returns 0 or an errno value. Calling it again does nothing. */
int sp_writer_start(void);
void sp_writer_wake(void);
/* Wakes it, and waits until it has taken in all that the inbox holds now. */
void sp_writer_catch_up(uint64_t timeout);

/* All work that the host queued before this time is known to have finished on the GPU. */
uint64_t sp_writer_finished_until(void);
/* Grows while GPU records go into windows, and when a window is closed. */
uint64_t sp_writer_progress(void);

/* Waits until every closed collection is on disk, then lets the thread end. */
void sp_writer_finish(void);

#endif
