/* The most recent launches of all threads, each with what its thread did just before it. */
#ifndef SP_STEPS_AUTO_HISTORY_H
#define SP_STEPS_AUTO_HISTORY_H

#include "steps/kernel_traits.h"
#include "steps/signal.h"

#include <stddef.h>
#include <string.h>

enum {
    SP_HISTORY_LAUNCHES = 1 << 16, /* three passes of a very large model */
    SP_HISTORY_UPLOADS = 512,
    SP_HISTORY_THREADS = 64,           /* more threads than this share lanes */
    SP_LANE_NONE = SP_HISTORY_THREADS, /* for launches that are no part of any sequence */
    SP_ANY_LAUNCH = 1 << 8,            /* a trait that every launch is taken to have */
    SP_TUNED_ID = 0x54554e45,          /* stands for every tuned kernel */
};

enum sp_launch_flag {
    SP_LAUNCH_GRAPH = 1 << 0, /* equal to SP_SIGNAL_GRAPH */
    SP_LAUNCH_AFTER_UPLOAD = 1 << 1,
    SP_LAUNCH_AFTER_SYNC = 1 << 2,
    SP_LAUNCH_BACKWARD_THREAD = 1 << 3, /* its thread has run a backward pass */
    SP_LAUNCH_AFTER_PAUSE = SP_LAUNCH_AFTER_UPLOAD | SP_LAUNCH_AFTER_SYNC,
};

/* Laid out like the last word of a signal, so that one is made from the other with a mask. */
struct sp_launch {
    uint32_t id;
    uint8_t lane;    /* its thread */
    uint8_t uploads; /* directly before it; saturates */
    uint8_t flags;
    uint8_t traits;
};

/* A moment whose launch count is cut to 32 bits, and packed, to keep the history small. */
struct __attribute__((packed, aligned(4))) sp_short_moment {
    uint64_t ns;
    uint64_t sync_ns;
    uint32_t launch;
};

/* One thread. */
struct sp_lane {
    struct sp_launch next; /* the flags and uploads that its next launch will inherit */
    uint16_t usual; /* the traits that need no special care; none after an upload or at first */
    uint8_t traits; /* of its last launch */
    bool launched;
    uint32_t group_first; /* the real id that began its latest group of tuned kernels */
    bool group_has_product;
    struct sp_moment first_upload;
};

/* An upload, or the launch that ended a run of them. */
struct sp_upload {
    struct sp_moment at;
    uint64_t ends_run_at; /* 1 + that launch's position; 0 for an upload */
    uint8_t lane;
};

/* A position counts launches from the first that the detector saw. */
struct sp_history {
    uint64_t end;
    uint64_t upload_count;
    uint64_t launch_offset; /* restores the high bits of a short moment */
    uint64_t captured_at;   /* `end` when a stream capture last ended */
    uint32_t tuned_variety; /* distinct tuned kernels, counted only until a loop is believed */
    bool captured;
    uint64_t backward_lanes; /* a bit for each thread that has run a backward pass */
    struct sp_lane lanes[SP_HISTORY_THREADS];
    struct sp_upload uploads[SP_HISTORY_UPLOADS];
    struct sp_launch launches[SP_HISTORY_LAUNCHES];
    struct sp_short_moment starts[SP_HISTORY_LAUNCHES]; /* of each launch or its uploads */
};

static inline uint64_t sp_history_oldest(const struct sp_history *history)
{
    return history->end > SP_HISTORY_LAUNCHES ? history->end - SP_HISTORY_LAUNCHES : 0;
}

static inline const struct sp_launch *sp_history_at(const struct sp_history *history,
                                                    uint64_t position)
{
    return &history->launches[position % SP_HISTORY_LAUNCHES];
}

/* Whether a launch is part of a backward pass, given the thread that runs the loop. */
static inline bool sp_launch_is_backward(const struct sp_launch *launch, uint8_t lead)
{
    return launch->lane == lead ? launch->traits & SP_TRAIT_BACKWARD
                                : launch->flags & SP_LAUNCH_BACKWARD_THREAD;
}

/*
 * Libraries pick other kernels, and more or fewer helpers, whenever a shape changes. So a product
 * and the helpers around it count as one anonymous launch.
 */
