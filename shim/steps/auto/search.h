/* Finds the loop that best explains a view, among the loops nested in it. */
#ifndef SP_STEPS_AUTO_SEARCH_H
#define SP_STEPS_AUTO_SEARCH_H

#include "steps/auto/loop.h"

/*
 * Needs the view's index. Unless the stretch has `ended`, the loop must still be running and have
 * come round twice. Returns whether there is a loop.
 */
bool sp_search(const struct sp_view *view, bool ended, struct sp_loop *loop);

/*
 * Whether `inner` is the main loop, and `outer` only an epoch, a sequence or a logging interval.
 * `outer` must have been found in this view.
 */
bool sp_search_inner_holds(const struct sp_view *view, const struct sp_loop *inner,
                           const struct sp_loop *outer);

#endif
