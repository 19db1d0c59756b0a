#include "steps/auto/opening.h"

enum {
    CONVINCING_MATCH = 16, /* launches; code that only shares a few kernels diverges sooner */
    SOLVER_MATCH = 5,      /* its kernels are its own, but its inner loop varies in length */
    MIN_NEARBY = 3,
    MAX_AGREEMENT = 64,
    MAX_LOGGING = 8,
};

static const struct sp_view_launch *ahead(const struct sp_body *body, uint32_t distance)
{
    return sp_body_at(body, distance % body->period);
}

static const struct sp_view_launch *behind(const struct sp_body *body, uint32_t distance)
{
    return sp_body_at(body, body->period - distance % body->period);
}

/* `distance` is at most the period. */
static void move_back(struct sp_body *body, uint32_t distance)
{
    body->opening += body->opening < distance ? body->period : 0;
    body->opening -= distance;
}

/* Prologues are full of such grams, so their first appearance says nothing about the loop. */
static bool opens_blandly(const struct sp_body *body)
{
    bool bland = true;
    for (uint32_t i = 0; i < 3; i++)
        bland &= (ahead(body, i)->traits & (SP_TRAIT_SETUP | SP_TRAIT_TUNED)) != 0;
    /* The fill that starts a backward pass could pass for the prologue's last. */
    bland |= (ahead(body, 0)->traits & SP_TRAIT_SETUP) &&
             ((ahead(body, 1)->flags | ahead(body, 2)->flags) & SP_LAUNCH_AFTER_BACKWARD);
    return bland || (ahead(body, 0)->id == ahead(body, 1)->id &&
                     ahead(body, 1)->id == ahead(body, 2)->id && body->period >= CONVINCING_MATCH);
}

/* Whether the launches from the origin on are the body's, at least up to its backward pass. */
static bool origin_matches(const struct sp_view *view, const struct sp_body *body, uint32_t needed)
{
    for (uint32_t i = 0; i < needed && i < body->period; i++) {
        if (body->origin + i >= view->length)
            return false;
        const struct sp_view_launch *launch = &view->launches[body->origin + i];
        if (i > MIN_NEARBY && (launch->flags & ahead(body, i)->flags & SP_LAUNCH_AFTER_BACKWARD))
            return true;
        if (launch->id != ahead(body, i)->id)
            return false;
    }
    return true;
}

static uint32_t gram_at(const struct sp_body *body, uint32_t index)
{
    uint32_t second = index + 1 < body->period ? index + 1 : 0;
    uint32_t third = second + 1 < body->period ? second + 1 : 0;
    return sp_gram(body->cycle[index].id, body->cycle[second].id, body->cycle[third].id);
}

static uint32_t first_start(const struct sp_view *view, const struct sp_body *body, uint32_t index)
{
    return sp_view_first_start(view, gram_at(body, index));
}

/* How common the rarest gram just before `index` is. What lies between two passes is rare. */
static uint32_t rarest_before(const struct sp_view *view, const struct sp_body *body,
                              uint32_t index)
{
    uint32_t rarest = UINT16_MAX;
    for (uint32_t back = 1; back <= MIN_NEARBY; back++) {
        uint32_t at = (index + MIN_NEARBY * body->period - back) % body->period;
        uint32_t count = sp_view_occurrences(view, gram_at(body, at));
        rarest = count < rarest ? count : rarest;
    }
    return rarest;
}

/* For how many launches the first pass agrees with the cycle from `index` on. */
static uint32_t agreement(const struct sp_view *view, const struct sp_body *body, uint32_t index)
{
    uint32_t length = 0;
    while (
        length < body->period && length < MAX_AGREEMENT && body->origin + length < view->length &&
        view->launches[body->origin + length].id == body->cycle[(index + length) % body->period].id)
        length++;
    return length;
}

/*
 * The program entered the loop at its top, so the cycle opens with the gram that appeared first.
 * A gram that each layer repeats opens it after a pause, or where it goes on as it first did, or
 * after launches that no layer repeats, or else after its longest absence.
 */
