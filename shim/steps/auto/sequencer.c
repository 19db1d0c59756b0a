#include "steps/auto/sequencer.h"

#include "base/compiler.h"

#include <stdlib.h>

enum {
    LENGTH_WEIGHT = 4,   /* a new shape swaps kernels, but seldom changes their number */
    ALIKE_SHARE = 16,    /* passes that differ in less than this part of their launches are alike */
    LONGEST_PREFILL = 4, /* in decode passes, by launches */
    CONVINCING_DECODES = 4,  /* fewer may be prefills of other shapes, each with a single token */
    MOST_LONE_PREFILLS = 64, /* at the start; any more is a model run on one input after another */
};

static uint32_t distance(const struct sp_profile *a, const struct sp_profile *b)
{
    uint32_t sum = LENGTH_WEIGHT * (SP_MAX(a->length, b->length) - SP_MIN(a->length, b->length));
    for (int i = 0; i < SP_PROFILE_BUCKETS; i++) {
        uint8_t difference = (uint8_t)(a->kernels[i] - b->kernels[i]);
        sum += difference <= INT8_MAX ? difference : UINT8_MAX + 1U - difference;
    }
    return sum;
}

static bool are_alike(const struct sp_profile *a, const struct sp_profile *b)
{
    return distance(a, b) * ALIKE_SHARE <= a->length;
}

static uint64_t position_of(const struct sp_history *history, const struct sp_moment *at)
{
    return SP_MIN(at->launch - SP_MIN(at->launch, history->launch_offset), history->end);
}

static void take_profile(struct sp_profile *profile, const struct sp_tracker *tracker,
                         uint64_t from, uint64_t to)
{
    *profile = (struct sp_profile){0};
    from = SP_MAX(from, sp_history_oldest(tracker->history));
    for (uint64_t at = from; at < to; at++) {
        const struct sp_launch *launch = sp_history_at(tracker->history, at);
        if (launch->lane != tracker->lane)
            continue;
        profile->length++;
        profile->uploads += 2 * (at - from) <= to - from ? launch->uploads : 0;
        /* Servers replay another graph for each batch size. */
        uint32_t id = launch->flags & SP_LAUNCH_GRAPH ? 0 : launch->id;
        profile->kernels[sp_spread(id, SP_PROFILE_LOG_BUCKETS)]++;
    }
}

static bool is_prefill(const struct sp_sequencer *sequencer, const struct sp_profile *pass)
{
    const struct sp_generation *generation = &sequencer->generation;
    uint32_t fewest = sequencer->fewest_uploads;
    bool uploads_more =
        pass->uploads > fewest && 2 * pass->uploads > fewest + generation->prompt_uploads;
    if (!generation->sequences)
        return true;
    bool uploads_vary = sequencer->most_uploads > fewest;
    if (uploads_vary && (!fewest || !generation->decodes))
        return uploads_more;
    if (!generation->decodes)
        return are_alike(pass, &generation->prefill);
    if (!generation->kernels_differ)
        return uploads_more;
    /* A decode pass that uploads each token may at times upload more, such as a block table. */
    if (are_alike(pass, &generation->decode))
        return false;
    return uploads_more ||
           distance(pass, &generation->prefill) < distance(pass, &generation->decode);
}

/* Returns whether the pass begins a sequence. */
static bool classify(struct sp_sequencer *sequencer, const struct sp_profiled_pass *pass)
{
    struct sp_generation *generation = &sequencer->generation;
    if (!is_prefill(sequencer, &pass->profile)) {
        if (!generation->decodes++)
            generation->kernels_differ = !are_alike(&pass->profile, &generation->prefill);
        generation->decode = pass->profile;
        return false;
    }
    uint32_t uploads = pass->profile.uploads;
    if (generation->sequences && uploads > sequencer->fewest_uploads &&
        (!generation->prompt_uploads || uploads < generation->prompt_uploads))
        generation->prompt_uploads = uploads;
    if (generation->sequences++)
        sp_recent_add(&generation->recent, &generation->start, &pass->start);
    generation->follows_lone = generation->decodes == generation->earlier_decodes;
    generation->start = pass->start;
    generation->prefill = pass->profile;
    generation->earlier_decodes = generation->decodes;
    return true;
}

