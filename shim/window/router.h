/* Holds the open windows, and sends each event to the one that keeps its step. Writer thread only.
 */
#ifndef SP_WINDOW_ROUTER_H
#define SP_WINDOW_ROUTER_H

#include "trace/inbox.h"

/* Any notice but SP_NOTICE_DELIVERED. */
void sp_router_notice(const struct sp_notice *notice);
void sp_router_loss(const struct sp_loss *loss);

enum sp_route {
    SP_ROUTE_OUTSIDE,
    SP_ROUTE_WRITTEN,
    SP_ROUTE_LOST
};

/* By `at`, for which the steps must be known. Takes over the name of an NVTX event. */
enum sp_route sp_router_event(const struct sp_event *event);
/* A GPU record whose API record never came: by where its correlation id falls. */
void sp_router_orphan(const struct sp_event *record);
/* Counts a work call, and writes it if no API record stands for it. */
enum sp_route sp_router_call(const struct sp_event *call, bool linked);

/* Closes the windows that ended by `ns`; all their events have been routed. */
void sp_router_close_until(uint64_t ns);
/* Forgets what belongs to the collection that stopped at `closed_ns`. */
void sp_router_reset(uint64_t closed_ns);

/* Saves a copy of an event that is still waiting, under the step that `ns` seems to be in. */
void sp_router_draft(struct sp_event *event, uint64_t ns);
/* Makes the partial files recoverable. Each event that still waits has been drafted again. */
void sp_router_sync(void);
/* How many windows have a draft in their file. */
uint32_t sp_router_drafts(void);

/* For any thread: how many windows have been written or discarded. */
uint32_t sp_router_windows_over(void);

#endif