static inline void sp_history_generalise(struct sp_lane *lane, struct sp_launch *launch)
{
    bool product = launch->traits & SP_TRAIT_SHAPED;
    bool follows = (lane->traits & SP_TRAIT_TUNED) && !(launch->flags & SP_LAUNCH_AFTER_PAUSE);
    if (follows && launch->id != lane->group_first && !(product && lane->group_has_product)) {
        *launch = (struct sp_launch){.lane = SP_LANE_NONE};
        lane->group_has_product |= product;
    } else {
        lane->group_first = launch->id;
        lane->group_has_product = product;
        launch->traits |= SP_TRAIT_SHAPED;
    }
    launch->id = SP_TUNED_ID;
}

uint64_t sp_history_add_unusual_launch(struct sp_history *history, const struct sp_signal *signal);

static inline struct sp_lane *sp_history_lane(struct sp_history *history,
                                              const struct sp_signal *signal)
{
    return &history->lanes[signal->thread % SP_HISTORY_THREADS];
}

static inline uint64_t sp_launch_word(const struct sp_launch *launch)
{
    uint64_t word;
    memcpy(&word, launch, sizeof word);
    return word;
}

/* Both return the stored launch as a word. */
static inline uint64_t sp_history_store(struct sp_history *history, const struct sp_signal *signal,
                                        const struct sp_moment *start)
{
    static const struct sp_launch from_signal = {UINT32_MAX, SP_HISTORY_THREADS - 1, 0, UINT8_MAX,
                                                 UINT8_MAX};
    struct sp_lane *lane = sp_history_lane(history, signal);
    uint64_t slot = history->end++ % SP_HISTORY_LAUNCHES;
    struct sp_launch *launch = &history->launches[slot];
    uint8_t traits = signal->traits;
    uint64_t word;
    memcpy(&word, (const char *)signal + offsetof(struct sp_signal, id), sizeof word);
    word = (word & sp_launch_word(&from_signal)) | sp_launch_word(&lane->next);
    history->starts[slot] = (struct sp_short_moment){start->ns, start->sync_ns, start->launch};
    memcpy(launch, &word, sizeof word);
    if (traits & SP_TRAIT_TUNED) {
        sp_history_generalise(lane, launch);
        word = sp_launch_word(launch);
    }
    lane->traits = traits;
    if (lane->next.flags & SP_LAUNCH_AFTER_PAUSE)
        lane->next = (struct sp_launch){.flags = lane->next.flags & SP_LAUNCH_BACKWARD_THREAD};
    return word;
}

static inline uint64_t sp_history_add_launch(struct sp_history *history,
                                             const struct sp_signal *signal)
{
    if ((signal->traits | SP_ANY_LAUNCH) & ~sp_history_lane(history, signal)->usual)
        return sp_history_add_unusual_launch(history, signal);
    return sp_history_store(history, signal, &signal->at);
}

/*
 * The steady state: adds launches for as long as they are one thread's kernels, need no special
 * care and equal those from `model` on. Neither run may wrap round. Returns how many it added.
 */
size_t sp_history_add_repeats(struct sp_history *history, const struct sp_signal *signals,
                              size_t count, const struct sp_launch *model);

static inline void sp_history_add_sync(struct sp_history *history, const struct sp_signal *signal)
{
    sp_history_lane(history, signal)->next.flags |= SP_LAUNCH_AFTER_SYNC;
}

void sp_history_add_upload(struct sp_history *history, const struct sp_signal *signal);

/* When a turn would begin whose first launch is at `position`. */
static inline struct sp_moment sp_history_start(const struct sp_history *history, uint64_t position)
{
    const struct sp_short_moment *start = &history->starts[position % SP_HISTORY_LAUNCHES];
    uint64_t near = position + history->launch_offset;
    int32_t error = (int32_t)(start->launch - (uint32_t)near);
    return (struct sp_moment){near + (uint64_t)(int64_t)error, start->ns, start->sync_ns};
}

/* The same, but counting only the last `uploads` of the uploads before it as the turn's own. */
struct sp_moment sp_history_start_after_setup(const struct sp_history *history, uint64_t position,
                                              unsigned uploads);

/*
 * Masks and counters come between a prompt's upload and its prefill. Returns the earliest launch,
 * up to `reach` before `position`, that follows an upload and precedes only such; else `position`.
 */
uint64_t sp_history_prompt_before(const struct sp_history *history, uint64_t position,
                                  uint32_t reach);

#endif