static bool open_at_earliest_gram(const struct sp_view *view, struct sp_body *body, bool choosy)
{
    uint32_t last = 0;
    body->origin = UINT32_MAX;
    for (body->opening = 0; body->opening < body->period; body->opening++) {
        uint32_t first = first_start(view, body, body->opening);
        if (first <= body->origin && !(choosy && opens_blandly(body))) {
            body->origin = first;
            last = body->opening;
        }
    }
    body->opening = last;
    if (body->origin >= view->length)
        return false;

    uint64_t best_score = 0;
    uint32_t previous = last;
    for (uint32_t i = 0; i <= last; i++) {
        if (first_start(view, body, i) != body->origin)
            continue;
        uint64_t score = previous < i ? i - previous : i + body->period - previous;
        score += body->cycle[i].flags & SP_LAUNCH_AFTER_SYNC ? body->period / 2 : 0;
        if (4 * rarest_before(view, body, i) < sp_view_occurrences(view, gram_at(body, i)))
            score += 1ULL << 24;
        score += (uint64_t)agreement(view, body, i) << 32;
        score += body->cycle[i].flags & SP_LAUNCH_AFTER_UPLOAD ? 1ULL << 48 : 0;
        if (score > best_score) {
            best_score = score;
            body->opening = i;
        }
        previous = i;
    }
    return true;
}

/* Bland grams were passed over, but the body may open with some. */
static void include_bland_opening(const struct sp_view *view, struct sp_body *body)
{
    for (uint32_t moved = 1; moved < body->period && body->origin > 0; moved++) {
        const struct sp_view_launch *before = &view->launches[body->origin - 1];
        if (before->id != behind(body, 1)->id || (before[1].flags & SP_LAUNCH_AFTER_PAUSE) ||
            (ahead(body, 0)->flags & (SP_LAUNCH_AFTER_PAUSE | SP_LAUNCH_AFTER_BACKWARD)))
            return;
        move_back(body, 1);
        body->origin--;
    }
}

/* A body shorter than a gram does not show in its first pass if logging follows that one. */
static void include_lone_pass(const struct sp_view *view, struct sp_body *body)
{
    for (uint32_t back = body->period + 1; back <= body->origin && back <= MAX_LOGGING; back++) {
        const struct sp_view_launch *first = &view->launches[body->origin - back];
        if (first->id == ahead(body, 0)->id &&
            first[body->period - 1].id == ahead(body, body->period - 1)->id) {
            body->origin -= back;
            return;
        }
    }
}

static bool move_back_to_flag(struct sp_body *body, uint8_t flag, uint32_t limit)
{
    for (uint32_t distance = 0; distance <= limit && distance < body->period; distance++) {
        if (behind(body, distance)->flags & flag) {
            move_back(body, distance);
            body->origin_known &= distance == 0;
            return true;
        }
        /* An upload ahead of the backward pass fetches the next batch early. */
        if (behind(body, distance)->flags & SP_LAUNCH_AFTER_BACKWARD)
            break;
    }
    return false;
}

/* The end of set-up or of a prefill may be the body's end too, and then looks like its start. */
static bool skip_false_start(const struct sp_view *view, struct sp_body *body, uint32_t limit)
{
    if (ahead(body, 0)->flags & SP_LAUNCH_AFTER_PAUSE)
        return false;
    for (uint32_t distance = 1; distance <= limit && distance < body->period; distance++) {
        uint8_t pause = ahead(body, distance)->flags & SP_LAUNCH_AFTER_PAUSE;
        if (!pause || body->origin + distance >= view->length)
            continue;
        bool paused_first_time = view->launches[body->origin + distance].flags & pause;
        if (paused_first_time && !(pause & SP_LAUNCH_AFTER_UPLOAD) &&
            (body->pristine || (view->launches[body->origin].flags & SP_LAUNCH_AFTER_PAUSE)))
            return false;
        move_back(body, body->period - distance);
        body->origin += distance;
        return true;
    }
    return false;
}

