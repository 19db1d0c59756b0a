/* The job's own use of CUPTI, which stepprof must not disturb. Any failure ends the program. */
#ifndef OWN_PROFILER_H
#define OWN_PROFILER_H

/* Maps the library and calls nothing in it, as importing PyTorch does. */
void own_profiler_load(const char *path);

/* Both need an idle GPU. Stopping requires every kernel of that many steps, named and timed. */
void own_profiler_start(void);
void own_profiler_stop(int steps);

void own_profiler_require_one_cupti(void);

#endif
