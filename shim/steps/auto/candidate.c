#include "steps/auto/candidate.h"

enum {
    /* Turns to wait: each is more than the thing that the loop could be mistaken for. */
    STAGE_PATIENCE = 12, /* a stage of a convolutional network is a stack of layers too */
    GAN_PATIENCE = 16,
    MICRO_BATCH_PATIENCE = 66,
    SOLVER_PATIENCE = 64,
    LAYER_PATIENCE = 256,
    PROLOGUE_PATIENCE = 2000,

    MIN_LAYER_LAUNCHES = 5,
    SMALL_VARIETY = 4,
    FEW_SETUP_KERNELS = 8,
    MERIT_ROUNDS = 8, /* beyond this, length says little: prologues are long too */
};

static bool starts_after_capture(const struct sp_candidate *candidate,
                                 const struct sp_history *history)
{
    return history->captured &&
           candidate->origin <= history->captured_at + candidate->loop.period + SMALL_VARIETY;
}

bool sp_candidate_may_be_model(const struct sp_candidate *candidate)
{
    return candidate->loop.fed || candidate->loop.graph ||
           (candidate->loop.traits & ~(SP_TRAIT_SETUP | SP_TRAIT_MARKED));
}

void sp_candidate_update(struct sp_candidate *candidate, const struct sp_history *history)
{
    /* In a solver, `backward` is only a word. */
    uint64_t own_lane = sp_candidate_may_be_model(candidate) ? 0 : 1ULL << candidate->lane;
    candidate->autotunes = candidate->loop.tuned && history->tuned_variety > FEW_SETUP_KERNELS;
    candidate->leftover = !candidate->loop.trains && (history->backward_lanes & ~own_lane);
}

bool sp_candidate_find(struct sp_candidate *candidate, struct sp_view *view,
                       const struct sp_history *history, uint8_t lane, uint64_t from, uint64_t to,
                       bool ended)
{
    sp_view_fill(view, history, lane, from, to);
    sp_view_index(view);
    if (!sp_search(view, ended, &candidate->loop))
        return false;
    const struct sp_body *body = &candidate->body;
    candidate->body = sp_opening_find(view, &candidate->loop);
    candidate->origin = sp_view_position(view, body->origin_known ? body->origin : 0);
    candidate->lane = lane;
    candidate->fed_at_times = false;
    for (uint32_t i = body->origin + 1; i < view->length && !candidate->loop.fed; i++)
        candidate->fed_at_times |= (view->launches[i].flags & SP_LAUNCH_AFTER_UPLOAD) != 0;
    candidate->uploads = sp_history_at(history, view->base + sp_body_at(body, 0)->offset)->uploads;
    candidate->replay = candidate->loop.graph && !candidate->loop.threaded &&
                        starts_after_capture(candidate, history);
    /* A capture prepares its random numbers with the kernels that open each replay. */
    if (candidate->replay && candidate->origin < history->captured_at &&
        history->captured_at < history->end &&
        sp_history_at(history, history->captured_at)->id == sp_body_at(body, 0)->id)
        candidate->origin = history->captured_at;
    sp_candidate_update(candidate, history);
    return true;
}

/* A model's layers follow its embedding or stem; a loop over the whole model has no such thing. */
static bool may_be_layers(const struct sp_candidate *candidate)
{
    const struct sp_loop *loop = &candidate->loop;
    if (loop->trains || loop->deep || loop->graph)
        return false;
    /* Layers upload too, when they set up a cache or their weights are kept on the host. */
    if (loop->fed)
        return (loop->traits & SP_TRAIT_LAYER) && loop->stem > 1;
    if ((loop->traits & SP_TRAIT_FORWARD) && loop->variety <= SMALL_VARIETY && !loop->nested &&
        !loop->paced)
        return true;
    if ((loop->traits & SP_TRAIT_TUNED) && loop->stem >= SMALL_VARIETY)
        return true;
    return (loop->traits & SP_TRAIT_LAYER) && loop->period >= MIN_LAYER_LAUNCHES &&
           (!candidate->body.pristine || (loop->stem && !loop->paced));
}

static bool may_be_prologue(const struct sp_candidate *candidate)
{
    const struct sp_loop *loop = &candidate->loop;
    return loop->setup || candidate->autotunes ||
           (candidate->leftover && !loop->graph && !loop->deep && !loop->fed);
}

bool sp_candidate_is_suspect(const struct sp_candidate *candidate)
{
    const struct sp_loop *loop = &candidate->loop;
    if (may_be_prologue(candidate) || (may_be_layers(candidate) && !loop->paced))
        return true;
    /* The layers of a backward pass follow a forward pass of similar length. */
    if (loop->trains && !sp_candidate_surely_trains(candidate) &&
        loop->rounds * loop->period <= 3 * loop->outside)
        return true;
    bool local = loop->amid_model && loop->stem > FEW_SETUP_KERNELS &&
                 loop->rounds * loop->period < 2 * loop->outside;
    bool ragged = !loop->even && !loop->trains && loop->amid_model;
    return (local || ragged) && !loop->paced && !loop->threaded && !loop->deep && !loop->graph;
}

