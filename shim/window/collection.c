#include "window/collection.h"

#include "trace/inbox.h"
#include "window/control.h"
#include "window/state.h"
#include "window/step_times.h"

/* In place of warm-up steps. */
#define TIMED_WARMUP (100 * SP_MS)

void sp_collection_begin(struct sp_collection *collection, uint64_t since)
{
    collection->on = true;
    collection->usable_from = since;
    collection->needed_until = collection->timed.ended = 0;
    sp_step_times_note_profiling(since);
    sp_control_begin();
}

void sp_collection_recount(struct sp_collection *collection)
{
    if (collection->on) {
        collection->usable_from = SP_MAX(collection->usable_from, collection->settled);
        collection->needed_until = collection->timed.ended;
    }
}

void sp_collection_settle(struct sp_collection *collection, const struct sp_plan *plan,
                          const struct sp_outlook *outlook, uint64_t known_ns)
{
    /*
     * While a recount is likely, records wait, so that the corrected steps still find them. They
     * also wait for the first launch, which fixes the rank that names their file.
     */
    bool can_go = outlook && outlook->final && !(sp_state() & SP_FIRST_LAUNCH);
    if (!outlook) {
        collection->settled = known_ns;
    } else if (sp_plan_is_timing(plan) || collection->settled < collection->timed.ended) {
        /* A timed window waits for no step, so none can be back-dated into its time. */
        collection->settled =
            sp_plan_is_timing(plan) ? known_ns : SP_MIN(known_ns, collection->timed.ended);
        collection->usable_from = SP_MAX(collection->usable_from, collection->settled);
    } else if (can_go || !collection->wanted) {
        collection->settled = SP_MAX(collection->settled, SP_MIN(outlook->settled_ns, known_ns));
    }
    sp_inbox_advance(known_ns, collection->settled);
}

void sp_collection_begin_timed_if_due(struct sp_collection *collection, struct sp_plan *plan,
                                      uint64_t now)
{
    if (!sp_plan_is_timing(plan) || plan->demand.entry.state != SP_RANGE_WAITING)
        return;
    if (!collection->on || (!sp_control_is_ready() && now < collection->timed.asked + SP_PATIENCE))
        collection->timed.attaching_until = now;
    if (now >= collection->timed.attaching_until + TIMED_WARMUP)
        sp_inbox_notify(&(struct sp_notice){.kind = SP_NOTICE_STEP,
                                            .window = sp_plan_begin_timed(plan, now),
                                            .number = plan->demand.asked.first,
                                            .request = plan->demand.asked.id,
                                            .timed = true,
                                            .ns = now});
}
