#include "base/clock.h"
#include "unit.h"
#include "window/linker.h"

enum {
    MAIN = 1,
    SIDE = 2,
    CONTEXT = 7,
    EVENT = 9,
    THREAD = 100
};

static struct sp_linker linker;

static void set_up(void)
{
    sp_linker_init(&linker);
}

/* Times are in milliseconds, and each call lasts half of one. */
static void call(enum sp_op op, uint64_t stream, uint64_t ms)
{
    sp_linker_add_call(
        &linker,
        &(struct sp_event){.kind = SP_EVENT_CALL,
                           .op = op,
                           .start = ms * SP_MS,
                           .end = ms * SP_MS + SP_MS / 2,
                           .thread = THREAD,
                           .several = op == SP_OP_GRAPH,
                           .call = {.stream = stream, .context = CONTEXT, .event = EVENT}});
}

static struct sp_event api_record(enum sp_op op, uint64_t ms, uint32_t correlation)
{
    return (struct sp_event){.kind = SP_EVENT_RUNTIME_API,
                             .op = op,
                             .start = ms * SP_MS - 100,
                             .end = ms * SP_MS + SP_MS / 2 + 100,
                             .thread = THREAD,
                             .correlation = correlation};
}

static uint64_t deliver(enum sp_op op, uint64_t ms, uint32_t correlation, bool untimed)
{
    struct sp_event api = api_record(op, ms, correlation);
    struct sp_event work = {.kind = SP_EVENT_GPU, .correlation = correlation, .untimed = untimed};
    sp_linker_link_api(&linker, &api);
    sp_linker_link_gpu(&linker, &work);
    return work.at;
}

static uint64_t oldest_ms(void)
{
    uint64_t ns = sp_progress_oldest(&linker.progress);
    return ns == SP_NEVER ? 0 : ns / SP_MS;
}

START_TEST(gpu_work_takes_the_time_at_which_the_hook_saw_its_launch)
{
    call(SP_OP_KERNEL, MAIN, 1);
    call(SP_OP_KERNEL, MAIN, 2);
    ck_assert_uint_eq(deliver(SP_OP_KERNEL, 2, 12, false), 2 * SP_MS);
    ck_assert_uint_eq(deliver(SP_OP_KERNEL, 1, 11, false), 1 * SP_MS);
}

START_TEST(a_call_that_no_hook_saw_goes_by_its_end)
{
    call(SP_OP_KERNEL, MAIN, 1);
    ck_assert_uint_eq(deliver(SP_OP_KERNEL, 5, 15, false), api_record(SP_OP_KERNEL, 5, 0).end);
}

START_TEST(a_driver_record_inside_a_runtime_call_is_dropped)
{
    call(SP_OP_KERNEL, MAIN, 1);
    struct sp_event runtime = api_record(SP_OP_KERNEL, 1, 11);
    struct sp_event driver = runtime;
    driver.kind = SP_EVENT_DRIVER_API;
    ck_assert(sp_linker_link_api(&linker, &runtime));
    ck_assert(!sp_linker_link_api(&linker, &driver));
}

START_TEST(so_is_a_runtime_record_that_comes_after_it)
{
    call(SP_OP_KERNEL, MAIN, 1);
    struct sp_event outer = api_record(SP_OP_KERNEL, 1, 11);
    struct sp_event inner = outer;
    inner.kind = SP_EVENT_DRIVER_API;
    ck_assert(sp_linker_link_api(&linker, &inner));
    ck_assert(!sp_linker_link_api(&linker, &outer));
}

START_TEST(one_record_does_not_finish_a_graph_but_later_work_does)
{
    call(SP_OP_KERNEL, MAIN, 1);
    call(SP_OP_GRAPH, MAIN, 2);
    call(SP_OP_KERNEL, MAIN, 3);
    deliver(SP_OP_GRAPH, 2, 12, false);
    ck_assert_uint_eq(oldest_ms(), 2);
    deliver(SP_OP_KERNEL, 3, 13, false);
    ck_assert_uint_eq(oldest_ms(), 0);
}

