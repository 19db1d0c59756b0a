#include "window/gauges.h"

#include "base/clock.h"

/* How far a reading speaks for other times. So a trace shows where NVML stopped answering. */
#define REACH SP_SECOND
/* A window that is over before NVML's first answer waits for it until this long after its end. */
#define GRACE (250 * SP_MS)
#define MOST_CHANGES 65536

static struct sp_gauge *gauge_of(struct sp_gauges *gauges, uint16_t device)
{
    SP_VEC_EACH (gauge, &gauges->devices) {
        if (gauge->device == device)
            return gauge;
    }
    if (!SP_VEC_PUSH(&gauges->devices, (struct sp_gauge){.device = device}))
        return NULL;
    return &gauges->devices.items[gauges->devices.count - 1];
}

static void give(const struct sp_gauges *gauges, const struct sp_gauge *gauge,
                 enum sp_counter_id counter, uint64_t ns, int64_t value)
{
    gauges->take(gauges->taker,
                 &(struct sp_sample){sp_clock_to_unix(ns), value, gauge->device, (uint8_t)counter});
}

static void show_latest(const struct sp_gauges *gauges, struct sp_gauge *gauge, uint64_t ns,
                        bool only_changes)
{
    const struct sp_gpu_values *values = &gauge->latest.values;
    for (enum sp_counter_id counter = 0; counter < SP_COUNTER_COUNT; counter++) {
        uint32_t bit = 1U << counter;
        bool repeats =
            (gauge->shown.known & bit) && gauge->shown.of[counter] == values->of[counter];
        if (!(values->known & bit) || (only_changes && repeats))
            continue;
        give(gauges, gauge, counter, ns, values->of[counter]);
        gauge->shown.of[counter] = values->of[counter];
        gauge->shown.known |= bit;
    }
}

static void take_reading(struct sp_gauges *gauges, const struct sp_reading *reading)
{
    struct sp_gauge *gauge = gauge_of(gauges, reading->device);
    if (!gauge)
        return;
    bool is_inside = reading->ns > gauges->start;
    if (is_inside && !gauge->shown.known)
        show_latest(gauges, gauge, gauges->start, true);
    gauge->latest = *reading;
    if (is_inside)
        show_latest(gauges, gauge, reading->ns, true);
}

void sp_gauges_advance(struct sp_gauges *gauges, uint64_t until)
{
    if (!gauges->has_cursor)
        gauges->cursor = sp_sampler_first_since(gauges->start - SP_MIN(gauges->start, REACH));
    gauges->has_cursor = true;
    for (struct sp_reading reading; sp_sampler_next(&gauges->cursor, until, &reading);)
        take_reading(gauges, &reading);
}

static int by_time(const void *left, const void *right)
{
    const struct sp_memory_change *a = left;
    const struct sp_memory_change *b = right;
    return a->ns != b->ns ? (a->ns > b->ns) - (a->ns < b->ns)
                          : (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static void add_up_oldest(struct sp_gauges *gauges, size_t count)
{
    if (count == 0)
        return;
    qsort(gauges->changes.items, gauges->changes.count, sizeof *gauges->changes.items, by_time);
    for (size_t i = 0; i < count; i++) {
        const struct sp_memory_change *change = &gauges->changes.items[i];
        struct sp_gauge *gauge = gauge_of(gauges, change->device);
        if (!gauge)
            continue;
        if (gauge->allocated_ns == 0)
            give(gauges, gauge, SP_COUNTER_ALLOCATED, gauges->start, 0);
        gauge->allocated += change->bytes;
        gauge->allocated_ns = SP_MAX(gauge->allocated_ns, change->ns);
        give(gauges, gauge, SP_COUNTER_ALLOCATED, gauge->allocated_ns, gauge->allocated);
    }
    SP_VEC_REMOVE(&gauges->changes, 0, count);
}

void sp_gauges_note(struct sp_gauges *gauges, const struct sp_event *event)
{
    if (event->kind == SP_EVENT_GPU)
        gauges->gpu_end = SP_MAX(gauges->gpu_end, event->end);
    const struct sp_allocation_details *allocation = &event->allocation;
    if (event->kind != SP_EVENT_ALLOCATION || allocation->is_on_host)
        return;
    if (gauges->changes.count == MOST_CHANGES)
        add_up_oldest(gauges, MOST_CHANGES / 2);
    uint64_t bytes = allocation->is_release ? -allocation->bytes : allocation->bytes;
    struct sp_memory_change change = {event->start, (int64_t)bytes, allocation->device};
    (void)SP_VEC_PUSH(&gauges->changes, change);
}

/* For a GPU with no reading in the window or before it, the next one stands in. */
static void borrow_later_readings(struct sp_gauges *gauges, uint64_t end)
{
    for (struct sp_reading reading; sp_sampler_next(&gauges->cursor, end + REACH, &reading);) {
        struct sp_gauge *gauge = gauge_of(gauges, reading.device);
        if (gauge && gauge->latest.ns == 0)
            gauge->latest = reading;
    }
}

void sp_gauges_finish(struct sp_gauges *gauges, uint64_t end)
{
    end = SP_MAX(end, gauges->gpu_end);
    sp_gauges_advance(gauges, end);
    size_t gpus_read = 0;
    SP_VEC_EACH (gauge, &gauges->devices)
        gpus_read += gauge->latest.ns != 0;
    if (gpus_read < (size_t)__builtin_popcountll(sp_gpus_used())) {
        sp_sampler_await(SP_MIN(end, sp_now()) + GRACE);
        borrow_later_readings(gauges, end);
    }
    add_up_oldest(gauges, gauges->changes.count);
    SP_VEC_EACH (gauge, &gauges->devices) {
        if (!gauge->shown.known)
            show_latest(gauges, gauge, gauges->start, true);
        show_latest(gauges, gauge, SP_MIN(end, gauge->latest.ns + REACH), false);
        if (gauge->allocated_ns != 0)
            give(gauges, gauge, SP_COUNTER_ALLOCATED, end, gauge->allocated);
    }
}

void sp_gauges_free(struct sp_gauges *gauges)
{
    SP_VEC_FREE(&gauges->devices);
    SP_VEC_FREE(&gauges->changes);
}
