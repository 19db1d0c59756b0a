#include "steps/frames/portrait.h"

#include <inttypes.h>

static uint64_t median(uint64_t a, uint64_t b, uint64_t c)
{
    return SP_MAX(SP_MIN(a, b), SP_MIN(SP_MAX(a, b), c));
}

static void find_usual(struct sp_portrait *portrait)
{
    const struct sp_step_shape *latest = portrait->latest;
    uint64_t launches = median(latest[0].launches, latest[1].launches, latest[2].launches);
    for (size_t i = 0; i < SP_COUNT(portrait->latest); i++) {
        if (latest[i].launches == launches)
            portrait->usual = latest[i];
    }
    portrait->usual.ns = median(latest[0].ns, latest[1].ns, latest[2].ns);
}

void sp_portrait_add(struct sp_portrait *portrait, const struct sp_step_shape *step,
                     const struct sp_moment *start, const struct sp_moment *end)
{
    if (!step->ending)
        return;
    struct sp_step_shape shape = *step;
    shape.launches = end->launch - start->launch;
    shape.ns = end->ns - start->ns;
    portrait->latest[portrait->count++ % SP_COUNT(portrait->latest)] = portrait->usual = shape;
    if (portrait->count >= SP_COUNT(portrait->latest))
        find_usual(portrait);

    portrait->has_replayed |= shape.replayed;
    if (shape.optimizers > 0 &&
        (portrait->most_optimizers == 0 || shape.optimizers < portrait->fewest_optimizers))
        portrait->fewest_optimizers = shape.optimizers;
    portrait->most_optimizers = SP_MAX(portrait->most_optimizers, shape.optimizers);
}

void sp_portrait_describe(const struct sp_portrait *portrait, struct sp_text *text)
{
    const struct sp_step_shape *step = &portrait->usual;
    if (!step->ending) {
        sp_text_add(text, "one optimizer step");
        return;
    }
    sp_text_grouped(text, step->launches);
    sp_text_add(text, step->launches == 1 ? " launch" : " launches");
    if (step->replayed)
        sp_text_add(text, " replaying a training graph");
    else
        sp_text_format(text, " ending in %s", step->ending);
    if (step->passes > 1)
        sp_text_format(text, " (%" PRIu32 " micro-batches)", step->passes);
    if (step->optimizers > 1)
        sp_text_format(text, " (%" PRIu32 " optimizers)", step->optimizers);
    sp_text_add(text, ", ");
    sp_text_duration(text, step->ns);
    if (portrait->has_replayed)
        sp_text_add(text, ", counting the warm-up before its capture");
}
