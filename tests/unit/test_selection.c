#include "steps/selection.h"
#include "unit.h"

#include <stdio.h>

static struct sp_settings settings;

#define READ(...) sp_settings_read(&settings, (char *[]){__VA_ARGS__, NULL})

static void read_schedule(const char *value)
{
    char entry[160];
    (void)snprintf(entry, sizeof entry, "PROFILE_STEP_SCHEDULE=%s", value);
    READ(entry);
}

static void free_settings(void)
{
    sp_settings_free(&settings);
}

/* A letter for each step: idle, warm-up, kept, or the end of a window. */
static void assert_uses(enum sp_phase phase, const char *expected)
{
    char uses[32] = "";
    for (size_t i = 0; expected[i]; i++)
        uses[i] = ".wkE"[sp_step_use(&settings, phase, i + 1)];
    ck_assert_str_eq(uses, expected);
}

static const struct {
    const char *typed, *uses;
} schedules[] = {
    {"wait=10,warmup=3,active=1,repeat=1,skip_first=1,skip_first_wait=1", ".wwwE..............."},
    {"wait=10,warmup=3,active=1,repeat=1,skip_first=1", "...........wwwE..............."},
    {"wait=1,warmup=1,active=3,repeat=2", ".wkkE.wkkE......"},
    {" ACTIVE = 2 , Wait=1,", ".kE.kE.kE"},
    {"active=1", "EEE"},
    {"schedule(wait=2, warmup=1, active=1, skip_first_wait=True,)", "wE..wE"},
    {"torch.profiler.schedule(wait=2, active=1, skip_first_wait=False)", "..E..E"},
};

START_TEST(a_schedule_chooses_its_steps)
{
    read_schedule(schedules[_i].typed);
    ck_assert(settings.armed);
    assert_uses(SP_PHASE_LOOP, schedules[_i].uses);
    assert_uses(SP_PHASE_TRAIN, schedules[_i].uses);
    assert_uses(SP_PHASE_EVAL, "................");
}

static const struct {
    const char *typed, *cause;
} bad_schedules[] = {
    {"wait=1,warmup=1", "needs active"},    {"active=0", "needs active"},
    {"active=1,wait=-1", "negative"},       {"active=1,active=2", "twice"},
    {"active=1,pause=2", "names are"},      {"1,1,3", "names are"},
    {"active=1.5", "whole numbers"},        {"wait=1;active=1", "commas"},
    {"active=true", "whole number"},        {"schedule(active=1", "commas"},
    {"active=99999999999999", "too large"},
};

START_TEST(bad_schedules_are_refused_with_their_cause)
{
    read_schedule(bad_schedules[_i].typed);
    const char *complaint = sp_text_string(&settings.complaints);
    ck_assert(!settings.armed);
    ck_assert_msg(strstr(complaint, bad_schedules[_i].cause), "%s", complaint);
}

START_TEST(the_largest_numbers_do_not_overflow)
{
    read_schedule("wait=999999999999,warmup=999999999999,active=1,repeat=999999999999");
    struct sp_range window;
    ck_assert(sp_next_window(&settings, SP_PHASE_LOOP, 2000000000000, &window));
    ck_assert_uint_eq(window.first, 3999999999998);
}

START_TEST(ranges_choose_their_steps_by_phase)
{
    READ("PROFILE_STEP_RANGE=3:5,9:,eval=2,4");
    assert_uses(SP_PHASE_TRAIN, ".wkE...wkkk");
    assert_uses(SP_PHASE_EVAL, "wEwE.......");
}

Suite *unit_suite(void)
{
    TCase *cases = tcase_create("selection");
    tcase_add_checked_fixture(cases, NULL, free_settings);
    tcase_add_loop_test(cases, a_schedule_chooses_its_steps, 0, SP_COUNT(schedules));
    tcase_add_loop_test(cases, bad_schedules_are_refused_with_their_cause, 0,
                        SP_COUNT(bad_schedules));
    tcase_add_test(cases, the_largest_numbers_do_not_overflow);
    tcase_add_test(cases, ranges_choose_their_steps_by_phase);
    Suite *suite = suite_create("selection");
    suite_add_tcase(suite, cases);
    return suite;
}
