/* Tells the user what was counted as a step, and why a range gave less than it asked for. */
#ifndef SP_WINDOW_EXPLAIN_H
#define SP_WINDOW_EXPLAIN_H

#include "steps/plan.h"

/* As in "train steps 3 to 4". */
void sp_text_steps(struct sp_text *text, enum sp_phase phase, uint64_t first, uint64_t last);

void sp_explain_step(const struct sp_counter *counter);

/* Why the window is short of its range, interned; NULL if it is not. */
const char *sp_explain_end(const struct sp_plan_entry *entry, enum sp_plan_end why);

/* For a range that ended with no window at all. */
void sp_explain_miss(const struct sp_settings *settings, const struct sp_plan_entry *entry,
                     bool recounted);

/* At the end: one message for all ranges that never began, or for a watch that found no step. */
void sp_explain_unreached(const struct sp_plan *plan, const struct sp_counter *counter,
                          const uint64_t steps[SP_PHASE_COUNT], uint64_t launches);

#endif
