/* Says what a turn is, or why there is none. */
#include "steps/auto/state.h"

#include <inttypes.h>

static void add_count(struct sp_text *text, uint64_t count, const char *one, const char *many)
{
    sp_text_grouped(text, count);
    sp_text_format(text, " %s", count == 1 ? one : many);
}

static void add_launches(struct sp_text *text, uint64_t count)
{
    add_count(text, count, "launch", "launches");
}

static void add_usual_time(struct sp_text *text, const struct sp_recent *recent)
{
    if (recent->count == 0)
        return;
    sp_text_add(text, ", ");
    sp_text_duration(text, sp_recent_usual(recent, recent->ns));
}

static const char *ending(const struct sp_detector *detector)
{
    const struct sp_tally *tally = &detector->tally;
    if (tally->open.flags & SP_PASS_REPLAYED)
        return " replaying a training graph";
    if (!tally->trains)
        return detector->main.loop.graph ? " replaying a graph" : "";
    if (tally->rule == SP_UPDATE_EVERY_PASS)
        return " ending in a backward pass";
    return tally->rule == SP_UPDATE_BY_NAME ? " ending in an optimizer"
                                            : " ending in a per-tensor update";
}

static void describe_iteration(const struct sp_detector *detector, struct sp_text *text)
{
    const struct sp_tally *tally = &detector->tally;
    struct sp_recent recent = tally->recent;
    /* The earlier turns may be a graph's warm-up, which is nothing like a replay. */
    if (detector->warmed_up && recent.count) {
        unsigned last = (recent.count - 1) % SP_RECENT_TURNS;
        recent = (struct sp_recent){1, {recent.launches[last]}, {recent.ns[last]}};
    }
    sp_text_add(text, tally->committed ? "" : "perhaps ");
    add_launches(text, recent.count ? sp_recent_usual(&recent, recent.launches)
                                    : detector->main.body.length);
    sp_text_add(text, ending(detector));
    if (tally->micro_batches > 1)
        sp_text_format(text, " (%" PRIu32 " micro-batches)", tally->micro_batches);
    add_usual_time(text, &recent);
    if (detector->warmed_up)
        sp_text_add(text, ", counting the warm-up before its capture");
}

static void describe_sequence(const struct sp_detector *detector, struct sp_text *text)
{
    const struct sp_generation *generation = &detector->sequencer->generation;
    if (!detector->sequencer->told) {
        sp_text_add(text, "no prefill followed by decode passes. PROFILE_STEP_MARKER=auto counts "
                          "a loop of ");
        describe_iteration(detector, text);
        return;
    }
    sp_text_add(text, "a prefill and its decode passes of ");
    add_launches(text, generation->decode.length);
    if (generation->sequences == 1)
        return;
    sp_text_add(text, " (");
    uint64_t whole = generation->sequences - 1;
    add_count(text, 1 + (generation->earlier_decodes + whole / 2) / whole, "token", "tokens");
    sp_text_add(text, " on average)");
    add_usual_time(text, &generation->recent);
}

void sp_detector_describe(const struct sp_detector *detector, struct sp_text *text)
{
    bool given_up = detector->finished || sp_candidate_is_suspect(&detector->main);
    if (!detector->has_loop || (!detector->tally.committed && given_up)) {
        sp_text_add(text, "no loop in ");
        add_launches(text, detector->history.end);
    } else if (detector->sequencer) {
        describe_sequence(detector, text);
    } else {
        describe_iteration(detector, text);
    }
}
