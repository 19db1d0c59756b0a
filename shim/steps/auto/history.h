/* The most recent launches of all threads, each with what its thread did just before it. */
#ifndef SP_STEPS_AUTO_HISTORY_H
#define SP_STEPS_AUTO_HISTORY_H

#include "steps/kernel_traits.h"
#include "steps/signal.h"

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

struct sp_launch {
    uint32_t id;
    uint8_t traits;
    uint8_t flags;
    uint8_t lane;    /* its thread */
    uint8_t uploads; /* directly before it; saturates */
};

/* A moment whose launch count is cut to 32 bits, and packed, to keep the history small. */
struct __attribute__((packed, aligned(4))) sp_short_moment {
    uint64_t ns;
    uint64_t sync_ns;
    uint32_t launch;
};

/* What one thread's next launch will inherit. */
struct sp_lane {
    struct sp_moment first_upload;

    uint32_t run_first; /* real ids in its latest run of tuned kernels */
    uint32_t run_last;
    uint8_t flags;
    uint8_t uploads;
    uint16_t usual; /* the traits that need no special care; none after an upload or at first */
    bool launched;
    uint8_t traits; /* of its last launch */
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
    bool captured;
    bool saw_backward;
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
 * Libraries pick other kernels, and more or fewer helpers, whenever a shape changes. So a run of
 * tuned kernels counts as one anonymous launch; but its repeats stay, as they may be the loop.
 */
static inline void sp_history_generalise(struct sp_lane *lane, struct sp_launch *launch)
{
    if (!(lane->traits & SP_TRAIT_TUNED) || (launch->flags & SP_LAUNCH_AFTER_PAUSE))
        lane->run_first = launch->id;
    else if (launch->id != lane->run_first && launch->id != lane->run_last)
        *launch = (struct sp_launch){.id = launch->id, .lane = SP_LANE_NONE};
    lane->run_last = launch->id;
    launch->id = SP_TUNED_ID;
}

void sp_history_add_unusual_launch(struct sp_history *history, const struct sp_signal *signal);

static inline struct sp_lane *sp_history_lane(struct sp_history *history,
                                              const struct sp_signal *signal)
{
    return &history->lanes[signal->thread % SP_HISTORY_THREADS];
}

static inline void sp_history_store(struct sp_history *history, const struct sp_signal *signal,
                                    const struct sp_moment *start, uint8_t uploads)
{
    struct sp_lane *lane = sp_history_lane(history, signal);
    uint64_t slot = history->end++ % SP_HISTORY_LAUNCHES;
    struct sp_launch launch = {signal->id, signal->traits, lane->flags | signal->kind,
                               signal->thread % SP_HISTORY_THREADS, uploads};
    history->starts[slot] = (struct sp_short_moment){start->ns, start->sync_ns, start->launch};
    history->launches[slot] = launch;
    if (launch.traits & SP_TRAIT_TUNED)
        sp_history_generalise(lane, &history->launches[slot]);
    lane->traits = launch.traits;
    lane->flags &= SP_LAUNCH_BACKWARD_THREAD;
}

static inline void sp_history_add_launch(struct sp_history *history, const struct sp_signal *signal)
{
    if ((signal->traits | SP_ANY_LAUNCH) & ~sp_history_lane(history, signal)->usual)
        sp_history_add_unusual_launch(history, signal);
    else
        sp_history_store(history, signal, &signal->at, 0);
}

static inline void sp_history_add_sync(struct sp_history *history, const struct sp_signal *signal)
{
    sp_history_lane(history, signal)->flags |= SP_LAUNCH_AFTER_SYNC;
}

/* Takes any signal that is neither a launch nor a sync. */
void sp_history_add_other(struct sp_history *history, const struct sp_signal *signal);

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

#endif
