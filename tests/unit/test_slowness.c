#include "steps/slowness.h"
#include "unit.h"

static struct sp_slowness slowness;
static struct sp_slow_rule rule;
static struct sp_slow_step slow;
static uint64_t now, numbers[SP_PHASE_COUNT];

static void reset(void)
{
    slowness = (struct sp_slowness){0};
    rule = (struct sp_slow_rule){.percent = 200};
    now = 0;
    memset(numbers, 0, sizeof numbers);
}

static bool judge(enum sp_phase phase, uint64_t ms, uint64_t sync_ms, bool excused)
{
    struct sp_ended_step step = {phase, ++numbers[phase], now, ms * SP_MS, sync_ms * SP_MS, 10};
    now += step.dur_ns;
    return sp_slowness_judge(&slowness, &rule, &step, excused, &slow);
}

static bool step(uint64_t ms)
{
    return judge(SP_PHASE_TRAIN, ms, 1, false);
}

static int count_slow(int steps, uint64_t ms)
{
    int count = 0;
    for (int i = 0; i < steps; i++)
        count += step(ms);
    return count;
}

START_TEST(a_step_is_slow_beyond_the_factor)
{
    ck_assert_int_eq(count_slow(20, 100), 0);
    ck_assert(!step(199));
    ck_assert(step(201));
    ck_assert_uint_eq(slow.step.number, 22);
    ck_assert_uint_eq(slow.usual_ns, 100 * SP_MS);
    ck_assert_uint_eq(slow.normal.number, 20);
}

START_TEST(a_short_step_must_lose_more_than_a_scheduler_takes)
{
    count_slow(20, 2);
    ck_assert(!step(51));
    ck_assert(step(52));
}

START_TEST(a_time_holds_however_short)
{
    rule = (struct sp_slow_rule){.limit_ns = 5 * SP_MS};
    count_slow(20, 4);
    ck_assert(!step(4));
    ck_assert(step(5));
}

START_TEST(start_up_is_not_judged)
{
    rule = _i ? (struct sp_slow_rule){.limit_ns = SP_SECOND} : rule;
    ck_assert(!step(30000));
    ck_assert_int_eq(count_slow(SP_START_UP_STEPS - 2, 100), 0);
    ck_assert(!step(9000));
    ck_assert(step(9000));
}

START_TEST(phases_have_their_own_usual_step_and_their_first_is_not_judged)
{
    for (int epoch = 0; epoch < 3; epoch++) {
        ck_assert(!step(5000));
        ck_assert_int_eq(count_slow(20, 300), 0);
        ck_assert(!judge(SP_PHASE_EVAL, 5000, 1, false));
        for (int i = 0; i < 20; i++)
            ck_assert(!judge(SP_PHASE_EVAL, 60, 1, false));
    }
    ck_assert(judge(SP_PHASE_EVAL, 300, 1, false));
}

START_TEST(excused_steps_neither_raise_nor_teach)
{
    count_slow(20, 100);
    for (int i = 0; i < 100; i++)
        ck_assert(!judge(SP_PHASE_TRAIN, 1000, 1, true));
    ck_assert(step(300));
}

START_TEST(a_lasting_change_becomes_the_usual)
{
    count_slow(100, 100);
    ck_assert_int_eq(count_slow(100, 500), SP_REMEMBERED_STEPS / 2 + 1);
}

static bool run_ahead_then_sync(uint64_t ms, uint64_t sync_ms)
{
    for (int i = 0; i < 9; i++)
        ck_assert(!judge(SP_PHASE_TRAIN, 10, 0, false));
    return judge(SP_PHASE_TRAIN, ms, sync_ms, false);
}

START_TEST(a_sync_that_catches_up_is_compared_with_its_like)
{
    for (int i = 0; i < 10; i++)
        ck_assert(!run_ahead_then_sync(910, 900));
    ck_assert(run_ahead_then_sync(2910, 2900));
    ck_assert_uint_eq(slow.usual_ns, 910 * SP_MS);
    /* Too short for its like, but the host's own part is far beyond any step's. */
    ck_assert(run_ahead_then_sync(1410, 900));
}

START_TEST(a_recount_does_not_raise_a_step_twice)
{
    count_slow(20, 100);
    ck_assert(step(900));
    sp_slowness_recount(&slowness);
    now = 0;
    count_slow(20, 100);
    ck_assert(!step(900));
    ck_assert(step(900));
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("slowness");
    TCase *cases = tcase_create("judging");
    tcase_add_checked_fixture(cases, reset, NULL);
    tcase_add_test(cases, a_step_is_slow_beyond_the_factor);
    tcase_add_test(cases, a_short_step_must_lose_more_than_a_scheduler_takes);
    tcase_add_test(cases, a_time_holds_however_short);
    tcase_add_loop_test(cases, start_up_is_not_judged, 0, 2);
    tcase_add_test(cases, phases_have_their_own_usual_step_and_their_first_is_not_judged);
    tcase_add_test(cases, excused_steps_neither_raise_nor_teach);
    tcase_add_test(cases, a_lasting_change_becomes_the_usual);
    tcase_add_test(cases, a_sync_that_catches_up_is_compared_with_its_like);
    tcase_add_test(cases, a_recount_does_not_raise_a_step_twice);
    suite_add_tcase(suite, cases);
    return suite;
}
