#include "steps/auto/tracker.h"

#include "base/compiler.h"
#include "steps/auto/passes.h"

enum {
    REPEATS_FOR_NEW_PASS = 3, /* fewer may be logging code that shares a few kernels */
    MIN_PASS_LENGTH = 8,      /* at most; an eighth of the pattern if that is less */
    MIN_STRAY = 4,
    /* An eager pass: 3 normalisation or attention kernels, or 12 others after an upload. */
    LAYER_EVIDENCE = 4,
    EAGER_EVIDENCE = 12,
};

/* Where the head of `pattern` began, if the launch at `position` completes it; else SP_NEVER. */
static uint64_t head_start(const struct sp_tracker *tracker, const struct sp_pattern *pattern,
                           uint64_t position)
{
    if (!pattern->length || sp_history_at(tracker->history, position)->id != pattern->head[0])
        return SP_NEVER;
    uint64_t start = position;
    for (uint32_t i = 1; i < pattern->head_length; i++) {
        if (tracker->ids[i - 1] != pattern->head[i])
            return SP_NEVER;
        start = tracker->positions[i - 1];
    }
    if (start < sp_tracker_floor(tracker))
        return SP_NEVER;
    bool paused = sp_history_at(tracker->history, start)->flags & pattern->head_pause;
    return paused || !pattern->head_pause ? start : SP_NEVER;
}

/* An evaluation may leave the pattern before any landmark shows that it is past the head's likes.
 */
static bool ends_evaluation(const struct sp_tracker *tracker)
{
    const struct sp_pattern *pattern = tracker->pattern;
    const struct sp_open_pass *pass = &tracker->pass;
    if (pass->departure == SP_NEVER || !pattern->last_echo || pattern->head_length < 2 ||
        pattern->forward == pattern->length || pass->first_backward != SP_NEVER ||
        pass->length <= pattern->last_echo + pattern->head_length)
        return false;
    uint64_t head = tracker->positions[pattern->head_length - 2];
    return sp_history_at(tracker->history, head)->flags & SP_LAUNCH_AFTER_PAUSE;
}

static bool expects_head(const struct sp_tracker *tracker)
{
    const struct sp_pattern *pattern = tracker->pattern;
    const struct sp_open_pass *pass = &tracker->pass;
    if (!tracker->running)
        return true;
    if (pass->awaits_head && 2 * pass->length < pattern->forward)
        return false;
    if (ends_evaluation(tracker))
        return true;
    if (pattern->blind)
        return pass->length + 1 >= pattern->length + pattern->head_length;
    if (!pattern->last_echo)
        return pass->length >= SP_MIN(pattern->forward / 8, MIN_PASS_LENGTH);
    return pass->progress > pattern->last_echo ||
           (pass->first_backward != SP_NEVER && pattern->last_echo < pattern->forward);
}

bool sp_tracker_sees_head(const struct sp_tracker *tracker, uint64_t position)
{
    return sp_history_at(tracker->history, position)->lane == tracker->lane &&
           head_start(tracker, tracker->pattern, position) != SP_NEVER && expects_head(tracker);
}

static void depart(struct sp_tracker *tracker)
{
    struct sp_open_pass *pass = &tracker->pass;
    if (pass->departure == SP_NEVER) {
        pass->departure = sp_tracker_floor(tracker);
        pass->length_at_departure = pass->length;
        pass->departed = true;
    }
}

/* The position `distance` of the lead thread's launches before `position`, or else `floor`. */
static uint64_t go_back(const struct sp_tracker *tracker, uint64_t position, uint32_t distance,
                        uint64_t floor)
{
    uint64_t found = position;
    for (uint64_t at = position; at > floor && distance; at--) {
        if (sp_history_at(tracker->history, at - 1)->lane == tracker->lane) {
            found = at - 1;
            distance--;
        }
    }
    return found;
}

static uint64_t first_pause(const struct sp_tracker *tracker, uint64_t from, uint64_t last,
                            uint8_t pause)
{
    for (uint64_t at = from; at <= last; at++) {
        const struct sp_launch *launch = sp_history_at(tracker->history, at);
        if (launch->lane == tracker->lane && (launch->flags & pause))
            return at;
    }
    return SP_NEVER;
}