/* The sampling that ends an eager prefill is also the end of each replay, not its start. */
static bool skip_shared_tail(const struct sp_view *view, struct sp_body *body)
{
    for (uint32_t distance = 0; distance < body->period && body->origin + distance < view->length;
         distance++) {
        if (ahead(body, distance)->flags & (SP_LAUNCH_AFTER_PAUSE | SP_LAUNCH_GRAPH)) {
            move_back(body, body->period - distance);
            body->origin += distance;
            return distance > 0;
        }
    }
    return false;
}

/* In training, an iteration opens with the first upload since the update, or else right after. */
static bool move_back_to_update(struct sp_body *body)
{
    uint32_t upload = UINT32_MAX;
    for (uint32_t distance = 0; distance < body->period; distance++) {
        const struct sp_view_launch *launch = behind(body, distance);
        if (launch->flags & SP_LAUNCH_AFTER_UPLOAD)
            upload = distance;
        bool after_update = behind(body, distance + 1)->traits & SP_TRAIT_OPTIMIZER;
        if (after_update && upload == UINT32_MAX)
            upload = distance;
        if (after_update || sp_view_launch_shows_backward(launch))
            break;
    }
    if (upload == UINT32_MAX)
        return false;
    move_back(body, upload);
    body->origin_known &= upload == 0;
    return true;
}

/* A first iteration that ran in another way, as before compilation, shares only its optimizer. */
static bool move_past_update(const struct sp_view *view, struct sp_body *body)
{
    uint32_t past = 0;
    for (uint32_t distance = 0; distance < body->period; distance++) {
        const struct sp_view_launch *launch = ahead(body, distance);
        if (distance &&
            (sp_view_launch_shows_backward(launch) || (launch->flags & SP_LAUNCH_AFTER_UPLOAD)))
            break;
        if (launch->traits & SP_TRAIT_OPTIMIZER)
            past = distance + 1;
    }
    if (!past || body->origin + past >= view->length)
        return false;
    move_back(body, body->period - past);
    body->origin += past;
    body->origin_known = body->second = true;
    return true;
}

/* Where a first pass with a head of its own began, given that the usual head is `moved` long. */
static uint32_t variant_origin(const struct sp_view *view, uint32_t matched_at, uint32_t moved)
{
    for (uint32_t distance = 0; distance <= 2 * moved + CONVINCING_MATCH && distance <= matched_at;
         distance++) {
        if (view->launches[matched_at - distance].flags & SP_LAUNCH_AFTER_PAUSE)
            return matched_at - distance;
    }
    return matched_at > moved ? matched_at - moved : 0;
}

static bool only_setup_before(const struct sp_view *view, uint32_t index)
{
    while (index > 0 && (view->launches[index - 1].traits & SP_TRAIT_SETUP))
        index--;
    return index == 0;
}

static bool repeats_forward(const struct sp_body *body, uint32_t at, uint32_t forward)
{
    if ((ahead(body, at)->flags ^ ahead(body, 0)->flags) & SP_LAUNCH_AFTER_UPLOAD)
        return false;
    for (uint32_t i = 0; i < forward; i++) {
        const struct sp_view_launch *launch = sp_body_at(body, at + i);
        if (launch->id != sp_body_at(body, i)->id && !(launch->traits & SP_TRAIT_SHAPED))
            return false;
    }
    return true;
}

/* Where the model is next run on a fresh upload, as an evaluation does; else the cycle's end. */
static uint32_t next_input(const struct sp_body *body, uint32_t forward)
{
    for (uint32_t at = forward; at + forward / 2 + MIN_NEARBY < body->period; at++) {
        if ((sp_body_at(body, at)->flags & SP_LAUNCH_AFTER_UPLOAD) &&
            repeats_forward(body, at, MIN_NEARBY))
            return at;
    }
    return body->period;
}

/*
 * If each backward pass in the cycle follows the same forward pass, the cycle is several passes:
 * micro-batches, or steps and then logging or evaluation. The shortest is the model for the rest.
 */
