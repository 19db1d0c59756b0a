#include "base/clock.h"
#include "settings/settings.h"
#include "unit.h"

#include <stdio.h>

static struct sp_settings settings;

#define READ(...) sp_settings_read(&settings, (char *[]){__VA_ARGS__, NULL})

static void read_range(const char *value)
{
    char entry[128];
    (void)snprintf(entry, sizeof entry, "PROFILE_STEP_RANGE=%s", value);
    READ(entry);
}

static void free_settings(void)
{
    sp_settings_free(&settings);
}

static const struct {
    const char *typed, *meant;
} good_ranges[] = {
    {"3:5", "3:5"},
    {"7", "7:8"},
    {"10:", "10:"},
    {"100:103,3:5", "3:5 100:103"},
    {"3:5,5:7,", "3:5 5:7"},
    {" ' 3 : 5 , 9 ' \r", "3:5 9:10"},
    {"train=10:12,eval=2:4", "eval=2:4 train=10:12"},
    {"EVAL = 2,5", "eval=2:3 eval=5:6"},
    {"3:,eval=3:", "3: eval=3:"},
};

START_TEST(ranges_are_read)
{
    read_range(good_ranges[_i].typed);
    struct sp_text text = {0};
    SP_VEC_EACH (range, &settings.ranges) {
        sp_text_add(&text, text.length ? " " : "");
        sp_text_range(&text, range);
    }
    ck_assert(settings.armed);
    ck_assert_str_eq(sp_text_string(&text), good_ranges[_i].meant);
    sp_text_free(&text);
}

static const struct {
    const char *typed, *cause;
} bad_ranges[] = {
    {"5:3", "greater"},      {"3:3", "greater"},
    {"0:2", "from 1"},       {"-1:2", "negative"},
    {"a:b", "whole number"}, {":5", "whole number"},
    {"3-5", "3:6"},          {"3..5", "3:6"},
    {"3:5:1", "commas"},     {"3.5", "commas"},
    {"3:5;7:9", "commas"},   {"3:6,5:8", "overlap"},
    {"3:,9", "overlap"},     {"3,train=3", "overlap"},
    {"test=1:2", "phases"},  {"18446744073709551619", "too large"},
};

START_TEST(bad_ranges_are_refused_with_their_cause)
{
    read_range(bad_ranges[_i].typed);
    const char *complaint = sp_text_string(&settings.complaints);
    ck_assert(!settings.armed);
    ck_assert_msg(strstr(complaint, bad_ranges[_i].cause), "%s", complaint);
    ck_assert_ptr_eq(strchr(complaint, '\n'), complaint + strlen(complaint) - 1);
}

START_TEST(defaults)
{
    read_range("3");
    ck_assert_int_eq(settings.markers.items[0].kind, SP_MARKER_AUTO);
    ck_assert(settings.every == 1 && settings.first == 1 && settings.warmup == 1);
    ck_assert_str_eq(settings.output, "stepprof-out");
    ck_assert(!settings.run && !settings.cupti && !settings.watch);
    ck_assert_int_eq(settings.detach, SP_DETACH_AUTO);
    ck_assert_uint_eq(settings.max_bytes, 500000000);
    ck_assert_uint_eq(settings.max_ns, 600 * SP_SECOND);
    ck_assert_int_eq(settings.log, SP_LOG_INFO);
}

START_TEST(every_setting_reaches_its_field)
{
    READ("PROFILE_STEP_WATCH=On", "PROFILE_STEP_MARKER=NVTX: Train Step*", "PROFILE_STEP_EVERY=4",
         "PROFILE_STEP_FIRST=11", "PROFILE_STEP_WARMUP=0", "PROFILE_STEP_OUTPUT='/a b'",
         "PROFILE_STEP_RUN=r", "PROFILE_STEP_DETACH=Never", "PROFILE_STEP_CUPTI=/c",
         "PROFILE_STEP_MAX_MB=1.5", "PROFILE_STEP_MAX_SECONDS=.25", "PROFILE_STEP_LOG=DEBUG");
    ck_assert(settings.armed && settings.watch);
    ck_assert_int_eq(settings.markers.items[0].kind, SP_MARKER_NVTX);
    ck_assert_str_eq(settings.markers.items[0].glob, "Train Step*");
    ck_assert(settings.every == 4 && settings.first == 11 && settings.warmup == 0);
    ck_assert_str_eq(settings.output, "/a b");
    ck_assert_str_eq(settings.run, "r");
    ck_assert_str_eq(settings.cupti, "/c");
    ck_assert_int_eq(settings.detach, SP_DETACH_NEVER);
    ck_assert_uint_eq(settings.max_bytes, 1500000);
    ck_assert_uint_eq(settings.max_ns, 250 * SP_MS);
    ck_assert_int_eq(settings.log, SP_LOG_DEBUG);
}

static char *const unarming[] = {"HOME=/", "PROFILE_STEP_RANGE=", "PROFILE_STEP_RANGE=''",
                                 "PROFILE_STEP_WATCH=0", "PROFILE_STEP_MARKER=nonsense"};

START_TEST(nothing_else_arms_it_or_makes_it_speak)
{
    READ(unarming[_i]);
    ck_assert(!settings.armed);
    ck_assert_uint_eq(settings.complaints.length, 0);
}

static const struct {
    char *entry;
    const char *reply;
} misspellings[] = {
    {"PROFILE_STEP_RANG=3", "mean PROFILE_STEP_RANGE?"},
    {"profile_step_range=3", "mean PROFILE_STEP_RANGE?"},
    {"PROFILE_STEP_MAXMB=3", "mean PROFILE_STEP_MAX_MB?"},
    {"PROFILE_STEP_COLOUR=red", "The settings are RANGE, SCHEDULE, MARKER"},
};

START_TEST(unknown_names_get_help)
{
    READ(misspellings[_i].entry);
    ck_assert(!settings.armed);
    ck_assert_ptr_nonnull(strstr(sp_text_string(&settings.complaints), misspellings[_i].reply));
}

Suite *unit_suite(void)
{
    TCase *cases = tcase_create("settings");
    tcase_add_checked_fixture(cases, NULL, free_settings);
    tcase_add_loop_test(cases, ranges_are_read, 0, SP_COUNT(good_ranges));
    tcase_add_loop_test(cases, bad_ranges_are_refused_with_their_cause, 0, SP_COUNT(bad_ranges));
    tcase_add_test(cases, defaults);
    tcase_add_test(cases, every_setting_reaches_its_field);
    tcase_add_loop_test(cases, nothing_else_arms_it_or_makes_it_speak, 0, SP_COUNT(unarming));
    tcase_add_loop_test(cases, unknown_names_get_help, 0, SP_COUNT(misspellings));
    Suite *suite = suite_create("settings");
    suite_add_tcase(suite, cases);
    return suite;
}
