#include "steps/auto/search.h"

#include <stddef.h>

enum {
    LEVELS = 32,          /* half octaves of period, up to a view's length */
    MAX_ODD_PERCENT = 15, /* launches of a round whose kernels the other rounds may lack */
    MAX_LENGTH_RATIO = 8, /* between rounds: inner solvers take varying numbers of iterations */
    MAX_UNLIKE_PASSES = 5,
    PROMPT_TRIALS = 8, /* uploads tried as a prompt's */
    /* People log every 5, 10 or 100 steps, but seldom stack that many layers or stages. */
    ROUND_INTERVAL = 5,
    MODEL_TRAITS = SP_TRAIT_LAYER | SP_TRAIT_FORWARD | SP_TRAIT_TUNED,
    WIDE_VARIETY = 8, /* too many distinct kernels for a mere inner loop */
    /* These come and go between rounds of one loop. */
    VARYING_TRAITS = SP_TRAIT_OPTIMIZER | SP_TRAIT_SETUP | SP_TRAIT_SHAPED,
};

/* Successive occurrences of one gram, which cut the view into rounds of a possible loop. */
struct cuts {
    uint16_t at[SP_GRAM_RECENT]; /* latest first */
    uint16_t rounds;             /* 0 for none */
    uint16_t shortest;
    uint16_t longest;
    uint16_t occurrences;
    uint16_t span; /* from the first of them to the last */
};

static bool is_regular(const struct cuts *cuts)
{
    return 4 * cuts->longest <= 5 * cuts->shortest;
}

static bool cut_by(const struct sp_view *view, const struct sp_gram_record *gram, bool ended,
                   struct cuts *cuts)
{
    /* Two iterations and no more: the view's end stands in for a third occurrence. */
    bool pair = ended && gram->count == 2 && !gram->paused;
    if (gram->count < 3 && !pair)
        return false;
    *cuts = (struct cuts){.shortest = UINT16_MAX, .occurrences = gram->count};
    unsigned count = 0;
    if (pair)
        cuts->at[count++] = (uint16_t)view->length;
    for (unsigned i = 0; i < gram->count && count < SP_GRAM_RECENT; i++)
        cuts->at[count++] = gram->recent[i] - (pair ? 2 : 0);
    cuts->rounds = (uint16_t)(count - 1);
    cuts->span = gram->recent[0] - gram->first;
    for (unsigned i = 0; i < cuts->rounds; i++) {
        uint16_t length = cuts->at[i] - cuts->at[i + 1];
        cuts->shortest = length < cuts->shortest ? length : cuts->shortest;
        cuts->longest = length > cuts->longest ? length : cuts->longest;
    }
    if (!ended && view->length - cuts->at[0] > 2U * cuts->longest)
        return false;
    if (gram->paused)
        return is_regular(cuts);
    return cuts->longest <= (pair ? 3 : MAX_LENGTH_RATIO) * cuts->shortest;
}

static unsigned level_of(const struct cuts *cuts)
{
    unsigned period = (cuts->at[0] - cuts->at[cuts->rounds]) / cuts->rounds;
    unsigned octave = 31 - (unsigned)__builtin_clz(period);
    return 2 * octave + (2 * period >= 3U << octave);
}

static bool is_steadier(const struct cuts *cuts, const struct cuts *other)
{
    if (cuts->rounds != other->rounds)
        return cuts->rounds > other->rounds;
    if ((cuts->occurrences > 2) != (other->occurrences > 2))
        return cuts->occurrences > 2;
    /* The view's end cuts a pair's second round short, least so for the earliest gram. */
    if (cuts->occurrences == 2)
        return cuts->at[1] < other->at[1];
    int spread = cuts->longest - cuts->shortest;
    int other_spread = other->longest - other->shortest;
    return spread != other_spread ? spread < other_spread : cuts->at[0] > other->at[0];
}