static void narrow_to_pass(struct sp_body *body)
{
    uint32_t forward = 1;
    while (forward < body->period && !(sp_body_at(body, forward)->flags & SP_LAUNCH_AFTER_BACKWARD))
        forward++;
    uint32_t start = 0;
    uint32_t shortest_start = 0;
    uint32_t shortest = UINT32_MAX;
    body->length = body->period;
    for (uint32_t i = forward + 1; i < body->period; i++) {
        if (!(sp_body_at(body, i)->flags & SP_LAUNCH_AFTER_BACKWARD))
            continue;
        if (i < start + 2 * forward || !repeats_forward(body, i - forward, forward))
            return;
        if (i - forward - start < shortest) {
            shortest = i - forward - start;
            shortest_start = start;
        }
        start = i - forward;
    }
    if (!start) {
        body->length = next_input(body, forward);
    } else if (body->period - start < shortest) {
        body->length = body->period - start;
        move_back(body, body->length);
    } else {
        body->length = shortest;
        move_back(body, body->period - shortest_start);
    }
}

/* Other code that ran earlier may share the middle of the body, so ask the body's structure. */
static void move_back_to_top(const struct sp_view *view, const struct sp_loop *loop,
                             struct sp_body *body, bool convincing)
{
    uint32_t nearby = body->period / 8 > MIN_NEARBY ? body->period / 8 : MIN_NEARBY;
    uint32_t earliest = body->opening;
    bool pristine = body->pristine;
    bool placed = !pristine && loop->trains && move_back_to_update(body);
    if (!placed && !pristine && body->period >= CONVINCING_MATCH)
        placed = move_back_to_flag(body, SP_LAUNCH_AFTER_UPLOAD, nearby) ||
                 move_back_to_flag(body, SP_LAUNCH_AFTER_SYNC, nearby);
    if (!placed && !convincing)
        placed = move_back_to_flag(body, SP_LAUNCH_AFTER_UPLOAD, pristine ? nearby : body->period);
    if (!placed && !convincing && !pristine)
        move_back_to_flag(body, SP_LAUNCH_AFTER_SYNC, body->period);

    if ((convincing || loop->deep) && !body->origin_known && !loop->trains) {
        uint32_t moved = (earliest + body->period - body->opening) % body->period;
        uint32_t origin = variant_origin(view, body->origin, moved < nearby ? moved : nearby);
        /* With no pause to go by, the other passes are taken to have a head as long as the first's.
         */
        if (!moved && !(ahead(body, 0)->flags & SP_LAUNCH_AFTER_PAUSE) &&
            body->origin - origin <= nearby && nearby <= body->period)
            move_back(body, body->origin - origin);
        body->origin = origin;
        body->origin_known = true;
    }
}

struct sp_body sp_opening_find(const struct sp_view *view, const struct sp_loop *loop)
{
    struct sp_body body = {.cycle = &view->launches[loop->start], .period = loop->period};
    if (!open_at_earliest_gram(view, &body, true) && !open_at_earliest_gram(view, &body, false))
        body.origin = loop->start;
    include_bland_opening(view, &body);

    bool is_solver = !loop->even && !loop->trains && !(loop->traits & ~SP_TRAIT_SETUP);
    bool convincing = origin_matches(view, &body, is_solver ? SOLVER_MATCH : CONVINCING_MATCH);
    body.pristine = only_setup_before(view, body.origin);
    body.origin_known = body.pristine || convincing;

    bool may_be_in_tail =
        !body.pristine && loop->threaded && !(ahead(&body, 0)->flags & SP_LAUNCH_AFTER_UPLOAD);
    bool placed = may_be_in_tail && move_past_update(view, &body);
    if (loop->graph && !loop->trains && convincing && !body.pristine &&
        !(view->launches[body.origin].flags & SP_LAUNCH_AFTER_PAUSE))
        placed = skip_shared_tail(view, &body);
    if (!placed && !skip_false_start(view, &body, body.period / 8 + 1))
        move_back_to_top(view, loop, &body, convincing);
    if ((body.period == 1 || body.period == 2) && body.origin_known && !loop->graph && !loop->setup)
        include_lone_pass(view, &body);
    narrow_to_pass(&body);
    return body;
}
