/* For the tracker alone: the books on its passes. tracker.c decides where one begins. */
#ifndef SP_STEPS_AUTO_PASSES_H
#define SP_STEPS_AUTO_PASSES_H

#include "steps/auto/tracker.h"

/* Whether these launches are the loop's own model, with whatever kernels a new shape calls for. */
bool sp_passes_run_same_model(const struct sp_tracker *tracker, uint64_t from, uint64_t to);

/* `taken` of the new pass's launches have been counted as the old one's. */
void sp_passes_open(struct sp_tracker *tracker, struct sp_pattern *pattern, uint64_t start,
                    uint64_t taken);

uint32_t sp_passes_lead_launches(const struct sp_tracker *tracker, uint64_t from, uint64_t to);

#endif
