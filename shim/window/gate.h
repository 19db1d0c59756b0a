/*
 * Switches an outside tool on and off with cuProfilerStart and cuProfilerStop. Those act on the
 * current context, so the host's own threads make the calls, from their hooks and holding no lock.
 */
#ifndef SP_WINDOW_GATE_H
#define SP_WINDOW_GATE_H

#include <stdbool.h>

/* Once CUDA is initialised: connects to the tool, which may take the loader's lock. */
void sp_gate_prepare(void);
/* Says what will be switched, and how the tool has to be run for that. */
void sp_gate_introduce(void);

/*
 * While SP_GATING is set, before a launch, upload, capture or marker reaches its destination and
 * after its signal is in the journal. `context` is the thread's current one, or NULL.
 */
void sp_gate_pass(const void *context, bool is_launch);

/* The host has started or stopped the profiler itself, in that context. */
void sp_gate_overruled(const void *context, bool started);

/* At exit, from our own thread. The tool stops by itself, so this only ends what it was shown. */
void sp_gate_finish(void);

#endif