/* Opens a pass that lacks the usual head, and remembers its own if an upload marks it. */
static void open_variant(struct sp_tracker *tracker, uint64_t start, uint64_t position)
{
    const struct sp_launch *first = sp_history_at(tracker->history, start);
    if (first->uploads && !sp_kernel_set_has(&tracker->pattern->fed_inside, first->id)) {
        tracker->variant_head = first->id;
        tracker->has_variant = true;
    }
    sp_passes_open(tracker, tracker->pattern, start,
                   sp_passes_lead_launches(tracker, start, position));
}

/* A prompt is uploaded and prepared ahead of the usual head, and that belongs to its prefill. */
static uint64_t preamble_start(const struct sp_tracker *tracker, uint64_t head)
{
    const struct sp_pattern *pattern = tracker->pattern;
    if (tracker->tally->trains || !tracker->running || tracker->pass.departure == SP_NEVER)
        return SP_NEVER;
    uint64_t earliest = go_back(tracker, head, pattern->length / 4, sp_tracker_floor(tracker));
    uint64_t upload = first_pause(tracker, earliest, head, SP_LAUNCH_AFTER_UPLOAD);
    bool is_own = upload < head && !sp_kernel_set_has(&pattern->fed_inside,
                                                      sp_history_at(tracker->history, upload)->id);
    return is_own ? upload : SP_NEVER;
}

/* The head was missed, perhaps because a new shape changed its kernels: go back from a landmark. */
static void open_before_landmark(struct sp_tracker *tracker, uint64_t position, uint32_t offset)
{
    uint64_t floor = tracker->running ? sp_tracker_floor(tracker) : tracker->pass.start;
    floor = SP_MAX(floor, sp_history_oldest(tracker->history));
    uint64_t earliest = go_back(tracker, position, offset + offset / 4 + SP_HEAD_LENGTH, floor);
    uint64_t start = first_pause(tracker, earliest, position, tracker->pattern->pause);
    if (start == SP_NEVER)
        start = go_back(tracker, position, offset, floor);
    open_variant(tracker, SP_MIN(start, preamble_start(tracker, start)), position);
}

/* A prefill may share no landmark with the decode passes. It is judged once it is half done. */
static void weigh_stray(struct sp_tracker *tracker, uint64_t position)
{
    const struct sp_open_pass *pass = &tracker->pass;
    const struct sp_pattern *pattern = tracker->pattern;
    bool trained = pass->first_backward != SP_NEVER;
    if (!tracker->running ||
        sp_tracker_strayed(tracker) != SP_MAX(pattern->forward / 2, MIN_STRAY) ||
        !(trained || 4 * pass->length_at_departure >= 3 * (uint64_t)pattern->forward))
        return;
    uint64_t floor = sp_tracker_floor(tracker);
    uint64_t start = first_pause(tracker, floor, position, SP_LAUNCH_AFTER_UPLOAD);
    if (start == SP_NEVER && !trained)
        start = first_pause(tracker, floor, position, SP_LAUNCH_AFTER_SYNC);
    if (start == SP_NEVER && !trained && !pattern->pause && pass->length > pattern->length)
        start = go_back(tracker, position, (uint32_t)(pass->length - pattern->length), floor);
    if (start != SP_NEVER && sp_passes_run_same_model(tracker, start, position))
        open_variant(tracker, start, position);
}

/* A model run kernel by kernel among replays of its graph, as a prefill is, is a pass too. */
static void weigh_eager(struct sp_tracker *tracker, const struct sp_launch *launch,
                        uint64_t position)
{
    struct sp_open_pass *pass = &tracker->pass;
    const struct sp_pattern *pattern = tracker->pattern;
    bool foreign = !sp_kernel_set_has(&pattern->kernels, launch->id);
    bool sets_up = !tracker->running && !pass->eager_evidence && (launch->traits & SP_TRAIT_SETUP);
    if ((launch->flags & SP_LAUNCH_GRAPH) || sets_up) {
        pass->eager_start = SP_NEVER;
    } else if (pass->eager_start == SP_NEVER) {
        bool after_tail =
            tracker->ids[0] == pattern->tail || tracker->ids[0] == tracker->eager_tail;
        bool ended = after_tail && (launch->flags & SP_LAUNCH_AFTER_PAUSE);
        bool work = foreign && !(launch->traits & SP_TRAIT_SETUP);
        if (pass->eager ? ended : work || launch->uploads) {
            pass->eager_start = position;
            pass->eager_evidence = 0;
        }
    } else if (foreign) {
        bool fed = sp_history_at(tracker->history, pass->eager_start)->uploads;
        pass->eager_evidence += launch->traits & SP_TRAIT_LAYER
                                    ? LAYER_EVIDENCE
                                    : fed && !(launch->traits & SP_TRAIT_SETUP);
        if (pass->eager_evidence < EAGER_EVIDENCE)
            return;
        uint64_t floor = tracker->running ? sp_tracker_floor(tracker) : pass->eager_start;
        open_variant(tracker, SP_MAX(pass->eager_start, floor), position);
        pass->eager = true;
    }
}