static bool follows_no_model(const struct sp_sequencer *sequencer)
{
    return sp_loop_is_bland(&sequencer->main->loop) || sp_candidate_is_suspect(sequencer->main);
}

/* The first pass of any loop may upload more than the rest, so that alone shows nothing. */
static bool shows_sequences(const struct sp_sequencer *sequencer)
{
    const struct sp_generation *generation = &sequencer->generation;
    return generation->decodes && (generation->kernels_differ || generation->sequences > 1) &&
           !follows_no_model(sequencer);
}

static void tell(struct sp_sequencer *sequencer, const struct sp_moment *start)
{
    sequencer->told_start = *start;
    sequencer->sink.begin(sequencer->sink.context, SP_PHASE_LOOP, ++sequencer->told, start);
}

/* Goes over the kept passes. Returns whether the last sequence reported still stands. */
static bool rebuild(struct sp_sequencer *sequencer, bool aloud)
{
    bool stands = !sequencer->told;
    sequencer->generation = (struct sp_generation){0};
    for (uint64_t i = 0; i < SP_MIN(sequencer->closed, SP_SEQUENCER_PASSES); i++) {
        const struct sp_profiled_pass *pass = &sequencer->passes[i];
        if (!classify(sequencer, pass))
            continue;
        if (sequencer->generation.sequences == sequencer->told)
            stands = pass->start.ns == sequencer->told_start.ns;
        else if (sequencer->generation.sequences > sequencer->told && aloud)
            tell(sequencer, &pass->start);
        else if (sequencer->generation.sequences > sequencer->told)
            stands &= pass->start.ns >= sequencer->promised_ns;
    }
    return stands;
}

static void publish(struct sp_sequencer *sequencer, bool last_chance)
{
    if (sequencer->stale && !rebuild(sequencer, false)) {
        sequencer->sink.recount(sequencer->sink.context,
                                "later passes showed which ones are prefills");
        sequencer->told = sequencer->promised_ns = 0;
    }
    sequencer->stale = false;
    const struct sp_generation *generation = &sequencer->generation;
    bool sure = sequencer->told || last_chance || generation->decodes >= CONVINCING_DECODES;
    if (sure && shows_sequences(sequencer) && sequencer->told < generation->sequences)
        rebuild(sequencer, true);
    if (sequencer->told)
        sequencer->promised_ns = sequencer->open.ns;
}

void sp_sequencer_publish(struct sp_sequencer *sequencer)
{
    if (sequencer->tracker->tally->committed && sequencer->closed <= SP_SEQUENCER_PASSES)
        publish(sequencer, false);
}

/* Returns whether earlier passes must now be judged again. */
static bool note_uploads(struct sp_sequencer *sequencer, uint32_t uploads)
{
    if (sequencer->closed <= 2) {
        sequencer->fewest_uploads = sequencer->most_uploads = uploads;
        return false;
    }
    bool news =
        uploads < sequencer->fewest_uploads ||
        (uploads > sequencer->most_uploads && sequencer->most_uploads == sequencer->fewest_uploads);
    sequencer->fewest_uploads = SP_MIN(sequencer->fewest_uploads, uploads);
    sequencer->most_uploads = SP_MAX(sequencer->most_uploads, uploads);
    return news;
}

/* Beyond the kept passes nothing can be taken back, so each is reported at once. */
static void close_late_pass(struct sp_sequencer *sequencer, const struct sp_profiled_pass *pass)
{
    if (sequencer->closed == SP_SEQUENCER_PASSES)
        publish(sequencer, true);
    sequencer->closed++;
    /* All that is not kept is then known to have been one sequence. */
    if (sequencer->told <= 1 && pass->profile.uploads > sequencer->fewest_uploads &&
        note_uploads(sequencer, pass->profile.uploads))
        rebuild(sequencer, false);
    bool is_one_so_far = !sequencer->told && sequencer->generation.sequences == 1;
    if (!classify(sequencer, pass))
        return;
    if (is_one_so_far && shows_sequences(sequencer))
        tell(sequencer, &sequencer->passes[0].start);
    if (sequencer->told)
        tell(sequencer, &pass->start);
}

