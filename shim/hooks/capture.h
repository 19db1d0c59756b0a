/*
 * Which stream captures are open. Only their origin streams are kept: a capture spreads to others
 * through event waits, so while any is open the hooks ask the driver about each stream.
 */
#ifndef SP_HOOKS_CAPTURE_H
#define SP_HOOKS_CAPTURE_H

#include <cuda.h>
#include <stdbool.h>

/* Before and after the driver's call. The first may wait for CUPTI to finish attaching. */
void sp_capture_opening(void);
void sp_capture_opened(CUstream origin, bool succeeded);

/* The stream is no longer capturing. Returns whether a capture had begun on it. */
bool sp_capture_closed(CUstream origin);

/* Whether the calling thread began one of the open captures. */
bool sp_capture_is_own(void);

#endif
