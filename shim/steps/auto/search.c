#include "steps/auto/search.h"

#include <stddef.h>

enum {
    LEVELS = 32,           /* half octaves of period, up to a view's length */
    MAX_ODD_PERCENT = 15,  /* launches of a round whose kernels the other rounds may lack */
    MAX_LENGTH_RATIO = 8,  /* between rounds: inner solvers take varying numbers of iterations */
    MIN_DEEP_LAUNCHES = 5, /* one layer alone has up to four normalisation or attention kernels */
    MAX_UNLIKE_PASSES = 5,
    STACK_TRIALS = 12, /* layer kernels tried as a stack's start, and recurrences of each */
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
        fed += (flags & SP_LAUNCH_AFTER_UPLOAD) != 0;
        paced += (flags & SP_LAUNCH_AFTER_PAUSE) != 0;
        backward += (flags & SP_LAUNCH_AFTER_BACKWARD) || (traits & SP_TRAIT_BACKWARD);
    }
    if (fed % cuts->rounds || backward % cuts->rounds)
        return false;
    loop->fed = fed;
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

static const struct sp_view_launch *around(const struct sp_view *view, const struct sp_loop *loop,
                                           uint32_t index)
{
    return &view->launches[loop->start + index % loop->period];
}

/* Whether `length` launches around `at` come twice in a row, and do a whole layer's products. */
static bool repeats_as_layer(const struct sp_view *view, const struct sp_loop *loop, uint32_t at,
                             uint32_t length)
{
    uint32_t first = at + loop->period;
    uint32_t end = first;
    while (end - first < length &&
           around(view, loop, end)->id == around(view, loop, end + length)->id)
        end++;
    while (end - first < length &&
           around(view, loop, first - 1)->id == around(view, loop, first - 1 + length)->id)
        first--;
    unsigned products = 0;
    for (uint32_t i = first; end - first == length && i < end; i++)
        products += (around(view, loop, i)->traits & SP_TRAIT_SHAPED) != 0;
    return products > 2;
}

/* Finds a stack too shallow to dominate the round, as in a small model with elaborate sampling. */
static bool has_stack(const struct sp_view *view, const struct sp_loop *loop)
{
    unsigned starts = 0;
    for (uint32_t at = 0; at < loop->period && starts < STACK_TRIALS; at++) {
        const struct sp_view_launch *launch = around(view, loop, at);
        if (!(launch->traits & SP_TRAIT_LAYER))
            continue;
        starts++;
        unsigned trials = 0;
        for (uint32_t length = 1; 2 * length < loop->period && trials < STACK_TRIALS; length++) {
            if (around(view, loop, at + length)->id != launch->id)
                continue;
            trials++;
            if (repeats_as_layer(view, loop, at, length))
                return true;
        }
    }
    return false;
}

static void characterise(const struct sp_view *view, struct sp_loop *loop)
{
    const struct sp_view_launch *round = &view->launches[loop->start];
    struct sp_kernel_set grams = {0};
    unsigned flags = 0;
    unsigned traits = 0;
    unsigned layer_launches = 0;
    unsigned layer_variety = 0;
    bool forward = false;
    loop->setup = loop->tuned = true;
    uint32_t second = round[loop->period - 1].id;
    uint32_t first = round[(2 * loop->period - 2) % loop->period].id;
    for (const struct sp_view_launch *launch = round; launch < round + loop->period; launch++) {
        bool is_new = sp_kernel_set_add(&grams, sp_gram(first, second, launch->id));
        first = second;
        second = launch->id;
        loop->variety += is_new;
        if (launch->traits & SP_TRAIT_LAYER) {
            layer_launches++;
            layer_variety += is_new;
        }
        flags |= launch->flags;
        traits |= launch->traits;
        forward |= !(launch->traits & (SP_TRAIT_BACKWARD | SP_TRAIT_OPTIMIZER | SP_TRAIT_SETUP));
        loop->tuned &= (launch->traits & (SP_TRAIT_TUNED | SP_TRAIT_SETUP)) != 0;
        loop->setup &= (launch->traits & SP_TRAIT_SETUP) != 0;
    }
    loop->graph = flags & SP_LAUNCH_GRAPH;
    loop->threaded = flags & SP_LAUNCH_AFTER_BACKWARD;
    loop->trains = forward && (loop->threaded || traits & (SP_TRAIT_BACKWARD | SP_TRAIT_OPTIMIZER));
    loop->nested = loop->period >= 2 * loop->variety;
    loop->traits = (uint8_t)traits;
    loop->deep = layer_launches >= MIN_DEEP_LAUNCHES &&
                 ((loop->nested && layer_launches >= 2 * layer_variety) || has_stack(view, loop));
}

static bool describe_loop(const struct sp_view *view, const struct cuts *cuts, struct sp_loop *loop)
{
    *loop = (struct sp_loop){.start = cuts->at[1],
                             .period = (uint32_t)(cuts->at[0] - cuts->at[1]),
                             .rounds = cuts->occurrences,
                             .even = cuts->shortest == cuts->longest,
                             .regular = is_regular(cuts)};
    if (cuts->occurrences == 2 && loop->period < cuts->longest) {
        loop->start = cuts->at[2];
        loop->period = cuts->longest;
    }
    /* The gram may have served a shorter loop earlier. */
    if (loop->rounds > cuts->span / cuts->shortest + 1U)
        loop->rounds = cuts->span / cuts->shortest + 1U;
    if (!rounds_agree(view, cuts, loop))
        return false;
    characterise(view, loop);
    return true;
}

/* Whether the outer loop began with work of its own, as a model does and logging does not. */
static bool opens_before(const struct sp_view *view, const struct sp_loop *outer,
                         const struct sp_loop *inner)
{
    for (uint32_t i = 0; i < view->length; i++) {
        const struct sp_view_launch *launch = &view->launches[i];
        if (!(launch->traits & SP_TRAIT_SETUP) && sp_kernel_set_has(&outer->kernels, launch->id))
            return !sp_kernel_set_has(&inner->kernels, launch->id);
    }
    return false;
}

/* Logging and updates make passes uneven too, but only another model changes their products. */
static bool has_unlike_passes(const struct sp_view *view, const struct sp_loop *loop)
{
    uint32_t first = 0;
    while (first < loop->period && !(around(view, loop, first)->flags & SP_LAUNCH_AFTER_BACKWARD))
        first++;
    uint32_t products = 0;
    uint32_t last_pass = UINT32_MAX;
    for (uint32_t i = first + 1; i <= first + loop->period; i++) {
        const struct sp_view_launch *launch = around(view, loop, i);
        products += (launch->traits & SP_TRAIT_SHAPED) != 0;
        if (!(launch->flags & SP_LAUNCH_AFTER_BACKWARD))
            continue;
        if (last_pass != UINT32_MAX && products != last_pass)
            return true;
        last_pass = products;
        products = 0;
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
    bool parts = inner->threaded ? one_input || (steadier && has_unlike_passes(view, outer))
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
    bool reports = !(inner->traits & MODEL_TRAITS) && outer->even && (own || inner->variety > 1) &&
                   repeats % ROUND_INTERVAL == 0;
    return inner->paced || inner->trains || inner->graph || wide || reports;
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
    if (found)
        measure_stem(view, loop);
    return found;
}
