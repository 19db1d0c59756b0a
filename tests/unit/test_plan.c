#include "base/clock.h"
#include "steps/plan.h"
#include "unit.h"

static struct sp_settings settings;
static struct sp_counter counter;
static struct sp_plan plan;

static struct {
    unsigned count;
    struct sp_plan_entry entry;
    enum sp_plan_end why;
    uint64_t ns;
} ended;
static uint32_t window;

static void on_end(const struct sp_plan_entry *entry, enum sp_plan_end why, uint64_t ns)
{
    ended.count++;
    ended.entry = *entry;
    ended.why = why;
    ended.ns = ns;
}

static void on_step(void *context, enum sp_phase phase, uint64_t step, const struct sp_moment *at)
{
    (void)context;
    window = sp_plan_step(&plan, phase, step, at->ns, true);
}

static void start(char *range, char *other)
{
    sp_settings_read(&settings, (char *[]){"PROFILE_STEP_MARKER=launch", range, other, NULL});
    ck_assert(settings.armed);
    ck_assert(sp_counter_init(&counter, &settings, &(struct sp_turn_sink){.begin = on_step}));
    ck_assert(sp_plan_init(&plan, &settings, on_end));
}

static void stop(void)
{
    sp_plan_free(&plan);
    sp_counter_free(&counter);
    sp_settings_free(&settings);
    memset(&ended, 0, sizeof ended);
}

static const struct {
    char *range, *other;
    const char *turns; /* per turn: its window, `w` for warm-up, `.` for collection off */
} schedules[] = {
    {"PROFILE_STEP_RANGE=3:5", NULL, ".w11.."},
    {"PROFILE_STEP_RANGE=2,3:5,7", NULL, "w122.w3."},
    {"PROFILE_STEP_RANGE=4:", "PROFILE_STEP_WARMUP=2", ".ww111"},
    {"PROFILE_STEP_RANGE=3", "PROFILE_STEP_WARMUP=0", "..1."},
    {"PROFILE_STEP_RANGE=3", "PROFILE_STEP_EVERY=2", "..ww11.."},
    {"PROFILE_STEP_RANGE=1:3,12", "PROFILE_STEP_FIRST=10", ".w1."},
    {"PROFILE_STEP_SCHEDULE=wait=1,warmup=1,active=2", NULL, ".w11.w22.w33"},
    {"PROFILE_STEP_SCHEDULE=wait=1,warmup=2,active=1,repeat=2", NULL, ".ww1.ww2....."},
    {"PROFILE_STEP_SCHEDULE=active=2", NULL, "112233"},
    {"PROFILE_STEP_SCHEDULE=wait=3,active=1,skip_first=1,skip_first_wait=1", NULL, ".1...2."},
    {"PROFILE_STEP_SCHEDULE=wait=2,warmup=1,active=2", "PROFILE_STEP_FIRST=1000", "1..w22."},
};

START_TEST(collection_is_on_for_warm_up_and_kept_steps_alone)
{
    start(schedules[_i].range, schedules[_i].other);
    char seen[16] = "";
    uint64_t promised = 0;
    for (size_t turn = 0; schedules[_i].turns[turn]; turn++) {
        sp_counter_feed(&counter, &(struct sp_signal){.at = {turn, turn + 1, 0}}, 1);
        struct sp_plan_need need = sp_plan_need(&plan, &counter);
        seen[turn] = (char)(window ? '0' + window : need.collect ? 'w' : '.');
        /* The journal is allowed to lag by the promised number of turns. */
        if (turn > 0 && seen[turn - 1] == '.' && need.collect)
            ck_assert_uint_eq(promised, 1);
        promised = need.turns;
    }
    ck_assert_str_eq(seen, schedules[_i].turns);
}

START_TEST(evaluation_between_training_steps_is_not_kept)
{
    start("PROFILE_STEP_RANGE=1:3", NULL);
    ck_assert_uint_eq(sp_plan_step(&plan, SP_PHASE_TRAIN, 1, 10, true), 1);
    ck_assert_uint_eq(sp_plan_step(&plan, SP_PHASE_EVAL, 1, 20, true), 0);
    ck_assert_uint_eq(sp_plan_step(&plan, SP_PHASE_TRAIN, 2, 30, true), 1);
    ck_assert_uint_eq(ended.count, 0);
    ck_assert_uint_eq(sp_plan_step(&plan, SP_PHASE_EVAL, 2, 40, true), 0);
    ck_assert(ended.count == 1 && ended.ns == 40 && sp_plan_done(&plan));
}

