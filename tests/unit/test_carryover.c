#include "trace/carryover.h"
#include "unit.h"

#include <stdio.h>

#define SLOW "{\"type\":\"slow\"}\n"
#define QUIET "{\"type\":\"quiet\"}\n"
#define HANG "{\"type\":\"hang\",\"recurring\":false}\n"
#define KNOWN_HANG "{\"type\":\"hang\",\"recurring\":true}\n"
#define RESUMED "{\"type\":\"resumed\"}\n"
#define NUMBERED "{\"type\":\"slow\",\"serial\":%d}\n"

static const struct {
    const char *written[8], *kept;
} waits[] = {
    {{SLOW, QUIET, RESUMED, KNOWN_HANG, RESUMED}, SLOW},
    {{QUIET, RESUMED, SLOW, QUIET}, SLOW QUIET},
    {{HANG, RESUMED, QUIET, RESUMED}, HANG RESUMED},
    {{HANG, KNOWN_HANG, RESUMED}, HANG KNOWN_HANG RESUMED},
    {{KNOWN_HANG, HANG, RESUMED}, KNOWN_HANG HANG RESUMED},
    {{KNOWN_HANG, SLOW, RESUMED}, KNOWN_HANG SLOW RESUMED},
};

START_TEST(a_wait_that_is_over_is_kept_only_with_evidence)
{
    for (const char *const *line = waits[_i].written; *line; line++)
        sp_carryover_lasting(*line);
    struct sp_text text = {0};
    sp_carryover_add_lines(&text);
    ck_assert_str_eq(sp_text_string(&text), waits[_i].kept);
    sp_text_free(&text);
}

START_TEST(of_lines_without_end_the_latest_are_kept_whole_and_in_order)
{
    char line[64];
    int serial = 0;
    while (serial < 200000) {
        (void)snprintf(line, sizeof line, NUMBERED, ++serial);
        sp_carryover_lasting(line);
    }
    struct sp_text text = {0};
    sp_carryover_add_lines(&text);
    ck_assert(text.length > 490000 && text.length <= 1000000);
    size_t left = text.length;
    for (bool fits = true; fits && left > 0; serial--) {
        size_t length = (size_t)snprintf(line, sizeof line, NUMBERED, serial);
        fits = length <= left && memcmp(text.data + left - length, line, length) == 0;
        left -= fits ? length : 0;
    }
    ck_assert_uint_eq(left, 0);
    sp_text_free(&text);
}

Suite *unit_suite(void)
{
    TCase *cases = tcase_create("carryover");
    tcase_add_loop_test(cases, a_wait_that_is_over_is_kept_only_with_evidence, 0, SP_COUNT(waits));
    tcase_add_test(cases, of_lines_without_end_the_latest_are_kept_whole_and_in_order);
    Suite *suite = suite_create("carryover");
    suite_add_tcase(suite, cases);
    return suite;
}