/* Whatever ends as the body does is a pass too, if it takes an upload or is about as long. */
static void weigh_tail(struct sp_tracker *tracker, const struct sp_launch *launch,
                       uint64_t position)
{
    struct sp_open_pass *pass = &tracker->pass;
    if (!tracker->running && pass->after_tail == SP_NEVER && launch->uploads &&
        !(launch->traits & SP_TRAIT_SETUP))
        pass->after_tail = position;
    if (!(launch->flags & SP_LAUNCH_AFTER_SYNC) || tracker->ids[0] != tracker->pattern->tail ||
        pass->after_tail == position)
        return;
    uint64_t from = pass->after_tail;
    if (from != SP_NEVER && from >= sp_history_oldest(tracker->history)) {
        uint64_t start = first_pause(tracker, from, position - 1, SP_LAUNCH_AFTER_UPLOAD);
        uint64_t length = sp_passes_lead_launches(tracker, from, position);
        uint64_t usual = tracker->pattern->length;
        if (start == SP_NEVER && usual >= MIN_PASS_LENGTH && 4 * length >= 3 * usual &&
            length <= 2 * usual)
            start = from;
        if (start != SP_NEVER && (!tracker->running || start >= sp_tracker_floor(tracker)))
            sp_passes_open(tracker, tracker->pattern, start,
                           sp_passes_lead_launches(tracker, start, position));
    }
    pass->after_tail = position;
}

static void take_landmark(struct sp_tracker *tracker, struct sp_pattern_gram *gram,
                          uint64_t position)
{
    struct sp_open_pass *pass = &tracker->pass;
    uint32_t landmarks = tracker->pattern->landmarks;
    if (tracker->running && gram->seen_in == tracker->serial) {
        depart(tracker);
        /* Autotuning also repeats landmarks, but before the pass has got far. */
        if (++pass->repeats < REPEATS_FOR_NEW_PASS || 4 * pass->landmarks < landmarks ||
            2 * gram->landmark > pass->progress + 2 * REPEATS_FOR_NEW_PASS)
            return;
        open_before_landmark(tracker, position, gram->landmark);
    } else if (!tracker->running && gram->seen_in != tracker->serial &&
               pass->landmarks + 1 >= SP_MIN(REPEATS_FOR_NEW_PASS, landmarks)) {
        open_before_landmark(tracker, position, gram->landmark);
    }
    pass->landmarks += gram->seen_in != tracker->serial;
    gram->seen_in = tracker->serial;
    if (gram->landmark > pass->progress) {
        pass->progress = gram->landmark;
        pass->departure = SP_NEVER;
        pass->repeats = 0;
    }
}

static void take_traits(struct sp_tracker *tracker, const struct sp_launch *launch,
                        uint64_t position)
{
    struct sp_open_pass *pass = &tracker->pass;
    if (sp_launch_is_backward(launch, tracker->lane)) {
        pass->last_backward = position;
        if (pass->first_backward == SP_NEVER) {
            pass->first_backward = position;
            tracker->forward_foreign = pass->foreign;
            /* Multi-tensor kernels ahead of the backward pass were no update. */
            pass->first_optimizer = SP_NEVER;
            if (tracker->running)
                sp_tally_backward(tracker->tally);
        }
    }
    if ((launch->traits & SP_TRAIT_OPTIMIZER) && pass->first_optimizer == SP_NEVER &&
        tracker->pattern->length > 1)
        pass->first_optimizer = position;
}

