/*
 * The control thread makes every CUPTI call of a collection: attach, poll until the kept steps'
 * GPU work is in, stop. Host threads wait for it only here, with a timeout and holding no lock.
 */
#ifndef SP_WINDOW_CONTROL_H
#define SP_WINDOW_CONTROL_H

#include "base/clock.h"

#include <stdbool.h>

/* The longest that a host thread waits for CUPTI, and that CUPTI waits for a silent GPU. */
#define SP_PATIENCE (10 * SP_SECOND)

/* Starts a collection. Only under the stepper's lock, and only after the last one has ended. */
void sp_control_begin(void);
/* The number of the latest collection, from 1. */
uint64_t sp_control_collection(void);

/* The host has launched or uploaded. Until then CUDA may be starting up, so nothing attaches. */
void sp_control_note_work(void);
/* Before a graph launch, which rules out finalising an old CUPTI. */
void sp_control_note_graph(void);
/* Whether the latest collection is past its attach, which may have failed. */
bool sp_control_is_ready(void);
/* Holds a host thread until CUPTI is on or has failed. */
void sp_control_await_attach(bool thread_is_capturing);

/* CUPTI is not switched on or off between these. The first waits out a switch in progress. */
void sp_control_capture_opening(void);
void sp_control_capture_closed(void);

/*
 * For a host thread that switches an outside tool. Claiming waits for any other thread that has the
 * switch, and is false if that takes too long. Until the release, no capture begins.
 */
bool sp_control_claim_switch(void);
void sp_control_release_switch(void);
bool sp_control_capture_is_open(void);

/* Around one of the host's own CUPTI calls. The first waits until we have let go of CUPTI. */
void sp_control_yield(void);
void sp_control_yield_over(void);

/* When CUPTI last stopped or was finalised; SP_NEVER while that is still to come. */
uint64_t sp_control_idle_since(void);
bool sp_control_left_cupti_attached(void);

/* For the rest of the process, in place of SP_PATIENCE. It is async-signal-safe. */
void sp_control_limit_patience(uint64_t ns);
/* Open captures are no longer waited for. It is async-signal-safe. */
void sp_control_note_exit(void);
/* Waits until every collection has ended, or CUPTI has hung. No collection may begin afterwards. */
void sp_control_finish(void);

#endif
