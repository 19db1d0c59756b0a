#include "steps/edges.h"
#include "steps/kernel_traits.h"
#include "unit.h"

static struct sp_settings settings;
static struct sp_counter counter;
static struct sp_plan plan;
static struct sp_edges edges;

static void on_end(const struct sp_plan_entry *entry, enum sp_plan_end why, uint64_t ns)
{
    (void)entry, (void)why, (void)ns;
}

static void on_step(void *context, enum sp_phase phase, uint64_t step, const struct sp_moment *at)
{
    (void)context;
    sp_edges_step(&edges, phase, step, at->launch);
    sp_plan_step(&plan, phase, step, at->ns, true);
}

static void stop(void)
{
    sp_plan_free(&plan);
    sp_counter_free(&counter);
    sp_settings_free(&settings);
    edges = (struct sp_edges){0};
}

/*
 * A letter is a launch: b is a backward kernel, and o the optimizer's. Under each is what the tool
 * should be doing: off (.), on (+), or on and showing that step.
 */
static const struct {
    char *marker, *steps;
    const char *launches, *aims;
} cases[] = {
    /* clang-format off */
    {"PROFILE_STEP_MARKER=launch", "PROFILE_STEP_RANGE=2:4,6",
     "xxxxxxx",
     ".23..6."},
    {"PROFILE_STEP_MARKER=optimizer", "PROFILE_STEP_RANGE=4:6",
     "xxbo xxbo xxbo xxbo xxbo xxbo",
     ".... .... .... 4444 5555 ...."},
    /* With no step measured, the end has to be confirmed by the next backward pass. */
    {"PROFILE_STEP_MARKER=optimizer", "PROFILE_STEP_RANGE=1",
     "xxbo xxbo",
     "1111 11.."},
    /* A pause in the update may be the next step, so it starts the tool but does not stop it. */
    {"PROFILE_STEP_MARKER=optimizer", "PROFILE_STEP_RANGE=4",
     "xbono xbono xbono xbono xbono",
     "..... ..... ...++ 44444 ....."},
    {"PROFILE_STEP_MARKER=optimizer", "PROFILE_STEP_RANGE=4",
     "xxxbo xxxbo xbo xbo xxxbo",
     "..... ..... ... +44 44..."},
    {"PROFILE_STEP_MARKER=optimizer", "PROFILE_STEP_SCHEDULE=wait=3,active=1",
     "xbo xbo xbo xbo xbo xbo xbo xbo xbo",
     "... ... ... 444 ... ... ... 888 ..."},
    /* clang-format on */
};

START_TEST(the_tool_is_on_for_every_launch_of_a_wanted_step)
{
    sp_settings_read(&settings,
                     (char *[]){"PROFILE_STEP_TOOL=ncu", cases[_i].marker, cases[_i].steps, NULL});
    ck_assert(sp_counter_init(&counter, &settings, &(struct sp_turn_sink){.begin = on_step}));
    ck_assert(sp_plan_init(&plan, &settings, on_end));
    char aims[64] = "";
    uint64_t launches = 0;
    for (size_t i = 0; cases[_i].launches[i]; i++) {
        char kernel = cases[_i].launches[i];
        aims[i] = ' ';
        if (kernel == ' ')
            continue;
        struct sp_signal signal = {.at = {launches, launches + 1, 0},
                                   .id = sp_id_with_match((uint32_t)kernel, 1U << SP_PHASE_LOOP)};
        signal.traits = (kernel == 'b') * SP_TRAIT_BACKWARD | (kernel == 'o') * SP_TRAIT_OPTIMIZER;
        sp_counter_feed(&counter, &signal, 1);
        struct sp_aim aim = sp_edges_aim(&edges, &plan, &counter, launches++);
        aims[i] = (char)(aim.step.number ? '0' + aim.step.number : aim.stretch ? '+' : '.');
        /* Or the hook would not have asked. */
        ck_assert(!aim.stretch || (i > 0 && aims[i - 1] == '+') ||
                  sp_plan_need(&plan, &counter).collect);
    }
    ck_assert_str_eq(aims, cases[_i].aims);
}

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("edges");
    tcase_add_checked_fixture(tests, NULL, stop);
    tcase_add_loop_test(tests, the_tool_is_on_for_every_launch_of_a_wanted_step, 0,
                        SP_COUNT(cases));
    Suite *suite = suite_create("edges");
    suite_add_tcase(suite, tests);
    return suite;
}