START_TEST(a_step_that_began_too_early_is_counted_as_missed)
{
    start("PROFILE_STEP_RANGE=1:3", NULL);
    ck_assert_uint_eq(sp_plan_step(&plan, SP_PHASE_LOOP, 1, 10, false), 0);
    ck_assert(sp_plan_need(&plan, &counter).collect);
    ck_assert_uint_eq(sp_plan_step(&plan, SP_PHASE_LOOP, 2, 20, true), 1);
    sp_plan_finish(&plan, 30);
    ck_assert(ended.why == SP_END_REACHED && ended.entry.missed == 1);
}

START_TEST(the_time_cap_counts_only_kept_steps)
{
    start("PROFILE_STEP_RANGE=1:", "PROFILE_STEP_MAX_SECONDS=3");
    sp_plan_step(&plan, SP_PHASE_TRAIN, 1, 1 * SP_SECOND, true);
    sp_plan_step(&plan, SP_PHASE_EVAL, 1, 3 * SP_SECOND, true);
    sp_plan_step(&plan, SP_PHASE_TRAIN, 2, 50 * SP_SECOND, true);
    ck_assert_uint_eq(ended.count, 0);
    sp_plan_check_time(&plan, 60 * SP_SECOND);
    ck_assert(ended.why == SP_END_TIME_CAP && ended.ns == 51 * SP_SECOND);
}

START_TEST(a_recount_gives_the_range_a_new_window)
{
    start("PROFILE_STEP_RANGE=1", NULL);
    sp_plan_step(&plan, SP_PHASE_LOOP, 1, 10, true);
    sp_plan_step(&plan, SP_PHASE_LOOP, 2, 20, true);
    sp_plan_rearm(&plan);
    ck_assert_uint_eq(sp_plan_step(&plan, SP_PHASE_TRAIN, 1, 30, true), 2);
}

START_TEST(an_endless_schedule_needs_one_entry_and_goes_on_after_a_cap)
{
    start("PROFILE_STEP_SCHEDULE=wait=1,active=2", NULL);
    for (uint64_t step = 1; step <= 30000; step++) {
        uint32_t kept = sp_plan_step(&plan, SP_PHASE_LOOP, step, step, true);
        ck_assert(kept == (step % 3 == 2 ? step / 3 + 1 : 0));
        sp_plan_cut(&plan, kept, step);
    }
    ck_assert(plan.entries.count == 1 && ended.count == 10000 && !sp_plan_done(&plan));
}

START_TEST(a_congested_plan_skips_whole_windows_but_never_the_first)
{
    start("PROFILE_STEP_SCHEDULE=active=2", NULL);
    static const uint32_t expected[] = {1, 1, 0, 0, 2, 2};
    for (uint64_t step = 1; step <= 6; step++) {
        plan.congested = step != 4 && step != 5;
        ck_assert_uint_eq(sp_plan_step(&plan, SP_PHASE_LOOP, step, step, true), expected[step - 1]);
    }
    ck_assert(ended.entry.skipped && ended.entry.range.first == 3);
}

START_TEST(a_recount_takes_a_schedule_back_to_its_first_cycle)
{
    start("PROFILE_STEP_SCHEDULE=wait=1,active=1,repeat=2", NULL);
    for (uint64_t step = 1; step <= 5; step++)
        sp_plan_step(&plan, SP_PHASE_LOOP, step, step, true);
    ck_assert(sp_plan_done(&plan));
    sp_plan_rearm(&plan);
    ck_assert_uint_eq(sp_plan_step(&plan, SP_PHASE_LOOP, 1, 10, true), 0);
    ck_assert_uint_eq(sp_plan_step(&plan, SP_PHASE_LOOP, 2, 20, true), 3);
}

Suite *unit_suite(void)
{
    TCase *cases = tcase_create("plan");
    tcase_add_checked_fixture(cases, NULL, stop);
    tcase_add_loop_test(cases, collection_is_on_for_warm_up_and_kept_steps_alone, 0,
                        SP_COUNT(schedules));
    tcase_add_test(cases, evaluation_between_training_steps_is_not_kept);
    tcase_add_test(cases, a_step_that_began_too_early_is_counted_as_missed);
    tcase_add_test(cases, the_time_cap_counts_only_kept_steps);
    tcase_add_test(cases, a_recount_gives_the_range_a_new_window);
    tcase_add_test(cases, an_endless_schedule_needs_one_entry_and_goes_on_after_a_cap);
    tcase_add_test(cases, a_congested_plan_skips_whole_windows_but_never_the_first);
    tcase_add_test(cases, a_recount_takes_a_schedule_back_to_its_first_cycle);
    Suite *suite = suite_create("plan");
    suite_add_tcase(suite, cases);
    return suite;
}
