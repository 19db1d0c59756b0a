/*
 * A program whose main thread calls pthread_exit() ends with its last thread. Our threads, and
 * those that CUPTI starts from them, must not be the ones that keep it alive.
 */
#ifndef SP_BASE_LAST_THREAD_H
#define SP_BASE_LAST_THREAD_H

/*
 * At load. It does nothing on any thread but the main one. `stand_down` has our threads end; it is
 * called if the main thread has ended and the host's others cannot be watched.
 */
void sp_last_thread_prepare(void (*stand_down)(void));

/* Before a thread of ours starts; returns 0 or an errno value. Idle until the main thread ends. */
int sp_last_thread_watch(void);

#endif
