/* The library's life in one process: read the settings, start at the first CUDA call, end. */
#ifndef SP_WINDOW_LIFECYCLE_H
#define SP_WINDOW_LIFECYCLE_H

#include <stdbool.h>

/* Reads the settings, once. Starts no thread, touches no file and says nothing. */
void sp_lifecycle_configure(void);
/* False if unarmed, and in a child that was forked after counting had started. */
bool sp_lifecycle_is_armed_here(void);
/* Copied now, because a process title overwrites it. */
void sp_lifecycle_set_command(int count, char *const *arguments);

/* The host called cuInit. Only prints what is wrong with the settings. */
void sp_lifecycle_cuda_initialised(int result);
/* At the host's first CUDA work or marker call. Returns whether steps are being counted. */
bool sp_lifecycle_start(void);
/*
 * Stops counting if WORKERS or RANKS leaves this process out. At its first launch, which fixes its
 * rank and settles the matter; before that, only WORKERS is asked.
 */
void sp_lifecycle_screen(bool is_launching);
/* Whether it is certain to be profiled. Until it is, CUPTI must not be loaded. */
bool sp_lifecycle_is_selected(void);
/* Brings the ledger thread's next tick forward. */
void sp_lifecycle_wake(void);

/*
 * Has our threads write what is open, and waits for them while they make progress. It is
 * async-signal-safe, does nothing in a child, and may be called more than once.
 */
void sp_lifecycle_exit(void);
/* From the library's destructor. */
void sp_lifecycle_unload(void);

#endif
