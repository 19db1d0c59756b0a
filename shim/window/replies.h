/* The ledger's `capture` lines, which answer a request. Any thread may write one. */
#ifndef SP_WINDOW_REPLIES_H
#define SP_WINDOW_REPLIES_H

#include "steps/plan.h"

/* None writes anything for a demand that has no request. */
void sp_reply(uint64_t request, enum sp_reply reply, const char *why);
void sp_reply_verdict(uint64_t request, const struct sp_verdict *verdict);
/* As the plan's `on_demand_end`. */
void sp_reply_end(const struct sp_plan *plan, enum sp_plan_end why);

/* Why a demand's window is incomplete, or NULL. Static, as there may be any number of them. */
const char *sp_reply_shortfall(enum sp_plan_end why, uint64_t missed);

#endif
