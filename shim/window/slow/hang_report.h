/* Writes down how far a process has got when it stops, so that ranks can be compared. */
#ifndef SP_WINDOW_SLOW_HANG_REPORT_H
#define SP_WINDOW_SLOW_HANG_REPORT_H

#include "window/slow/lookout.h"

/* A `hang` line; unless it is `recurring`, also a message and evidence. */
void sp_hang_report(const struct sp_host_call *unfinished, const struct sp_sighting *sighting,
                    bool recurring);

/* A `quiet` line and nothing else, since the program may only be idle. */
void sp_quiet_report(const struct sp_host_call *last);

#endif
