#include "steps/auto/history.h"

#include "base/compiler.h"

_Static_assert((int)SP_LAUNCH_GRAPH == (int)SP_SIGNAL_GRAPH && SP_SIGNAL_KERNEL == 0,
               "a launch's kind doubles as its graph flag");

#define MIRRORS(field, source)            \
    (offsetof(struct sp_launch, field) == \
     offsetof(struct sp_signal, source) - offsetof(struct sp_signal, id))
_Static_assert(MIRRORS(lane, thread) && MIRRORS(flags, kind) && MIRRORS(traits, traits) &&
                   __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "a launch is masked out of a signal");

static void log_upload(struct sp_history *history, const struct sp_signal *signal,
                       uint64_t ends_run_at)
{
    history->uploads[history->upload_count++ % SP_HISTORY_UPLOADS] =
        (struct sp_upload){signal->at, ends_run_at, signal->thread % SP_HISTORY_THREADS};
}

/*
 * PyTorch's backward() fills the loss's gradient with ones and hands over to the autograd thread.
 * That identifies the thread even where no kernel's name does, as in compiled code.
 */
static bool follows_loss_gradient(const struct sp_history *history)
{
    if (history->end < 2)
        return false;
    const struct sp_launch *fill = sp_history_at(history, history->end - 1);
    const struct sp_launch *loss = sp_history_at(history, history->end - 2);
    return (fill->traits & SP_TRAIT_SETUP) && !(loss->traits & SP_TRAIT_SETUP) &&
           fill->lane == loss->lane;
}

uint64_t sp_history_add_unusual_launch(struct sp_history *history, const struct sp_signal *signal)
{
    struct sp_lane *lane = sp_history_lane(history, signal);
    bool handed_over = !lane->launched && !lane->next.uploads && follows_loss_gradient(history);
    if (handed_over || (signal->traits & SP_TRAIT_BACKWARD)) {
        lane->next.flags |= SP_LAUNCH_BACKWARD_THREAD;
        history->backward_lanes |= 1ULL << signal->thread % SP_HISTORY_THREADS;
    }
    if (lane->next.uploads)
        log_upload(history, signal, history->end + 1);
    history->launch_offset = signal->at.launch - history->end;

    lane->launched = true;
    lane->usual =
        lane->next.flags & SP_LAUNCH_BACKWARD_THREAD ? UINT16_MAX : UINT16_MAX & ~SP_TRAIT_BACKWARD;
    return sp_history_store(history, signal,
                            lane->next.uploads ? &lane->first_upload : &signal->at);
}

static uint64_t word_of_signal(const struct sp_signal *signal)
{
    uint64_t word;
    memcpy(&word, (const char *)signal + offsetof(struct sp_signal, id), sizeof word);
    return word;
}

size_t sp_history_add_repeats(struct sp_history *history, const struct sp_signal *signals,
                              size_t count, const struct sp_launch *model)
{
    struct sp_lane *lane = sp_history_lane(history, signals);
    if (!(lane->usual & SP_ANY_LAUNCH) || (lane->next.flags & SP_LAUNCH_AFTER_PAUSE) ||
        signals->thread >= SP_HISTORY_THREADS)
        return 0;
    /* With these bits as expected, a signal's word differs from its launch's only by `flags`. */
    uint64_t checked = word_of_signal(&(struct sp_signal){
        .thread = UINT16_MAX, .kind = UINT8_MAX, .traits = (uint8_t)~lane->usual});
    uint64_t tuned = word_of_signal(&(struct sp_signal){.traits = SP_TRAIT_TUNED});
    uint64_t expected = word_of_signal(&(struct sp_signal){.thread = signals->thread});
    uint64_t flags = sp_launch_word(&lane->next);
    struct sp_launch *launches = &history->launches[history->end % SP_HISTORY_LAUNCHES];
    struct sp_short_moment *start = &history->starts[history->end % SP_HISTORY_LAUNCHES];

    const struct sp_signal *signal = signals;
    size_t added = 0;
#pragma GCC unroll 4
    for (; added < count; added++, signal++, start++) {
        uint64_t word = word_of_signal(signal);
        if (SP_LIKELY((word & (checked | tuned)) == expected)) {
            word |= flags;
            if (word != sp_launch_word(&model[added]))
                break;
        } else {
            struct sp_launch launch;
            if ((word & checked) != expected)
                break;
            word |= flags;
            memcpy(&launch, &word, sizeof word);
            struct sp_lane after = {.traits = added ? signal[-1].traits : lane->traits,
                                    .group_first = lane->group_first,
                                    .group_has_product = lane->group_has_product};
            sp_history_generalise(&after, &launch);
            word = sp_launch_word(&launch);
            if (word != sp_launch_word(&model[added]))
                break;
            lane->group_first = after.group_first;
            lane->group_has_product = after.group_has_product;
        }
        memcpy(&launches[added], &word, sizeof word);
        *start = (struct sp_short_moment){signal->at.ns, signal->at.sync_ns, signal->at.launch};
    }
    if (added > 0)
        lane->traits = signal[-1].traits;
    history->end += added;
    return added;
}

void sp_history_add_upload(struct sp_history *history, const struct sp_signal *signal)
{
    struct sp_lane *lane = sp_history_lane(history, signal);
    if (!lane->next.uploads)
        lane->first_upload = signal->at;
    lane->next.uploads += lane->next.uploads < UINT8_MAX;
    lane->next.flags |= SP_LAUNCH_AFTER_UPLOAD;
    lane->usual = 0;
    log_upload(history, signal, 0);
}

struct sp_moment sp_history_start_after_setup(const struct sp_history *history, uint64_t position,
                                              unsigned uploads)
{
    const struct sp_launch *launch = sp_history_at(history, position);
    uint64_t count = history->upload_count;
    uint64_t oldest = count > SP_HISTORY_UPLOADS ? count - SP_HISTORY_UPLOADS : 0;
    bool in_run = false;
    for (uint64_t i = count; launch->uploads > uploads && i > oldest; i--) {
        const struct sp_upload *upload = &history->uploads[(i - 1) % SP_HISTORY_UPLOADS];
        in_run |= upload->ends_run_at == position + 1;
        if (in_run && upload->lane == launch->lane && uploads-- == 0)
            return upload->at;
    }
    return sp_history_start(history, position);
}

uint64_t sp_history_prompt_before(const struct sp_history *history, uint64_t position,
                                  uint32_t reach)
{
    const struct sp_launch *prefill = sp_history_at(history, position);
    uint64_t found = position;
    for (uint64_t at = position; at > sp_history_oldest(history) && position - at < reach; at--) {
        const struct sp_launch *launch = sp_history_at(history, at - 1);
        if (prefill->uploads || launch->lane != prefill->lane || (launch->traits & SP_TRAIT_SHAPED))
            break;
        if (launch->uploads)
            found = at - 1;
    }
    return found;
}