/* Whether the rounds do the same work. Fills in what must hold of each of them. */
static bool rounds_agree(const struct sp_view *view, const struct cuts *cuts, struct sp_loop *loop)
{
    struct sp_kernel_set common;
    unsigned fed = 0;
    unsigned paced = 0;
    unsigned backward = 0;
    for (unsigned round = 0; round < cuts->rounds; round++) {
        struct sp_kernel_set kernels = {0};
        unsigned flags = 0;
        unsigned traits = 0;
        for (unsigned i = cuts->at[round + 1]; i < cuts->at[round]; i++) {
            sp_kernel_set_add(&kernels, view->launches[i].id);
            flags |= view->launches[i].flags;
            traits |= view->launches[i].traits;
        }
        for (int i = 0; i < SP_KERNEL_SET_WORDS; i++) {
            common.words[i] = kernels.words[i] & (round ? common.words[i] : UINT64_MAX);
            loop->kernels.words[i] |= kernels.words[i];
        }
        if (flags & SP_LAUNCH_AFTER_UPLOAD) {
            fed++;
        } else if (fed && fed == round) {
            loop->start = cuts->at[round + 1];
            loop->period = (uint32_t)(cuts->at[round] - cuts->at[round + 1]);
        }
        paced += (flags & SP_LAUNCH_AFTER_PAUSE) != 0;
        backward += (flags & SP_LAUNCH_AFTER_BACKWARD) || (traits & SP_TRAIT_BACKWARD);
    }
    loop->prompted = fed % cuts->rounds;
    if (backward % cuts->rounds || (loop->prompted && (backward || !loop->regular)))
        return false;
    loop->fed = fed == cuts->rounds;
    loop->paced = paced == cuts->rounds;

    for (unsigned round = 0; round < cuts->rounds; round++) {
        unsigned odd = 0;
        unsigned steady = 0;
        for (unsigned i = cuts->at[round + 1]; i < cuts->at[round]; i++) {
            const struct sp_view_launch *launch = &view->launches[i];
            steady += !(launch->traits & VARYING_TRAITS);
            odd += !(launch->traits & VARYING_TRAITS) && !sp_kernel_set_has(&common, launch->id);
        }
        if (!steady && !loop->even)
            return false;
        if (100 * odd > MAX_ODD_PERCENT * (unsigned)(cuts->at[round] - cuts->at[round + 1]))
            return false;
    }
    return true;
}

static bool describe_loop(const struct sp_view *view, const struct cuts *cuts, struct sp_loop *loop)
{
    *loop = (struct sp_loop){.start = cuts->at[1],
                             .period = (uint32_t)(cuts->at[0] - cuts->at[1]),
                             .rounds = cuts->occurrences,
                             .even = cuts->shortest == cuts->longest,
                             .regular = is_regular(cuts)};
    /* The latest round may be the odd one out, and a pair's is cut short. */
    uint32_t earlier = cuts->rounds > 1 ? cuts->at[1] - cuts->at[2] : 0;
    bool usual = cuts->rounds > 2 && earlier == (uint32_t)(cuts->at[2] - cuts->at[3]);
    if (earlier < loop->period ? usual : cuts->occurrences == 2 && earlier > loop->period) {
        loop->start = cuts->at[2];
        loop->period = earlier;
    }
    /* The gram may have served a shorter loop earlier. */
    if (loop->rounds > cuts->span / cuts->shortest + 1U)
        loop->rounds = cuts->span / cuts->shortest + 1U;
    if (!rounds_agree(view, cuts, loop))
        return false;
    sp_loop_characterise(view, loop);
    return !loop->prompted || loop->deep;
}

/* Whether the outer loop began with work of its own, as a model does and logging does not. */
static bool opens_before(const struct sp_view *view, const struct sp_loop *outer,
                         const struct sp_loop *inner)
{
    for (uint32_t i = 0; i < view->length; i++) {
        const struct sp_view_launch *launch = &view->launches[i];
        bool in_prologues = launch->traits & (SP_TRAIT_SETUP | SP_TRAIT_TUNED);
        if (!in_prologues && sp_kernel_set_has(&outer->kernels, launch->id))
            return !sp_kernel_set_has(&inner->kernels, launch->id);
    }
    return false;
}

bool sp_search_inner_holds(const struct sp_view *view, const struct sp_loop *inner,
                           const struct sp_loop *outer)
{
    if (2 * outer->period < 3 * inner->period && outer->variety <= inner->variety)
        return true;
    if (outer->setup && !inner->setup)
        return true;
    uint32_t extra = 0;
    uint32_t own = 0;
    for (uint32_t i = outer->start; i < outer->start + outer->period; i++) {
        if (!sp_kernel_set_has(&inner->kernels, view->launches[i].id)) {
            extra++;
            own += !(view->launches[i].traits & SP_TRAIT_SHAPED);
        }
    }
    /* Decoding by graph, between prefills that are run kernel by kernel. */
    if (inner->graph && !outer->trains && (outer->traits & SP_TRAIT_LAYER))
        return true;
    if (2 * extra > outer->period || (outer->trains && !inner->trains && !inner->fed))
        return false;
    if (outer->threaded && !inner->threaded)
        return false;
    /* A few unlike parts of one iteration: the passes of a GAN, or the stages of a network. */
    bool one_input = outer->fed && !inner->fed;
    bool steadier = outer->even && outer->rounds > 2;
    bool parts = inner->threaded ? one_input || (steadier && sp_loop_has_unlike_passes(view, outer))
                                 : steadier && !inner->paced && !one_input;
    if (parts && !inner->even && outer->period <= MAX_UNLIKE_PASSES * inner->period)
        return false;
    if (inner->threaded || inner->deep || (inner->trains && inner->fed))
        return true;
    if (!own && !outer->even && outer->paced == inner->paced)
        return true;
    if (opens_before(view, outer, inner))
        return false;
    bool layer = inner->traits & (SP_TRAIT_LAYER | SP_TRAIT_FORWARD);
    if (one_input)
        return inner->paced && !layer && !own;
    bool wide = inner->variety >= WIDE_VARIETY && !layer;
    uint32_t repeats = (outer->period - extra) / inner->period;
    bool reports = !sp_loop_is_named_like_model(inner) && outer->even &&
                   (own || inner->variety > 1) && repeats % ROUND_INTERVAL == 0;
    return inner->paced || inner->trains || inner->graph || wide || reports;
}