static void close_pass(struct sp_sequencer *sequencer, uint64_t end)
{
    const struct sp_history *history = sequencer->tracker->history;
    uint64_t start = position_of(history, &sequencer->open);
    sequencer->running = false;
    if (sequencer->closed >= SP_SEQUENCER_PASSES) {
        struct sp_profiled_pass late = {.start = sequencer->open};
        take_profile(&late.profile, sequencer->tracker, start, end);
        close_late_pass(sequencer, &late);
        return;
    }
    struct sp_profiled_pass *pass = &sequencer->passes[sequencer->closed++];
    /* When a tally counts again, its first passes may have left the history. */
    if (start >= sp_history_oldest(history) || pass->start.ns != sequencer->open.ns)
        take_profile(&pass->profile, sequencer->tracker, start, end);
    pass->start = sequencer->open;
    if (note_uploads(sequencer, pass->profile.uploads)) {
        sequencer->stale = true;
        rebuild(sequencer, false);
    } else {
        classify(sequencer, pass);
    }
}

/*
 * The tracker cuts passes by their kernels, so a prompt's upload can fall within the pass before:
 * anywhere if that is no prefill itself, and otherwise after its last layer.
 */
static struct sp_moment with_prompt(const struct sp_sequencer *sequencer,
                                    const struct sp_moment *at)
{
    const struct sp_tracker *tracker = sequencer->tracker;
    const struct sp_history *history = tracker->history;
    uint64_t from = SP_MAX(position_of(history, &sequencer->open), sp_history_oldest(history));
    uint64_t end = position_of(history, at);
    bool fed = !sequencer->closed || sp_history_at(history, from)->uploads;
    struct sp_moment start = *at;
    for (uint64_t position = end; position > from + 1; position--) {
        const struct sp_launch *launch = sp_history_at(history, position - 1);
        if (launch->lane != tracker->lane)
            continue;
        if (fed && ((launch->traits & SP_TRAIT_LAYER) || 2 * (position - from) <= end - from))
            break;
        if (launch->uploads && !sp_kernel_set_has(&tracker->pattern->fed_inside, launch->id))
            start = sp_history_start(history, position - 1);
    }
    return start.ns > sequencer->open.ns ? start : *at;
}

/* The first prefill may be no pass to the tracker, if it does not end as a decode pass does. */
static struct sp_moment with_first_prefill(const struct sp_sequencer *sequencer,
                                           const struct sp_moment *at)
{
    const struct sp_tracker *tracker = sequencer->tracker;
    const struct sp_history *history = tracker->history;
    uint64_t end = position_of(history, at);
    uint64_t from = end - SP_MIN(end, LONGEST_PREFILL * (uint64_t)tracker->pattern->length);
    bool layers = false;
    for (uint64_t position = end + 1; position > SP_MAX(from, sp_history_oldest(history));
         position--) {
        const struct sp_launch *launch = sp_history_at(history, position - 1);
        if (launch->lane != tracker->lane || position > history->end)
            continue;
        layers |= position <= end && (launch->traits & SP_TRAIT_LAYER);
        if (launch->uploads)
            return layers ? sp_history_start_after_setup(history, position - 1, 1) : *at;
    }
    return *at;
}

static void begin_pass(void *context, enum sp_phase phase, uint64_t number,
                       const struct sp_moment *at)
{
    (void)number;
    struct sp_sequencer *sequencer = context;
    struct sp_moment start = *at;
    if (sequencer->running) {
        start = with_prompt(sequencer, at);
        close_pass(sequencer, position_of(sequencer->tracker->history, &start));
    } else if (!sequencer->closed) {
        start = with_first_prefill(sequencer, at);
    }
    sequencer->running = phase != SP_PHASE_TRAIN;
    sequencer->open = start;
}

