#include "window/vitals.h"

#include "base/clock.h"
#include "collect/sampler.h"
#include "trace/json.h"
#include "trace/ledger.h"
#include "window/lifecycle.h"

#define PERIOD SP_SECOND
/* A little less, since a reading takes now more and now less time. A window brings many more. */
#define SHORTEST_GAP (PERIOD / 10 * 9)
/* A line that repeats the last still tells a reader that the figures hold, and for how long. */
#define LONGEST_GAP (10 * SP_SECOND)

static const struct {
    enum sp_counter_id counter;
    const char *key;
} figures[] = {
    {SP_COUNTER_UTILISATION, "utilisation"},
    {SP_COUNTER_MEMORY, "memory_mib"},
};

static struct sp_reading written[SP_MOST_GPUS];
static uint64_t cursor, asked_at;

static bool is_due(const struct sp_reading *reading, const struct sp_reading *last)
{
    bool has_changed = reading->values.known != last->values.known;
    for (size_t i = 0; i < SP_COUNT(figures); i++)
        has_changed |=
            reading->values.of[figures[i].counter] != last->values.of[figures[i].counter];
    return last->ns == 0 || reading->ns - last->ns >= (has_changed ? SHORTEST_GAP : LONGEST_GAP);
}

static void write_line(const struct sp_reading *reading)
{
    struct sp_text members = {0};
    sp_json_number(&members, "time_ns", sp_clock_to_unix(reading->ns));
    sp_json_number(&members, "device", reading->device);
    for (size_t i = 0; i < SP_COUNT(figures); i++) {
        if (reading->values.known & 1U << figures[i].counter)
            sp_json_number(&members, figures[i].key, reading->values.of[figures[i].counter]);
    }
    sp_ledger_line("gpu", &members);
    sp_text_free(&members);
    written[reading->device] = *reading;
}

void sp_vitals_attend(void)
{
    if (!sp_vitals_are_wanted() || !sp_gpus_used() || !sp_lifecycle_is_selected())
        return;
    uint64_t now = sp_now();
    if (asked_at == 0 || now - asked_at >= PERIOD) {
        asked_at = now;
        sp_sampler_read_once();
    }
    for (struct sp_reading reading; sp_sampler_next(&cursor, SP_NEVER, &reading);) {
        if (is_due(&reading, &written[reading.device]))
            write_line(&reading);
    }
}
