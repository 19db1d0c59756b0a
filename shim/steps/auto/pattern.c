#include "steps/auto/pattern.h"

#include <string.h>

enum {
    MAX_GRAMS = (1 << SP_PATTERN_LOG_GRAMS) * 3 / 4
};

static uint32_t id_at(const struct sp_body *body, uint32_t offset)
{
    return sp_body_at(body, offset < body->length ? offset : offset % body->length)->id;
}

static uint32_t gram_ending_at(const struct sp_body *body, uint32_t offset)
{
    uint32_t start = offset >= 2 ? offset - 2 : offset + 2 * body->length - 2;
    return sp_gram(id_at(body, start), id_at(body, start + 1), id_at(body, start + 2));
}

static void learn_grams(struct sp_pattern *pattern, const struct sp_body *body)
{
    uint32_t count = 0;
    for (uint32_t offset = 0; offset < body->length; offset++) {
        uint32_t key = gram_ending_at(body, offset);
        struct sp_pattern_gram *gram = sp_pattern_slot(pattern, key);
        if (gram->key) {
            pattern->landmarks -= gram->landmark != SP_NO_LANDMARK;
            gram->landmark = SP_NO_LANDMARK;
        } else if (count++ < MAX_GRAMS) {
            gram->key = key;
            /* The first two grams reach back into the pass before. */
            gram->landmark = offset >= 2 ? (uint16_t)offset : SP_NO_LANDMARK;
            pattern->landmarks += offset >= 2;
        }
    }
}

static bool echoes_head(const struct sp_pattern *pattern, const struct sp_body *body, uint32_t at)
{
    for (uint32_t i = 0; i < pattern->head_length; i++) {
        if (id_at(body, at + i) != id_at(body, i))
            return false;
    }
    return true;
}

static void learn_head(struct sp_pattern *pattern, const struct sp_body *body)
{
    /* At most half of a short body, so that a pass is recognised before it ends. */
    uint32_t half = (body->length + 1) / 2;
    pattern->head_length = half < SP_HEAD_LENGTH ? half : SP_HEAD_LENGTH;
    for (uint32_t i = 0; i < pattern->head_length; i++)
        pattern->head[i] = id_at(body, pattern->head_length - 1 - i);

    uint8_t pause = sp_body_at(body, 0)->flags & SP_LAUNCH_AFTER_PAUSE;
    for (uint32_t offset = 1; offset < body->length; offset++) {
        if (echoes_head(pattern, body, offset)) {
            pattern->last_echo = offset + pattern->head_length - 1;
            pause &= (uint8_t)~sp_body_at(body, offset)->flags;
        }
    }
    if (!pattern->last_echo)
        return;
    pattern->blind = true;
    for (uint32_t offset = pattern->last_echo + 1; offset < body->length; offset++) {
        if (sp_pattern_slot(pattern, gram_ending_at(body, offset))->landmark != SP_NO_LANDMARK)
            pattern->blind = false;
    }
    if (pause) {
        pattern->head_pause = pause & SP_LAUNCH_AFTER_UPLOAD ? SP_LAUNCH_AFTER_UPLOAD : pause;
        pattern->last_echo = 0;
        pattern->blind = false;
    }
}

void sp_pattern_learn(struct sp_pattern *pattern, const struct sp_body *body, uint8_t uploads)
{
    memset(pattern, 0, sizeof *pattern);
    pattern->length = body->length;
    pattern->forward = 1;
    pattern->uploads = uploads;
    pattern->pause =
        uploads ? SP_LAUNCH_AFTER_UPLOAD : sp_body_at(body, 0)->flags & SP_LAUNCH_AFTER_SYNC;
    while (pattern->forward < body->length &&
           !sp_view_launch_shows_backward(sp_body_at(body, pattern->forward)))
        pattern->forward++;
    for (uint32_t offset = pattern->forward * 3 / 4 + 1; offset < pattern->forward; offset++)
        pattern->late_pause |= (sp_body_at(body, offset)->flags & SP_LAUNCH_AFTER_PAUSE) != 0;
    for (uint32_t offset = 0; offset < body->length; offset++) {
        const struct sp_view_launch *launch = sp_body_at(body, offset);
        sp_kernel_set_add(&pattern->kernels, launch->id);
        pattern->graph |= launch->flags & SP_LAUNCH_GRAPH;
        pattern->tail = launch->id;
        if (offset && (launch->flags & SP_LAUNCH_AFTER_UPLOAD))
            sp_kernel_set_add(&pattern->fed_inside, launch->id);
        pattern->shaped += offset < pattern->forward && (launch->traits & SP_TRAIT_SHAPED);
    }
    pattern->read_tail = sp_body_at(body, 0)->flags & SP_LAUNCH_AFTER_SYNC;
    for (uint32_t offset = 1; offset < body->length; offset++) {
        if (sp_body_at(body, offset)->flags & SP_LAUNCH_AFTER_SYNC)
            pattern->read_tail &= sp_body_at(body, offset - 1)->id != pattern->tail;
    }
    learn_grams(pattern, body);
    learn_head(pattern, body);
}
