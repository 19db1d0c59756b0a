/* Which steps the settings ask for: arithmetic on RANGE or SCHEDULE, with no state. */
#ifndef SP_STEPS_SELECTION_H
#define SP_STEPS_SELECTION_H

#include "settings/settings.h"

/* A request is one of the ranges, or the schedule. It asks for a series of windows. */
size_t sp_request_count(const struct sp_settings *settings);
/* A bit for each phase that the request applies to. */
unsigned sp_request_phases(const struct sp_settings *settings, size_t request);
bool sp_request_is_endless(const struct sp_settings *settings, size_t request);
/* The request's first window that holds `step` or lies after it. False if there is none. */
bool sp_request_window(const struct sp_settings *settings, size_t request, uint64_t step,
                       struct sp_range *window);

/* In a discrete phase each step is a window: narrows it to the first of its steps from `step` on.
 */
void sp_narrow_window(const struct sp_settings *settings, uint64_t step, struct sp_range *window);

/* The narrowed window, over every request that applies to `phase`. */
bool sp_next_window(const struct sp_settings *settings, enum sp_phase phase, uint64_t step,
                    struct sp_range *window);

enum sp_step_use {
    SP_STEP_IDLE,
    SP_STEP_WARMS_UP,
    SP_STEP_KEPT,
    SP_STEP_ENDS_WINDOW, /* kept too */
};

enum sp_step_use sp_step_use(const struct sp_settings *settings, enum sp_phase phase,
                             uint64_t step);

#endif
