/* A synthetic program whose true turns are known, and a judge of what the detector made of it. */
#ifndef DETECTOR_PROGRAM_H
#define DETECTOR_PROGRAM_H

#include "steps/detector.h"
#include "steps/kernel_traits.h"
#include "unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_TURNS = 8192,
    MAIN_THREAD = 0,
    AUTOGRAD_THREAD = 1,
    NOISE_THREAD = 2
};

struct turn {
    enum sp_phase phase;
    uint64_t number;
    struct sp_moment at;
    uint64_t reach;       /* true turns: the outlook just before it began */
    uint64_t reported_at; /* reported turns: launches so far */
};

struct turns {
    size_t count;
    uint64_t numbers[SP_PHASE_COUNT];
    struct turn items[MAX_TURNS];
};

static struct {
    const char *name; /* for failures */
    struct sp_detector *detector;
    struct sp_outlook outlook;
    struct sp_moment now;
    uint64_t tick_ns;
    uint64_t random;
    unsigned noise_percent; /* the chance that another thread launches before each launch */
    uint16_t thread;
    bool turn_pending;
    enum sp_phase pending_phase;
    struct turns truth;
    struct turns reported;
    uint64_t settled_ns; /* the highest promised since the last recount */
    uint64_t overreach;  /* the most that reach ran ahead of both the truth and its floor of 4 */
    unsigned recounts;
} program;

static inline void add_turn(struct turns *turns, struct turn turn)
{
    if (turns->count < MAX_TURNS)
        turns->items[turns->count] = turn;
    turns->count++;
    turns->numbers[turn.phase] = turn.number;
}

static inline void on_begin(void *context, enum sp_phase phase, uint64_t number,
                            const struct sp_moment *at)
{
    (void)context;
    if (number != program.reported.numbers[phase] + 1 || at->ns < program.settled_ns ||
        at->ns > program.now.ns || at->launch > program.now.launch)
        ck_abort_msg("%s turn %" PRIu64 " at launch %" PRIu64 " is out of order",
                     sp_phase_name(phase), number, at->launch);
    program.settled_ns = at->ns;
    add_turn(&program.reported, (struct turn){phase, number, *at, 0, program.now.launch});
}

static inline void on_recount(void *context, const char *why)
{
    (void)context;
    ck_assert(why && *why);
    program.recounts++;
    program.settled_ns = 0;
    program.reported.count = 0;
    memset(program.reported.numbers, 0, sizeof program.reported.numbers);
}

static inline void start_counting(uint64_t seed, enum sp_turn_unit unit)
{
    sp_detector_destroy(program.detector);
    memset(&program, 0, sizeof program);
    program.name = "the program";
    program.tick_ns = 1000;
    program.random = seed;
    program.detector = sp_detector_create(&(struct sp_turn_sink){NULL, on_begin, on_recount}, unit);
    ck_assert_ptr_nonnull(program.detector);
    sp_detector_outlook(program.detector, &program.outlook);
}

static inline void start_program(uint64_t seed)
{
    start_counting(seed, SP_UNIT_ITERATION);
}

/* Both ends included. */
static inline unsigned random_in(unsigned low, unsigned high)
{
    program.random = program.random * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (program.random ^ program.random >> 29) * 0xbf58476d1ce4e5b9U;
    return low + (unsigned)((mixed >> 32) * (high - low + 1ULL) >> 32);
}

/* A range without a phase applies to both `loop` and `train`. */
static inline uint64_t reach_of(enum sp_phase phase)
{
    const uint64_t *reach = program.outlook.reach;
    if (phase == SP_PHASE_EVAL)
        return reach[phase];
    return reach[SP_PHASE_LOOP] > reach[SP_PHASE_TRAIN] ? reach[SP_PHASE_LOOP]
                                                        : reach[SP_PHASE_TRAIN];
}

static inline void emit(struct sp_signal signal)
{
    program.now.ns += program.tick_ns;
    signal.at = program.now;
    if (program.turn_pending && signal.thread != NOISE_THREAD && signal.kind <= SP_SIGNAL_UPLOAD) {
        enum sp_phase phase = program.pending_phase;
        add_turn(&program.truth, (struct turn){phase, program.truth.numbers[phase] + 1, signal.at,
                                               reach_of(phase), 0});
        program.turn_pending = false;
    }
    program.now.launch += sp_signal_is_launch(&signal);
    sp_detector_feed(program.detector, &signal, 1);
    sp_detector_outlook(program.detector, &program.outlook);
    if (program.outlook.settled_ns > program.settled_ns)
        program.settled_ns = program.outlook.settled_ns;
    uint64_t due = program.truth.numbers[SP_PHASE_LOOP] + program.truth.numbers[SP_PHASE_TRAIN];
    due = due > 4 ? due : 4;
    if (reach_of(SP_PHASE_LOOP) > due + program.overreach)
        program.overreach = reach_of(SP_PHASE_LOOP) - due;
}

