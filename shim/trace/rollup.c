#include "trace/rollup.h"

#include "base/clock.h"
#include "trace/json.h"

#define MOST_SPANS 256

struct span {
    uint64_t steps, first_step, last_step, start_ns;
    uint64_t launches, dur_ns, sync_ns;
    uint64_t min_dur_ns, max_dur_ns, slowest_step;
};

/* A span has the steps whose numbers agree but for the last `shift` bits, so that ranks' align. */
static struct rollup {
    unsigned shift;
    size_t count;
    struct span spans[MOST_SPANS];
} rollups[SP_PHASE_COUNT];

static void extend(struct span *span, const struct span *next)
{
    span->steps += next->steps;
    span->last_step = next->last_step;
    span->launches += next->launches;
    span->dur_ns += next->dur_ns;
    span->sync_ns += next->sync_ns;
    span->min_dur_ns = SP_MIN(span->min_dur_ns, next->min_dur_ns);
    if (next->max_dur_ns > span->max_dur_ns) {
        span->max_dur_ns = next->max_dur_ns;
        span->slowest_step = next->slowest_step;
    }
}

/* False if there is no room. */
static bool append(struct rollup *rollup, struct span span)
{
    struct span *end = rollup->spans + rollup->count;
    if (rollup->count > 0 && span.first_step >> rollup->shift <= end[-1].last_step >> rollup->shift)
        extend(end - 1, &span);
    else if (rollup->count < MOST_SPANS)
        rollup->spans[rollup->count++] = span;
    else
        return false;
    return true;
}

static void merge_pairs(struct rollup *rollup)
{
    rollup->shift++;
    rollup->count = 0;
    for (size_t i = 0; i < MOST_SPANS; i++)
        append(rollup, rollup->spans[i]);
}

void sp_rollup_step(const struct sp_ledger_step *step)
{
    struct span span = {
        .steps = 1,
        .first_step = step->step,
        .last_step = step->step,
        .start_ns = step->start_ns,
        .launches = step->launches,
        .dur_ns = step->dur_ns,
        .sync_ns = step->sync_ns,
        .min_dur_ns = step->dur_ns,
        .max_dur_ns = step->dur_ns,
        .slowest_step = step->step,
    };
    while (!append(&rollups[step->phase], span))
        merge_pairs(&rollups[step->phase]);
}

void sp_rollup_forget(enum sp_phase phase)
{
    rollups[phase].shift = 0;
    rollups[phase].count = 0;
}

static void add_line(struct sp_text *text, const char *type, enum sp_phase phase,
                     const struct span *span)
{
    sp_text_format(text, "{\"type\":\"%s\"", type);
    sp_json_string(text, "phase", sp_phase_name(phase));
    sp_json_number(text, "first_step", span->first_step);
    sp_json_number(text, "last_step", span->last_step);
    sp_json_number(text, "steps", span->steps);
    sp_json_number(text, "launches", span->launches);
    sp_json_number(text, "dur_ns", span->dur_ns);
    sp_json_number(text, "sync_ns", span->sync_ns);
    sp_json_number(text, "min_dur_ns", span->min_dur_ns);
    sp_json_number(text, "max_dur_ns", span->max_dur_ns);
    sp_json_number(text, "slowest_step", span->slowest_step);
    sp_json_number(text, "start_ns", sp_clock_to_unix(span->start_ns));
    sp_text_add(text, SP_LEDGER_LINE_END);
}

void sp_rollup_add_lines(struct sp_text *text)
{
    for (enum sp_phase phase = 0; phase < SP_PHASE_COUNT; phase++) {
        const struct rollup *rollup = &rollups[phase];
        if (rollup->count == 0)
            continue;
        struct span all = rollup->spans[0];
        for (size_t i = 1; i < rollup->count; i++)
            extend(&all, &rollup->spans[i]);
        add_line(text, "rollup", phase, &all);
        for (size_t i = 0; i < rollup->count; i++)
            add_line(text, "span", phase, &rollup->spans[i]);
    }
}
