#include "trace/gauge_events.h"

#include "base/clock.h"
#include "trace/json.h"

#include <inttypes.h>

static void begin_event(struct sp_slices *slices, const char *opening, struct sp_row row,
                        uint64_t unix_ns, const char *name)
{
    struct sp_text *out = &slices->text;
    sp_text_add(out, opening);
    sp_json_number(out, "pid", row.pid);
    sp_json_number(out, "tid", row.tid);
    sp_json_key(out, "ts");
    sp_text_fixed(out, unix_ns - SP_MIN(unix_ns, slices->base_unix_ns), 3);
    sp_json_string(out, "name", name);
}

static void add_value(struct sp_slices *slices, uint16_t device, const char *track,
                      uint64_t unix_ns, int64_t value)
{
    begin_event(slices, ",\n{\"ph\":\"C\",\"cat\":\"gpu_counter\"",
                sp_row_of_device(&slices->tracks, device), unix_ns, track);
    sp_text_format(&slices->text, ",\"args\":{\"value\":%" PRId64 "}}", value);
}

static struct sp_throttle_tracks *tracks_for(sp_throttle_history *history,
                                             const struct sp_sample *sample)
{
    SP_VEC_EACH (tracks, history) {
        if (tracks->device == sample->device)
            return tracks;
    }
    struct sp_throttle_tracks fresh = {sample->device, sample->ns, 0};
    return SP_VEC_PUSH(history, fresh) ? &history->items[history->count - 1] : NULL;
}

static void spell_out(struct sp_slices *slices, struct sp_throttle_tracks *tracks,
                      const struct sp_sample *sample)
{
    static const struct {
        int64_t bit;
        const char *track;
    } reasons[] = {
#define SP_THROTTLE(id, bit, words) {bit, "Throttled: " words},
#include "trace/throttles.def"
    };
    for (size_t i = 0; i < SP_COUNT(reasons); i++) {
        bool is_on = sample->value & reasons[i].bit;
        bool has_track = tracks->reasons & reasons[i].bit;
        if (is_on && !has_track && tracks->since < sample->ns)
            add_value(slices, sample->device, reasons[i].track, tracks->since, 0);
        if (is_on || has_track)
            add_value(slices, sample->device, reasons[i].track, sample->ns, is_on);
    }
    tracks->reasons |= sample->value;
}

void sp_slices_sample(struct sp_slices *slices, sp_throttle_history *history,
                      const struct sp_sample *sample)
{
    add_value(slices, sample->device, sp_counter_track(sample->counter), sample->ns, sample->value);
    struct sp_throttle_tracks *tracks =
        sample->counter == SP_COUNTER_THROTTLE ? tracks_for(history, sample) : NULL;
    if (tracks)
        spell_out(slices, tracks, sample);
}

void sp_slices_allocation(struct sp_slices *slices, const struct sp_event *event, uint64_t step)
{
    const struct sp_allocation_details *allocation = &event->allocation;
    struct sp_text *out = &slices->text;
    begin_event(slices, ",\n{\"ph\":\"i\",\"s\":\"t\",\"cat\":\"gpu_memory\"",
                sp_row_of_memory(&slices->tracks, allocation->device),
                sp_clock_to_unix(event->start), allocation->is_release ? "Release" : "Allocate");
    sp_text_format(out, ",\"args\":{\"step\":%" PRIu64, step);
    sp_json_number(out, "correlation", event->correlation);
    sp_json_number(out, "device", allocation->device);
    sp_json_number(out, "bytes", allocation->bytes);
    /* As text, since a viewer's doubles would round it. */
    sp_text_format(out, ",\"address\":\"0x%" PRIx64 "\"", allocation->address);
    sp_json_string(out, "memory kind", event->name);
}
