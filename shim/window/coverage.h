/*
 * The account of windows that an outside tool records: which of their launches, and which others,
 * it was on for. It takes the router's place. Only under the stepper's lock.
 */
#ifndef SP_WINDOW_COVERAGE_H
#define SP_WINDOW_COVERAGE_H

#include "trace/inbox.h"

/* That many of the process's launches have met the gate. */
void sp_coverage_passed(uint64_t launches);
/* From that launch on, the tool is on or off. */
void sp_coverage_switched(uint64_t launch, bool on);

/* A window's end gives its ledger line and its message. */
void sp_coverage_notice(const struct sp_notice *notice);

#endif