static void forget_passes(void *context, const char *why)
{
    (void)why;
    struct sp_sequencer *sequencer = context;
    sequencer->generation = (struct sp_generation){0};
    sequencer->closed = 0;
    sequencer->running = false;
    sequencer->stale = true;
}

struct sp_sequencer *sp_sequencer_create(const struct sp_turn_sink *sink,
                                         struct sp_tracker *tracker,
                                         const struct sp_candidate *main)
{
    struct sp_sequencer *sequencer = calloc(1, sizeof *sequencer);
    if (!sequencer)
        return NULL;
    sequencer->sink = *sink;
    sequencer->tracker = tracker;
    sequencer->main = main;
    tracker->tally->sink = (struct sp_turn_sink){sequencer, begin_pass, forget_passes};
    tracker->tally->thinks_aloud = true;
    return sequencer;
}

void sp_sequencer_finish(struct sp_sequencer *sequencer)
{
    if (sequencer->running)
        close_pass(sequencer, sequencer->tracker->history->end);
    if (sequencer->tracker->tally->committed && sequencer->closed <= SP_SEQUENCER_PASSES)
        publish(sequencer, true);
}

/* A pass is classified only as it ends, which may be when the next sequence begins. */
static unsigned unclassified_prefills(const struct sp_sequencer *sequencer)
{
    const struct sp_tracker *tracker = sequencer->tracker;
    const struct sp_open_pass *pass = &tracker->pass;
    const struct sp_generation *generation = &sequencer->generation;
    uint64_t start = position_of(tracker->history, &sequencer->open);
    bool odd = pass->departed || pass->head_end == SP_NEVER ||
               sp_history_at(tracker->history, start)->uploads > sequencer->fewest_uploads;
    /* After prefills in a row, those may be what the tracker takes for usual. */
    odd |= generation->follows_lone && generation->decodes == generation->earlier_decodes;
    /* The tracker may have yet to cut one off from the pass before it. */
    bool uncut = sp_tracker_strayed(tracker) &&
                 pass->length > SP_MAX(generation->prefill.length, generation->decode.length);
    return odd + uncut;
}

void sp_sequencer_outlook(const struct sp_sequencer *sequencer, struct sp_outlook *outlook)
{
    const struct sp_generation *generation = &sequencer->generation;
    const struct sp_tracker *tracker = sequencer->tracker;
    uint64_t passes = SP_MAX(outlook->reach[SP_PHASE_LOOP], outlook->reach[SP_PHASE_EVAL]);
    uint64_t reach = generation->sequences;
    /* Many passes that are all alike are one sequence, if they are any. */
    if (!generation->decodes && (reach > MOST_LONE_PREFILLS || !sequencer->fewest_uploads))
        reach = SP_MIN(reach, SP_PROMPT_TURNS);
    reach += unclassified_prefills(sequencer);
    if (!sequencer->told) {
        bool untracked = !tracker->tally->committed || follows_no_model(sequencer);
        reach = SP_MAX(SP_MIN(reach, passes), SP_PROMPT_TURNS);
        if (untracked && sequencer->inputs < MOST_LONE_PREFILLS)
            reach = SP_MAX(reach, sequencer->inputs + 1);
    }
    bool only_trains =
        tracker->tally->trains && outlook->final && !sequencer->running && !sequencer->told;
    uint64_t settled_ns = sequencer->running ? sequencer->open.ns : outlook->settled_ns;
    *outlook = (struct sp_outlook){
        .reach[SP_PHASE_LOOP] = only_trains ? 0 : reach,
        .settled_ns = sequencer->told && tracker->tally->committed ? settled_ns : 0,
        /* A sequence can be as short as one pass. */
        .period = generation->decodes ? generation->decode.length : outlook->period,
        .final = outlook->final && (sequencer->told || only_trains),
    };
}