static bool take_head(struct sp_tracker *tracker, uint64_t position, bool foreign)
{
    struct sp_pattern *pattern = tracker->pattern;
    uint64_t start = head_start(tracker, pattern, position);
    if (start == SP_NEVER || !expects_head(tracker)) {
        if (!foreign && tracker->running && tracker->pass.departure == SP_NEVER)
            return false;
        pattern = &tracker->patterns[pattern == tracker->patterns ? SP_ROLE_SIDE : SP_ROLE_MAIN];
        start = start == SP_NEVER ? head_start(tracker, pattern, position) : SP_NEVER;
        if (start == SP_NEVER || start < tracker->origin)
            return false;
    }
    uint64_t upload = pattern == tracker->pattern ? preamble_start(tracker, start) : SP_NEVER;
    if (upload != SP_NEVER) {
        open_variant(tracker, upload, position);
        return true;
    }
    sp_passes_open(tracker, pattern, start, pattern->head_length - 1);
    tracker->pass.head_end = position;
    return true;
}

static bool take_variant_head(struct sp_tracker *tracker, uint64_t position)
{
    const struct sp_launch *launch = sp_history_at(tracker->history, position);
    if (!launch->uploads || !tracker->has_variant || launch->id != tracker->variant_head ||
        2 * tracker->pass.length < tracker->pattern->forward || tracker->pattern->graph)
        return false;
    uint64_t start = SP_MIN(position, preamble_start(tracker, position));
    sp_passes_open(tracker, tracker->pattern, start,
                   sp_passes_lead_launches(tracker, start, position));
    tracker->pass.awaits_head = true;
    return true;
}

static void advance(struct sp_tracker *tracker, const struct sp_launch *launch, uint64_t position)
{
    tracker->pass.length++;
    tracker->ids[1] = tracker->ids[0];
    tracker->ids[0] = launch->id;
    tracker->positions[1] = tracker->positions[0];
    tracker->positions[0] = position;
}

void sp_tracker_seek_prefill(struct sp_tracker *tracker, uint64_t from, uint64_t to)
{
    for (uint64_t position = from; position <= to; position++) {
        const struct sp_launch *launch = sp_history_at(tracker->history, position);
        if (launch->lane != tracker->lane)
            continue;
        /* Autotuning is nothing but library kernels and syncs. */
        if (tracker->pattern->read_tail && tracker->pattern->tail != SP_TUNED_ID)
            weigh_tail(tracker, launch, position);
        if (position == to)
            return;
        if (tracker->pattern->graph)
            weigh_eager(tracker, launch, position);
        if (tracker->running)
            depart(tracker);
        advance(tracker, launch, position);
    }
}

bool sp_tracker_take(struct sp_tracker *tracker, uint64_t position)
{
    const struct sp_launch *launch = sp_history_at(tracker->history, position);
    if (launch->lane != tracker->lane) {
        if (launch->flags & SP_LAUNCH_BACKWARD_THREAD)
            take_traits(tracker, launch, position);
        return false;
    }
    uint16_t serial = tracker->serial;
    if (tracker->pattern->read_tail && !tracker->tally->trains)
        weigh_tail(tracker, launch, position);
    uint32_t key = sp_gram(tracker->ids[1], tracker->ids[0], launch->id);
    struct sp_pattern_gram *gram = sp_pattern_slot(tracker->pattern, key);
    if (take_head(tracker, position, !gram->key) || take_variant_head(tracker, position))
        gram = sp_pattern_slot(tracker->pattern, key);

    struct sp_open_pass *pass = &tracker->pass;
    if (gram->landmark != SP_NO_LANDMARK) {
        take_landmark(tracker, gram, position);
    } else if (pass->length >= SP_MIN(2, tracker->pattern->length) && serial == tracker->serial) {
        pass->foreign += !gram->key;
        if (!gram->key || pass->length > tracker->pattern->length + SP_HEAD_LENGTH)
            depart(tracker);
        if (!pass->eager)
            weigh_stray(tracker, position);
    }
    if (tracker->pattern->graph && !tracker->tally->trains && !(pass->flags & SP_PASS_REPLAYED))
        weigh_eager(tracker, launch, position);
    if (tracker->heeds_names)
        take_traits(tracker, launch, position);
    advance(tracker, launch, position);
    return serial != tracker->serial;
}

void sp_tracker_replay(struct sp_tracker *tracker, uint64_t from, uint64_t to)
{
    for (uint64_t position = from; position < to; position++)
        sp_tracker_take(tracker, position);
}
