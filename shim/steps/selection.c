#include "steps/selection.h"

size_t sp_request_count(const struct sp_settings *settings)
{
    return sp_has_schedule(settings) ? 1 : settings->ranges.count;
}

unsigned sp_request_phases(const struct sp_settings *settings, size_t request)
{
    return sp_has_schedule(settings) ? SP_UNNAMED_PHASES : settings->ranges.items[request].phases;
}

bool sp_request_is_endless(const struct sp_settings *settings, size_t request)
{
    return sp_has_schedule(settings) ? settings->schedule.repeat == 0
                                     : settings->ranges.items[request].end == SP_OPEN_END;
}

static bool cycle_from(const struct sp_schedule *schedule, uint64_t step, struct sp_range *window)
{
    /* PyTorch counts from 0, so the step after those that it passes over is one more for us. */
    uint64_t first = schedule->skip_first + (schedule->skip_first_wait ? 0 : schedule->wait) +
                     schedule->warmup + 1;
    uint64_t end = first + schedule->active;
    uint64_t period = sp_schedule_period(schedule);
    uint64_t cycle = step < end ? 0 : (step - end) / period + 1;
    *window = (struct sp_range){SP_UNNAMED_PHASES, first + cycle * period, end + cycle * period};
    return schedule->repeat == 0 || cycle < schedule->repeat;
}

bool sp_request_window(const struct sp_settings *settings, size_t request, uint64_t step,
                       struct sp_range *window)
{
    if (sp_has_schedule(settings))
        return cycle_from(&settings->schedule, step, window);
    *window = settings->ranges.items[request];
    return step < window->end;
}

void sp_narrow_window(const struct sp_settings *settings, uint64_t step, struct sp_range *window)
{
    if (window->phases & settings->discrete_phases) {
        window->first = SP_MAX(window->first, step);
        window->end = window->first + 1;
    }
}

bool sp_next_window(const struct sp_settings *settings, enum sp_phase phase, uint64_t step,
                    struct sp_range *window)
{
    /* Ranges are sorted, so the first that fits is the nearest. */
    for (size_t request = 0; request < sp_request_count(settings); request++) {
        if ((sp_request_phases(settings, request) & 1U << phase) &&
            sp_request_window(settings, request, step, window)) {
            window->phases = 1U << phase;
            sp_narrow_window(settings, step, window);
            return true;
        }
    }
    return false;
}

enum sp_step_use sp_step_use(const struct sp_settings *settings, enum sp_phase phase, uint64_t step)
{
    struct sp_range window;
    if (!sp_next_window(settings, phase, step, &window))
        return SP_STEP_IDLE;
    if (step < window.first)
        return window.first - step <= settings->warmup ? SP_STEP_WARMS_UP : SP_STEP_IDLE;
    return step + 1 == window.end ? SP_STEP_ENDS_WINDOW : SP_STEP_KEPT;
}
