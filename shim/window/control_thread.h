/* The control thread's side of control.h: it attaches, polls, stops and finalises CUPTI. */
#ifndef SP_WINDOW_CONTROL_THREAD_H
#define SP_WINDOW_CONTROL_THREAD_H

#include "collect/tool.h"

/* Runs each collection that is begun, until it is told to finish. */
void sp_control_thread_main(void);

/* NULL if the tool wants no GPU records. Then nothing attaches, and no host thread waits. */
const struct sp_recorder *sp_control_recorder(void);
/* Tells the writer that this span of time has no GPU records. */
void sp_control_report_gap(uint64_t from, uint64_t until, const char *reason);

#endif
