#include "base/clock.h"
#include "base/text.h"
#include "unit.h"
#include "window/gauges.h"

#include <inttypes.h>

static void describe(void *text, const struct sp_sample *sample)
{
    sp_text_format(text, "%" PRIu64 ":%" PRId64 " ", sample->ns - sp_clock_to_unix(0),
                   sample->value);
}

START_TEST(allocations_are_added_up_in_the_order_of_their_times)
{
    static const struct sp_event events[] = {
        {.start = 40, .allocation = {.bytes = 100, .is_release = true}},
        {.start = 30, .allocation = {.bytes = 7}},
        {.start = 25, .allocation = {.bytes = 9, .is_on_host = true}},
        {.start = 20, .allocation = {.bytes = 100}},
    };
    struct sp_text text = {0};
    struct sp_gauges gauges = {.start = 10, .take = describe, .taker = &text};
    for (size_t i = 0; i < SP_COUNT(events); i++) {
        struct sp_event event = events[i];
        event.kind = SP_EVENT_ALLOCATION;
        sp_gauges_note(&gauges, &event);
    }
    sp_gauges_finish(&gauges, 50);
    ck_assert_str_eq(sp_text_string(&text), "10:0 20:100 30:107 40:7 50:7 ");
    sp_gauges_free(&gauges);
    sp_text_free(&text);
}

Suite *unit_suite(void)
{
    TCase *cases = tcase_create("gauges");
    tcase_add_test(cases, allocations_are_added_up_in_the_order_of_their_times);
    Suite *suite = suite_create("gauges");
    suite_add_tcase(suite, cases);
    return suite;
}
