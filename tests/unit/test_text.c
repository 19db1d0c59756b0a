#include "base/glob.h"
#include "base/kernel_name.h"
#include "unit.h"

static struct sp_text text;

#define EXPECT(call, expected)                             \
    do {                                                   \
        call;                                              \
        ck_assert_str_eq(sp_text_string(&text), expected); \
        sp_text_free(&text);                               \
    } while (0)

START_TEST(numbers)
{
    EXPECT(sp_text_number(&text, 0), "0");
    EXPECT(sp_text_number(&text, UINT64_MAX), "18446744073709551615");
    EXPECT(sp_text_grouped(&text, 0), "0");
    EXPECT(sp_text_grouped(&text, 999), "999");
    EXPECT(sp_text_grouped(&text, 1000007), "1,000,007");
    EXPECT(sp_text_grouped(&text, UINT64_MAX), "18,446,744,073,709,551,615");
    EXPECT(sp_text_fixed(&text, 7, 3), "0.007");
    EXPECT(sp_text_fixed(&text, 12500, 3), "12.500");
}

START_TEST(durations_have_three_digits)
{
    EXPECT(sp_text_duration(&text, 7), "7 ns");
    EXPECT(sp_text_duration(&text, 1234), "1.23 us");
    EXPECT(sp_text_duration(&text, 410400000), "410 ms");
    EXPECT(sp_text_duration(&text, 7200000000000), "7200 s");
}

static const struct {
    const char *raw, *json;
} strings[] = {
    {"a\"b\\c\n\t", "\"a\\\"b\\\\c\\n\\u0009\""},
    {"\xc3\xa9\xf0\x9f\x99\x82", "\"\xc3\xa9\xf0\x9f\x99\x82\""},
    {"\xc3", "\"\ufffd\""},                               /* cut short */
    {"\xc0\xaf", "\"\ufffd\ufffd\""},                     /* overlong */
    {"\xed\xa0\x80", "\"\ufffd\ufffd\ufffd\""},           /* a surrogate */
    {"\xf4\x90\x80\x80", "\"\ufffd\ufffd\ufffd\ufffd\""}, /* beyond Unicode */
};

START_TEST(json_strings_are_always_valid)
{
    EXPECT(sp_text_json(&text, strings[_i].raw), strings[_i].json);
}

START_TEST(excerpts_are_short_and_harmless)
{
    EXPECT(sp_text_excerpt(&text, "a\x1b[0m\n\xc2\x9b", 20), "a?[0m??");
    EXPECT(sp_text_excerpt(&text, "a\xc3\xa9z", 2), "a\xc3\xa9...");
}

static const struct {
    const char *glob, *text;
    bool matches;
} globs[] = {
    {"*/train", "policy/train", true},
    {"*/train", "policy/trains", false},
    {"*/trai?", "policy/train", true},
    {"*n", "", false},
    {"step", "step", true},
    {"step", "steps", false},
    {"*", "", true},
    {"?", "", false},
    {"a*b*c", "aXbXbXc", true},
    {"a*b", "aXbXc", false},
    {"[x]*", "[x] fit", true},
    {"[x]", "x", false},
    {"*a", "*ba", true},
    {"*a*a*a*a*a*a*a*b", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", false},
};

START_TEST(globs_match)
{
    ck_assert_int_eq(sp_glob_match(globs[_i].glob, globs[_i].text), globs[_i].matches);
}

START_TEST(function_names)
{
    EXPECT(sp_text_function_name(&text, "saxpy(int, float*)"), "saxpy");
    EXPECT(sp_text_function_name(&text, "m::f[abi:v1][abi:cw51](Array<float, 1>)"), "m::f");
    EXPECT(sp_text_function_name(&text, "f[abi:cut"), "f[abi:cut");
    EXPECT(sp_text_function_name(&text, "void at::(anonymous namespace)::f<g<int>, (char)1>(int)"),
           "at::f");
    EXPECT(sp_text_function_name(&text, "my kernel"), "my kernel");
}

Suite *unit_suite(void)
{
    TCase *cases = tcase_create("text");
    tcase_add_test(cases, numbers);
    tcase_add_test(cases, durations_have_three_digits);
    tcase_add_loop_test(cases, json_strings_are_always_valid, 0, SP_COUNT(strings));
    tcase_add_test(cases, excerpts_are_short_and_harmless);
    tcase_add_loop_test(cases, globs_match, 0, SP_COUNT(globs));
    tcase_add_test(cases, function_names);
    Suite *suite = suite_create("text");
    suite_add_tcase(suite, cases);
    return suite;
}
