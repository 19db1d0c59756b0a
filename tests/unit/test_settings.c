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

static void read_collect(const char *value)
{
    char entry[128];
    (void)snprintf(entry, sizeof entry, "PROFILE_STEP_COLLECT=%s", value);
    READ("PROFILE_STEP_RANGE=3", entry);
}

static const struct {
    const char *typed, *omitted;
} good_collections[] = {
    {"", "memory "},
    {"+memory", ""},
    {"memory", ""},
    {"-api,-gpu", "api gpu memory "},
    {" '- Python , +MEMORY,' \r", "python "},
    {"-nvtx -copies+memory", "copies nvtx "},
    {"+memory,-api,-memory,+api", "memory "},
};

START_TEST(collect_changes_the_default_item_by_item)
{
    read_collect(good_collections[_i].typed);
    struct sp_text text = {0};
    for (enum sp_collectable what = 0; what < SP_COLLECT_COUNT; what++) {
        if (!sp_collects(&settings, what))
            sp_text_format(&text, "%s ", sp_collectable_name(what));
    }
    ck_assert(settings.armed);
    ck_assert_str_eq(sp_text_string(&text), good_collections[_i].omitted);
    sp_text_free(&text);
}

static const struct {
    const char *typed, *cause;
} bad_collections[] = {
    {"+memroy", "did you mean memory?"},
    {"-api,-gpus", "did you mean gpu?"},
    {"-pyton", "did you mean python?"},
    {"+kernels", "one of: api copies nvtx python gpu memory"},
    {"-", "one of"},
    {"--api", "one of"},
    {",", "one of"},
    {"-api;-gpu", "commas"},
};

START_TEST(bad_collections_are_refused_with_their_cause)
{
    read_collect(bad_collections[_i].typed);
    const char *complaint = sp_text_string(&settings.complaints);
    ck_assert(!settings.armed);
    ck_assert_msg(strstr(complaint, bad_collections[_i].cause), "%s", complaint);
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

static const struct {
    const char *entry;
    uint64_t percent, limit_ns;
    const char *complaint;
} slow_values[] = {
    {"2x", 200, 0, NULL},
    {"' 1.5 X'", 150, 0, NULL},
    {"500ms", 0, 500 * SP_MS, NULL},
    {".5 s", 0, 500 * SP_MS, NULL},
    {"2MIN", 0, 120 * SP_SECOND, NULL},
    {"2", 0, 0, "ends in x"},
    {"1", 0, 0, "ends in x"},
    {"2h", 0, 0, "ms, s or min"},
    {"1x", 0, 0, "more than 1"},
    {"0ms", 0, 0, "cannot be 0"},
    {"-2x", 0, 0, "negative"},
    {"1.2.3s", 0, 0, "one number"},
    {"x", 0, 0, "a number"},
    {"99999999x", 0, 0, "too large"},
    {"999999999999min", 0, 0, "too large"},
};

START_TEST(slow_takes_a_factor_or_a_time_and_implies_watch)
{
    char entry[128];
    (void)snprintf(entry, sizeof entry, "PROFILE_STEP_SLOW=%s", slow_values[_i].entry);
    READ(entry, "PROFILE_STEP_WATCH=0", "PROFILE_STEP_COOLDOWN=0", "PROFILE_STEP_HANG=90");
    const char *complaint = sp_text_string(&settings.complaints);
    ck_assert_int_eq(settings.armed, !slow_values[_i].complaint);
    if (slow_values[_i].complaint) {
        ck_assert_msg(strstr(complaint, slow_values[_i].complaint), "%s", complaint);
        return;
    }
    ck_assert(settings.watch);
    ck_assert_uint_eq(settings.slow.percent, slow_values[_i].percent);
    ck_assert_uint_eq(settings.slow.limit_ns, slow_values[_i].limit_ns);
    ck_assert_uint_eq(settings.cooldown_ns, 0);
    ck_assert_uint_eq(settings.hang_ns, 90 * SP_SECOND);
}

Suite *unit_suite(void)
{
    TCase *cases = tcase_create("settings");
    tcase_add_checked_fixture(cases, NULL, free_settings);
    tcase_add_loop_test(cases, ranges_are_read, 0, SP_COUNT(good_ranges));
    tcase_add_loop_test(cases, bad_ranges_are_refused_with_their_cause, 0, SP_COUNT(bad_ranges));
    tcase_add_test(cases, defaults);
    tcase_add_test(cases, every_setting_reaches_its_field);
    tcase_add_loop_test(cases, collect_changes_the_default_item_by_item, 0,
                        SP_COUNT(good_collections));
    tcase_add_loop_test(cases, bad_collections_are_refused_with_their_cause, 0,
                        SP_COUNT(bad_collections));
    tcase_add_loop_test(cases, nothing_else_arms_it_or_makes_it_speak, 0, SP_COUNT(unarming));
    tcase_add_loop_test(cases, unknown_names_get_help, 0, SP_COUNT(misspellings));
    Suite *suite = suite_create("settings");
    tcase_add_loop_test(cases, slow_takes_a_factor_or_a_time_and_implies_watch, 0,
                        SP_COUNT(slow_values));
    suite_add_tcase(suite, cases);
    return suite;
}