static inline struct sp_signal kernel_signal(const char *name, uint16_t thread)
{
    static struct {
        uint32_t id;
        uint8_t traits;
    } cache[1024];
    uint32_t id = sp_kernel_id(name);
    if (cache[id % 1024].id != id) {
        cache[id % 1024].id = id;
        cache[id % 1024].traits = sp_kernel_traits(name);
    }
    return (struct sp_signal){.id = id, .thread = thread, .traits = cache[id % 1024].traits};
}

static inline void launch(const char *name)
{
    if (program.noise_percent && random_in(1, 100) <= program.noise_percent)
        emit(kernel_signal("heartbeat", NOISE_THREAD));
    emit(kernel_signal(name, program.thread));
}

static inline void launch_numbered(const char *stem, unsigned number)
{
    char name[128];
    (void)snprintf(name, sizeof name, "%s%u", stem, number);
    launch(name);
}

static inline void launch_times(const char *name, unsigned times)
{
    while (times--)
        launch(name);
}

static inline void call(enum sp_signal_kind kind)
{
    emit((struct sp_signal){.kind = kind, .thread = program.thread});
}

static inline void launch_graph(uint32_t handle)
{
    emit((struct sp_signal){.kind = SP_SIGNAL_GRAPH, .id = handle, .thread = program.thread});
}

/* The next signal begins a turn. */
static inline void turn(enum sp_phase phase)
{
    program.turn_pending = true;
    program.pending_phase = phase;
}

/* Ends the program. Each turn but the first must begin within `slack` launches of the truth. */
static inline void expect_turns_within(uint64_t slack)
{
    sp_detector_finish(program.detector);
    for (size_t i = 0; i < program.truth.count && i < program.reported.count && i < MAX_TURNS;
         i++) {
        const struct turn *truth = &program.truth.items[i];
        const struct turn *found = &program.reported.items[i];
        bool near =
            slack ? (uint64_t)llabs((long long)(found->at.launch - truth->at.launch)) <= slack ||
                        i == 0
                  : found->at.ns == truth->at.ns;
        if (found->phase != truth->phase || !near)
            ck_abort_msg("in %s, %s turn %" PRIu64 " began at launch %" PRIu64
                         ", not %s at %" PRIu64,
                         program.name, sp_phase_name(truth->phase), truth->number, truth->at.launch,
                         sp_phase_name(found->phase), found->at.launch);
    }
    ck_assert_msg(program.reported.count == program.truth.count,
                  "in %s, %zu turns were reported of %zu", program.name, program.reported.count,
                  program.truth.count);
}

/* Collection would have been on for whichever turn a user had asked for. */
static inline void expect_reach_in_time(void)
{
    for (size_t i = 0; i < program.truth.count && i < MAX_TURNS; i++) {
        const struct turn *truth = &program.truth.items[i];
        if (truth->reach + 1 < truth->number)
            ck_abort_msg("in %s, reach was %" PRIu64 " as %s turn %" PRIu64 " began", program.name,
                         truth->reach, sp_phase_name(truth->phase), truth->number);
    }
}

static inline void expect_clean_count(uint64_t slack)
{
    expect_turns_within(slack);
    expect_reach_in_time();
    ck_assert_uint_eq(program.recounts, 0);
}

/* Each turn from index `first` on was reported no later than `launches` launches into it. */
static inline void expect_prompt_from(size_t first, uint64_t launches)
{
    ck_assert_uint_gt(program.reported.count, first);
    for (size_t i = first; i < program.reported.count && i < MAX_TURNS; i++) {
        const struct turn *found = &program.reported.items[i];
        if (found->reported_at - found->at.launch > launches)
            ck_abort_msg("turn %zu was reported %" PRIu64 " launches late", i + 1,
                         found->reported_at - found->at.launch);
    }
}

static inline void expect_text(void (*add)(const struct sp_detector *, struct sp_text *),
                               const char *expected)
{
    struct sp_text text = {0};
    add(program.detector, &text);
    ck_assert_str_eq(sp_text_string(&text), expected);
    sp_text_free(&text);
}

static inline void expect_description(const char *expected)
{
    expect_text(sp_detector_describe, expected);
}

static inline void expect_doubt(const char *expected)
{
    expect_text(sp_detector_doubt, expected);
}

#endif