START_TEST(an_untimed_record_finishes_nothing)
{
    call(SP_OP_KERNEL, MAIN, 1);
    deliver(SP_OP_KERNEL, 1, 11, true);
    ck_assert_uint_eq(oldest_ms(), 1);
}

START_TEST(a_stream_sync_covers_another_stream_only_up_to_an_awaited_event)
{
    call(SP_OP_KERNEL, SIDE, 1);
    call(SP_OP_SYNC_STREAM, MAIN, 2);
    ck_assert_uint_eq(oldest_ms(), 1);
    call(SP_OP_RECORD_EVENT, SIDE, 3);
    call(SP_OP_KERNEL, SIDE, 4);
    call(SP_OP_WAIT_EVENT, MAIN, 5);
    call(SP_OP_SYNC_STREAM, MAIN, 6);
    ck_assert_uint_eq(oldest_ms(), 4);
    call(SP_OP_SYNC_DEVICE, MAIN, 7);
    ck_assert_uint_eq(oldest_ms(), 0);
}

START_TEST(an_event_sync_covers_what_came_before_the_event)
{
    call(SP_OP_KERNEL, MAIN, 1);
    call(SP_OP_RECORD_EVENT, MAIN, 2);
    call(SP_OP_KERNEL, MAIN, 3);
    call(SP_OP_SYNC_EVENT, MAIN, 4);
    ck_assert_uint_eq(oldest_ms(), 3);
}

START_TEST(a_copy_that_gets_no_record_is_not_waited_for)
{
    linker.omits_copies = true;
    call(SP_OP_COPY, MAIN, 1);
    call(SP_OP_MEMSET, SIDE, 2);
    ck_assert_uint_eq(oldest_ms(), 0);
    call(SP_OP_KERNEL, MAIN, 3);
    ck_assert_uint_eq(oldest_ms(), 3);
}

START_TEST(ids_that_have_wrapped_round_are_still_awaited)
{
    for (uint32_t ms = 1; ms <= 2; ms++) {
        call(SP_OP_KERNEL, MAIN, ms);
        deliver(SP_OP_KERNEL, ms, UINT32_MAX - 2 + ms, false);
    }
    ck_assert(!sp_linker_has_forgotten(&linker, UINT32_MAX - 1));
    sp_linker_prune(&linker, 3 * SP_MS);
    ck_assert(sp_linker_has_forgotten(&linker, UINT32_MAX - 1));
    ck_assert(!sp_linker_has_forgotten(&linker, 5));

    call(SP_OP_KERNEL, MAIN, 4);
    deliver(SP_OP_KERNEL, 4, 6, false);
    sp_linker_prune(&linker, 5 * SP_MS);
    ck_assert(sp_linker_has_forgotten(&linker, 5));
    ck_assert(!sp_linker_has_forgotten(&linker, 7));
}

Suite *unit_suite(void)
{
    TCase *cases = tcase_create("linker");
    tcase_add_checked_fixture(cases, set_up, NULL);
    tcase_add_test(cases, gpu_work_takes_the_time_at_which_the_hook_saw_its_launch);
    tcase_add_test(cases, a_call_that_no_hook_saw_goes_by_its_end);
    tcase_add_test(cases, a_driver_record_inside_a_runtime_call_is_dropped);
    tcase_add_test(cases, so_is_a_runtime_record_that_comes_after_it);
    tcase_add_test(cases, one_record_does_not_finish_a_graph_but_later_work_does);
    tcase_add_test(cases, an_untimed_record_finishes_nothing);
    tcase_add_test(cases, a_stream_sync_covers_another_stream_only_up_to_an_awaited_event);
    tcase_add_test(cases, an_event_sync_covers_what_came_before_the_event);
    tcase_add_test(cases, a_copy_that_gets_no_record_is_not_waited_for);
    tcase_add_test(cases, ids_that_have_wrapped_round_are_still_awaited);
    Suite *suite = suite_create("linker");
    suite_add_tcase(suite, cases);
    return suite;
}
