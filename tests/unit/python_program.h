/*
 * Plays a Python program that is written in C: a function stands for a frame and its line for the
 * place in it. It feeds `auto` the signals that the hooks would, and keeps the program's own count.
 */
#ifndef PYTHON_PROGRAM_H
#define PYTHON_PROGRAM_H

#include "base/vec.h"
#include "steps/automatic.h"
#include "steps/kernel_traits.h"
#include "steps/site.h"
#include "unit.h"

#define AUTOGRAD 63

struct turn {
    enum sp_phase phase;
    uint64_t launch;
};

static struct {
    struct sp_automatic *automatic;
    struct sp_moment now;
    struct sp_outlook outlook;
    uint16_t thread;
    const struct sp_site *sites[AUTOGRAD + 1];
    struct sp_site_frame stack[SP_SITE_DEPTH];
    uint16_t depth, step_depth;
    const void *optimizer;
    bool has_gradients;
    SP_VEC(struct turn) truth, told;
    uint64_t counts[SP_PHASE_COUNT];
    uint64_t train_turns_told; /* those since recounted too */
} program;

static void on_begin(void *context, enum sp_phase phase, uint64_t number,
                     const struct sp_moment *at)
{
    (void)context;
    ck_assert_uint_eq(number, ++program.counts[phase]);
    ck_assert_uint_ge(at->ns, program.outlook.settled_ns);
    program.train_turns_told += phase == SP_PHASE_TRAIN;
    ck_assert(SP_VEC_PUSH(&program.told, ((struct turn){phase, at->launch})));
}

static void on_recount(void *context, const char *why)
{
    (void)context;
    (void)why;
    program.told.count = 0;
    program.outlook.settled_ns = 0;
    memset(program.counts, 0, sizeof program.counts);
}

static void emit(uint16_t thread, enum sp_signal_kind kind, uint32_t id, uint8_t traits)
{
    program.now.ns += 1000;
    struct sp_signal signal = {program.now, id, thread, kind, traits};
    program.now.launch += sp_signal_is_launch(&signal);
    sp_automatic_feed(program.automatic, &signal, 1);
    sp_automatic_outlook(program.automatic, &program.outlook);
}

static void move_to(uint16_t thread, const struct sp_site *site)
{
    if (program.sites[thread] != site)
        emit(thread, SP_SIGNAL_SITE, site->number, 0);
    program.sites[thread] = site;
}

static void arrive(enum sp_site_role role)
{
    struct sp_site site = {.role = role,
                           .optimizer = program.optimizer,
                           .name = program.optimizer,
                           .step_depth = program.step_depth,
                           .depth = program.depth,
                           .frames = program.stack};
    if (role == SP_SITE_OTHER && program.optimizer)
        site.role = SP_SITE_UPDATE;
    const struct sp_site *known = sp_site_find(&site);
    move_to(program.thread, known ? known : sp_site_add(&site));
}

static void work(enum sp_site_role role, unsigned launches, uint8_t traits)
{
    arrive(role);
    for (unsigned i = 0; i < launches; i++)
        emit(program.thread, SP_SIGNAL_KERNEL, 100 * role + i % 7, i % 2 ? 0 : traits);
}

static inline void work_backward(unsigned launches)
{
    work(SP_SITE_BACKWARD, 1, SP_TRAIT_SETUP);
    move_to(AUTOGRAD, sp_site(SP_SITE_BACKWARD));
    launches += program.has_gradients ? launches / 4 : 0;
    for (unsigned i = 0; i < launches; i++)
        emit(AUTOGRAD, SP_SIGNAL_KERNEL, 500 + i % 5, 0);
    program.has_gradients = true;
}

/* Runs `statement` from this line of this function. */
#define CALL(statement)                                                              \
    do {                                                                             \
        program.stack[program.depth++] = (struct sp_site_frame){__func__, __LINE__}; \
        statement;                                                                   \
        program.depth--;                                                             \
    } while (0)

#define LAUNCH(launches) CALL(work(SP_SITE_OTHER, launches, 0))
#define UPLOAD() CALL((arrive(SP_SITE_OTHER), emit(program.thread, SP_SIGNAL_UPLOAD, 0, 0)))
#define FORWARD(launches) CALL(work(SP_SITE_FORWARD, launches, SP_TRAIT_SHAPED))
#define BACKWARD() CALL(work_backward(64))
#define REPLAY(graph) CALL((arrive(SP_SITE_OTHER), emit(program.thread, SP_SIGNAL_GRAPH, graph, 0)))
#define SCALER_UPDATE() CALL(work(SP_SITE_UPDATE, 1, 0))
/* An optimizer is its name. `body` is its step. */
#define STEP_WITH(optimizer, body) CALL(call_step(optimizer, body))
#define STEP(optimizer) STEP_WITH(optimizer, plain_step)

static inline void zero_grad(void)
{
    program.has_gradients = false;
}

static inline void plain_step(void)
{
    LAUNCH(3);
    LAUNCH(2);
}

static inline void call_step(const char *optimizer, void (*body)(void))
{
    program.optimizer = optimizer;
    program.step_depth = program.depth + 1;
    CALL(body());
    program.optimizer = NULL;
    program.step_depth = 0;
    zero_grad();
}

/* The program's own word that a step begins here. */
static void mark(enum sp_phase phase)
{
    ck_assert(SP_VEC_PUSH(&program.truth, ((struct turn){phase, program.now.launch})));
}

static void start_program(void)
{
    SP_VEC_FREE(&program.truth);
    SP_VEC_FREE(&program.told);
    if (program.automatic)
        sp_automatic_destroy(program.automatic);
    memset(&program, 0, sizeof program);
    program.automatic =
        sp_automatic_create(&(struct sp_turn_sink){NULL, on_begin, on_recount}, SP_UNIT_ITERATION);
    ck_assert_ptr_nonnull(program.automatic);
}

/* Ends the program. Every step of every phase must begin at the very launch that it marked. */
static void assert_exact(void)
{
    sp_automatic_finish(program.automatic);
    for (size_t i = 0; i < SP_MIN(program.told.count, program.truth.count); i++) {
        struct turn told = program.told.items[i];
        struct turn truth = program.truth.items[i];
        ck_assert_msg(told.phase == truth.phase && told.launch == truth.launch,
                      "turn %zu is %s at %d, not %s at %d", i + 1, sp_phase_name(told.phase),
                      (int)told.launch, sp_phase_name(truth.phase), (int)truth.launch);
    }
    ck_assert_uint_eq(program.told.count, program.truth.count);
}

static inline void assert_says(void (*say)(const struct sp_automatic *, struct sp_text *),
                               const char *part)
{
    struct sp_text text = {0};
    say(program.automatic, &text);
    const char *said = sp_text_string(&text);
    ck_assert_msg(part ? strstr(said, part) != NULL : !*said, "it said: %s", said);
    sp_text_free(&text);
}

#endif