bool sp_candidate_is_plausible(const struct sp_candidate *candidate)
{
    const struct sp_loop *loop = &candidate->loop;
    return !sp_candidate_is_suspect(candidate) ||
           (loop->stem < SMALL_VARIETY && !candidate->leftover);
}

bool sp_candidate_surely_trains(const struct sp_candidate *candidate)
{
    const struct sp_loop *loop = &candidate->loop;
    return loop->trains && (loop->threaded || loop->fed || candidate->body.pristine ||
                            (loop->paced && loop->variety > 2));
}

/* Uploads, casts and plain arithmetic, as when weights are dequantised tensor by tensor. */
static bool may_be_loading(const struct sp_loop *loop)
{
    return loop->fed && !loop->graph && !loop->trains && loop->traits == SP_TRAIT_SETUP;
}

uint64_t sp_candidate_patience(const struct sp_candidate *candidate, bool updates)
{
    const struct sp_loop *loop = &candidate->loop;
    bool pristine = candidate->body.pristine;
    if (may_be_prologue(candidate) || may_be_loading(loop) || (loop->tuned && !loop->fed))
        return PROLOGUE_PATIENCE;
    if (sp_candidate_surely_trains(candidate) && !updates)
        return MICRO_BATCH_PATIENCE;
    if (sp_candidate_surely_trains(candidate))
        return candidate->fed_at_times && !loop->even ? GAN_PATIENCE : SP_PROMPT_TURNS;
    if (!loop->regular && !loop->fed && !loop->graph && loop->paced)
        return SOLVER_PATIENCE;
    if (loop->deep && !loop->paced && loop->stem)
        return STAGE_PATIENCE;
    if (loop->deep || candidate->replay || (loop->graph && pristine))
        return SP_PROMPT_TURNS;
    if (may_be_layers(candidate) || !loop->paced)
        return LAYER_PATIENCE;
    bool takes_input = loop->fed && loop->variety >= (pristine ? 2 : SMALL_VARIETY);
    bool model = pristine && (loop->traits & SP_TRAIT_LAYER);
    return takes_input || model ? SP_PROMPT_TURNS : SOLVER_PATIENCE;
}

bool sp_candidate_ages_well(const struct sp_candidate *candidate)
{
    return !candidate->loop.trains && !candidate->loop.tuned && !may_be_layers(candidate) &&
           !may_be_loading(&candidate->loop) && !sp_candidate_is_suspect(candidate);
}

uint64_t sp_candidate_merit(const struct sp_candidate *candidate)
{
    const struct sp_loop *loop = &candidate->loop;
    uint64_t merit = loop->rounds < MERIT_ROUNDS ? loop->rounds : MERIT_ROUNDS;
    merit *= loop->setup ? 0 : loop->variety + (loop->graph ? SP_GRAPH_VARIETY : 0);
    merit *= (loop->paced && !loop->tuned) || loop->graph ? 4 : 1;
    return merit * (loop->trains ? 8 : 1);
}

bool sp_candidate_is_same(const struct sp_candidate *a, const struct sp_candidate *b)
{
    bool alike =
        2 * a->loop.variety < 3 * b->loop.variety && 2 * b->loop.variety < 3 * a->loop.variety;
    alike &= 2 * a->body.length < 3 * b->body.length && 2 * b->body.length < 3 * a->body.length;
    return alike && a->loop.trains == b->loop.trains &&
           sp_kernel_set_draws_on(&a->loop.kernels, &b->loop.kernels) &&
           sp_kernel_set_draws_on(&b->loop.kernels, &a->loop.kernels);
}

bool sp_candidate_encloses(const struct sp_candidate *outer, const struct sp_candidate *inner)
{
    return outer->lane == inner->lane && 2 * outer->loop.period > 3 * inner->loop.period &&
           sp_kernel_set_draws_on(&inner->loop.kernels, &outer->loop.kernels);
}

bool sp_candidate_evaluates(const struct sp_candidate *candidate,
                            const struct sp_candidate *training, uint32_t forward)
{
    const struct sp_loop *loop = &candidate->loop;
    if (loop->trains || loop->tuned || 3 * loop->period < forward)
        return false;
    if (loop->deep || (loop->fed && (loop->variety >= SMALL_VARIETY || loop->graph)))
        return true;
    /* Per-tensor updates and logging also reuse training's kernels, but multiply no matrices. */
    bool model = loop->fed || (loop->traits & (SP_TRAIT_SHAPED | SP_TRAIT_FORWARD));
    return model && loop->variety > 1 && 2 * loop->period >= forward &&
           sp_kernel_set_draws_on(&loop->kernels, &training->loop.kernels);
}