static bool follows_tail(const struct sp_view *view, uint32_t index, uint32_t tail)
{
    return (view->launches[index].flags & (SP_LAUNCH_AFTER_SYNC | SP_LAUNCH_GRAPH)) &&
           view->launches[index - 1].id == tail;
}

/* Cuts the loop's latest rounds where a sync or a graph follows `tail`, and finds a decode pass. */
static bool find_decode(const struct sp_view *view, const struct sp_loop *loop, uint32_t tail,
                        struct cuts *cuts)
{
    uint32_t end = loop->start + loop->period;
    uint32_t from = loop->start > loop->period ? loop->start - loop->period : 1;
    uint32_t later = 0;  /* where the next piece starts */
    uint32_t latest = 0; /* and the one after that */
    uint16_t pieces = 0;
    *cuts = (struct cuts){0};
    for (uint32_t at = end < view->length ? end : end - 1; at >= from; at--) {
        if (!follows_tail(view, at, tail))
            continue;
        pieces++;
        bool unfed = later && !(view->launches[at].flags & SP_LAUNCH_AFTER_UPLOAD);
        bool repeated =
            latest && latest - later == later - at &&
            view->launches[(at + later) / 2].id == view->launches[(later + latest) / 2].id;
        if (!cuts->rounds && (unfed || repeated)) {
            uint16_t length = (uint16_t)(later - at);
            *cuts =
                (struct cuts){{(uint16_t)later, (uint16_t)at}, 1, length, length, 0, UINT16_MAX};
        }
        latest = later;
        later = at;
    }
    cuts->occurrences = pieces;
    return cuts->rounds && 3 * cuts->longest < 2 * loop->period + 3;
}

static bool has_layers_of_its_own(const struct sp_view *view, const struct sp_loop *outer,
                                  const struct sp_loop *inner)
{
    unsigned layers = 0;
    for (uint32_t i = outer->start; i < outer->start + outer->period; i++)
        layers += (view->launches[i].traits & SP_TRAIT_LAYER) &&
                  !sp_kernel_set_has(&inner->kernels, view->launches[i].id);
    return layers > 2;
}

/*
 * A prefill and its decode passes all end by sampling a token and reading it. If the loop is made
 * of such pieces, a decode pass is the real loop, although few of them may come in a row.
 */
static void narrow_to_token(const struct sp_view *view, struct sp_loop *loop)
{
    uint32_t prompt = loop->start + loop->period - 1;
    uint8_t opens = SP_LAUNCH_AFTER_PAUSE;
    unsigned trials = 0;
    for (; prompt >= loop->start && prompt > 0 && trials < PROMPT_TRIALS; prompt--) {
        struct cuts cuts;
        struct sp_loop token;
        if ((view->launches[prompt].flags & opens) != opens)
            continue;
        trials++;
        if (!find_decode(view, loop, view->launches[prompt - 1].id, &cuts) ||
            !describe_loop(view, &cuts, &token))
            continue;
        /* Layers may each end in a sync too, but every pass has the same number of those. */
        if (token.deep || token.graph || !loop->regular ||
            has_layers_of_its_own(view, loop, &token)) {
            *loop = token;
            return;
        }
    }
}

static void measure_stem(const struct sp_view *view, struct sp_loop *loop)
{
    struct sp_kernel_set others = {0};
    for (uint32_t i = 0; i < view->length; i++) {
        const struct sp_view_launch *launch = &view->launches[i];
        if (!(launch->traits & SP_TRAIT_SETUP) && !sp_kernel_set_has(&loop->kernels, launch->id)) {
            loop->outside++;
            loop->amid_model |= (launch->traits & (MODEL_TRAITS | SP_TRAIT_SHAPED)) != 0;
            loop->stem += sp_kernel_set_add(&others, launch->id);
        }
    }
}

bool sp_search(const struct sp_view *view, bool ended, struct sp_loop *loop)
{
    /* Trying only the steadiest gram of each level keeps the whole search linear. */
    struct cuts levels[LEVELS] = {0};
    for (size_t slot = 0; slot < (size_t)1 << view->log_grams; slot++) {
        struct cuts cuts;
        if (view->grams[slot].key && cut_by(view, &view->grams[slot], ended, &cuts)) {
            struct cuts *level = &levels[level_of(&cuts)];
            if (is_steadier(&cuts, level))
                *level = cuts;
        }
    }

    bool found = false;
    for (int level = 0; level < LEVELS; level++) {
        struct sp_loop outer;
        if (levels[level].rounds && describe_loop(view, &levels[level], &outer) &&
            !(found && sp_search_inner_holds(view, loop, &outer))) {
            *loop = outer;
            found = true;
        }
    }
    if (found && loop->fed && !loop->trains)
        narrow_to_token(view, loop);
    if (found)
        measure_stem(view, loop);
    return found;
}
