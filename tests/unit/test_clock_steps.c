/* A step of the wall clock so small that a stamp could lie on either side of it. */
#include "base/clock.h"
#include "collect/cupti_api.h"
#include "collect/cupti_clock.h"
#include "unit.h"
#include "window/linker.h"

#include <time.h>

#define BEGINNING (1000 * SP_SECOND)
#define FIRST_OFFSET (1700000000 * SP_SECOND)
#define CALL_NS (10 * SP_US)

static uint64_t now_ns = BEGINNING, wall_offset = FIRST_OFFSET;
static struct sp_linker linker;

/* Time moves only when a test moves it. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    uint64_t ns = now_ns + (clock == CLOCK_REALTIME ? wall_offset : 0);
    *time = (struct timespec){(time_t)(ns / SP_SECOND), (long)(ns % SP_SECOND)};
    return 0;
}

static CUptiResult read_stamp(uint64_t *stamp)
{
    *stamp = now_ns + wall_offset;
    return CUPTI_SUCCESS;
}

static struct sp_event event_at(enum sp_event_kind kind, uint64_t ns, uint32_t correlation)
{
    return (struct sp_event){
        .kind = kind, .start = ns, .end = ns + CALL_NS, .thread = 1, .correlation = correlation};
}

static struct sp_event delivered(enum sp_event_kind kind, uint64_t stamp, uint32_t correlation)
{
    struct sp_event record = event_at(kind, stamp, correlation);
    struct sp_cupti_clock clock = sp_cupti_clock_now();
    sp_cupti_clock_convert(&clock, kind == SP_EVENT_GPU, &record.start, &record.end);
    return record;
}

START_TEST(records_find_their_calls_on_both_sides)
{
    uint64_t offsets[] = {FIRST_OFFSET, FIRST_OFFSET + (_i ? 50 * SP_MS : -50 * SP_MS)};
    uint64_t launched[] = {BEGINNING + 90 * SP_MS, BEGINNING + 110 * SP_MS};
    sp_cupti.GetTimestamp = read_stamp;
    sp_linker_init(&linker);
    ck_assert_ptr_null(sp_cupti_clock_calibrate());
    for (uint32_t side = 0; side < 2; side++) {
        struct sp_event call = event_at(SP_EVENT_CALL, launched[side], 0);
        sp_linker_add_call(&linker, &call);
    }
    now_ns += 200 * SP_MS;
    wall_offset = offsets[1];

    for (uint32_t side = 0; side < 2; side++) {
        uint64_t began = launched[side] + SP_MS;
        struct sp_event api = delivered(SP_EVENT_DRIVER_API, launched[side] + offsets[side], side);
        /* After a step forwards, even work that was stamped before it is put right. */
        struct sp_event work = delivered(SP_EVENT_GPU, began + offsets[_i ? side : 1], side);
        sp_linker_link_api(&linker, &api);
        sp_linker_link_gpu(&linker, &work);
        ck_assert_uint_eq(api.start, launched[side]);
        ck_assert_uint_eq(work.at, launched[side]);
        ck_assert_uint_eq(work.start, began);
        ck_assert_uint_eq(work.end, began + CALL_NS);
    }
}

Suite *unit_suite(void)
{
    TCase *cases = tcase_create("clock steps");
    tcase_add_loop_test(cases, records_find_their_calls_on_both_sides, 0, 2);
    Suite *suite = suite_create("clock steps");
    suite_add_tcase(suite, cases);
    return suite;
}
