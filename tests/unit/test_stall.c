#include "analysis/recurrence.h"
#include "base/clock.h"
#include "trace/event.h"
#include "trace/stacks.h"
#include "unit.h"

static const char launch_name[] = "cuLaunchKernel", sync_name[] = "cuCtxSynchronize",
                  free_name[] = "cuMemFree";
static const char *const kernels[] = {"first", "second", "third", "other"};

static struct sp_passage normal, slow;
static struct sp_stall stall;
static struct sp_text text;

static void free_all(void)
{
    sp_passage_free(&normal);
    sp_passage_free(&slow);
    sp_text_free(&text);
}

static uint32_t line(uint32_t number)
{
    return sp_stack_add(0, sp_stack_name("main"), sp_stack_name("/job/train.py"), number);
}

static struct sp_host_call *add(struct sp_passage *passage, uint64_t gap_ms, uint64_t ms,
                                struct sp_host_call call)
{
    call.start = passage->end + gap_ms * SP_MS;
    call.end = passage->end = call.start + ms * SP_MS;
    ck_assert(SP_VEC_PUSH(&passage->calls, call));
    return &passage->calls.items[passage->calls.count - 1];
}

static struct sp_host_call *launch(struct sp_passage *passage, uint64_t gap_ms, int kernel)
{
    return add(passage, gap_ms, 1,
               (struct sp_host_call){.name = launch_name, .kernel = kernels[kernel]});
}

static struct sp_host_call *synchronise(struct sp_passage *passage, uint64_t ms)
{
    return add(passage, 0, ms,
               (struct sp_host_call){.name = sync_name, .op = SP_OP_SYNC_DEVICE, .waits = true});
}

/* It waits 300 ms for its input, as every step does. */
static void make_normal(void)
{
    launch(&normal, 0, 0)->stack = line(10);
    launch(&normal, 300, 1)->stack = line(11);
    launch(&normal, 1, 2)->stack = line(12);
    synchronise(&normal, 50)->stack = line(13);
}

static uint64_t launches_of(const struct sp_passage *passage)
{
    uint64_t count = 0;
    SP_VEC_EACH (call, &passage->calls)
        count += call->kernel != NULL;
    return count;
}

static const char *diagnosis(void)
{
    stall = (struct sp_stall){.lost_ns = slow.end - normal.end,
                              .launches = launches_of(&slow),
                              .usual_launches = launches_of(&normal)};
    sp_passage_sort(&slow);
    sp_passage_borrow_stacks(&slow, &normal);
    sp_stall_find(&stall, &slow, &normal);
    sp_stall_text(&stall, &text);
    return sp_text_string(&text);
}

START_TEST(the_gap_that_grew_is_named_and_not_the_longest)
{
    launch(&slow, 0, 0);
    launch(&slow, 300, 1);
    launch(&slow, 250, 2);
    synchronise(&slow, 50);
    ck_assert_str_eq(diagnosis(), "a host gap of 250 ms after train.py:11 and before train.py:12");
}

START_TEST(a_gap_at_the_end_comes_before_the_next_step)
{
    launch(&slow, 0, 0);
    launch(&slow, 300, 1);
    launch(&slow, 1, 2);
    synchronise(&slow, 50);
    slow.end += 900 * SP_MS;
    slow.next = (struct sp_host_call){.name = launch_name, .stack = line(10)};
    ck_assert_str_eq(diagnosis(), "a host gap of 900 ms after train.py:13 and before train.py:10");
}

START_TEST(a_longer_sync_is_given_with_its_usual_time)
{
    launch(&slow, 0, 0);
    launch(&slow, 300, 1);
    launch(&slow, 1, 2);
    synchronise(&slow, 900);
    ck_assert_str_eq(diagnosis(),
                     "cuCtxSynchronize at train.py:13 waited 900 ms (usually 50.0 ms)");
}

START_TEST(many_allocations_are_summed)
{
    launch(&slow, 0, 0);
    launch(&slow, 300, 1);
    for (int i = 0; i < 50; i++)
        add(&slow, 0, 10 + (i == 7), (struct sp_host_call){.name = free_name, .op = SP_OP_OTHER})
            ->stack = line(100 + (uint32_t)i);
    launch(&slow, 1, 2);
    synchronise(&slow, 50);
    ck_assert_ptr_nonnull(strstr(diagnosis(), "501 ms more in allocations"));
    ck_assert_int_eq(stall.cause, SP_STALL_ALLOCATION);
    ck_assert_uint_eq(stall.at.line, 107);
}

START_TEST(extra_launches_are_the_cause_even_if_a_sync_pays_for_them)
{
    launch(&slow, 0, 0);
    launch(&slow, 300, 1);
    for (int i = 0; i < 30; i++)
        launch(&slow, 0, 3)->stack = i == 2 ? line(40) : 0;
    launch(&slow, 1, 2);
    synchronise(&slow, 900);
    ck_assert_str_eq(diagnosis(), "30 extra launches beside the usual 3, such as the launch of "
                                  "other at train.py:40");
}

START_TEST(one_long_gap_outweighs_extra_launches)
{
    launch(&slow, 0, 0);
    launch(&slow, 300, 1);
    for (int i = 0; i < 30; i++)
        launch(&slow, 0, 3);
    launch(&slow, 2000, 2);
    synchronise(&slow, 50);
    ck_assert_str_eq(diagnosis(),
                     "a host gap of 2.00 s after the launch of other and before train.py:12");
}

START_TEST(a_thread_that_only_waits_hides_no_gap)
{
    launch(&slow, 0, 0);
    launch(&slow, 300, 1);
    launch(&slow, 2000, 2);
    synchronise(&slow, 50);
    struct sp_host_call waiter = {
        .end = slow.end, .name = sync_name, .lane = 1, .op = SP_OP_SYNC_EVENT, .waits = true};
    ck_assert(SP_VEC_PUSH(&slow.calls, waiter));
    diagnosis();
    ck_assert_int_eq(stall.cause, SP_STALL_GAP);
}

static void wait_elsewhere(struct sp_passage *passage, uint64_t from_ms, uint64_t to_ms)
{
    struct sp_host_call waiter = {.start = from_ms * SP_MS,
                                  .end = to_ms * SP_MS,
                                  .name = sync_name,
                                  .lane = 1,
                                  .op = SP_OP_SYNC_DEVICE,
                                  .waits = true};
    ck_assert(SP_VEC_PUSH(&passage->calls, waiter));
}

START_TEST(a_gap_is_a_sync_if_another_thread_waited_longer_in_it)
{
    bool has_grown = _i;
    wait_elsewhere(&normal, 1, 300);
    sp_passage_sort(&normal);
    launch(&slow, 0, 0);
    launch(&slow, has_grown ? 2000 : 700, 1);
    launch(&slow, 1, 2);
    synchronise(&slow, 50);
    wait_elsewhere(&slow, 1, has_grown ? 2000 : 300);
    ck_assert_str_eq(diagnosis(),
                     has_grown ? "cuCtxSynchronize waited 2.00 s (usually 299 ms)"
                               : "a host gap of 700 ms after train.py:10 and before train.py:11");
}

START_TEST(calls_that_were_lost_are_no_gap)
{
    add(&slow, 0, 5000, (struct sp_host_call){0});
    launch(&slow, 0, 2);
    synchronise(&slow, 50);
    diagnosis();
    ck_assert_int_eq(stall.cause, SP_STALL_UNKNOWN);
}

START_TEST(an_open_step_borrows_from_its_start_and_can_lap)
{
    slow.is_open = true;
    launch(&slow, 0, 0);
    launch(&slow, 0, 1);
    launch(&slow, 0, 2);
    synchronise(&slow, 1);
    ck_assert(!sp_passage_has_lapped(&slow, &normal));
    launch(&slow, 0, 0);
    ck_assert(sp_passage_has_lapped(&slow, &normal));
    launch(&slow, 0, 3);
    synchronise(&slow, 1);
    sp_passage_borrow_stacks(&slow, &normal);
    ck_assert_uint_eq(slow.calls.items[4].stack, line(10));
    ck_assert_uint_eq(slow.calls.items[6].stack, 0);
}

static struct sp_recurrence recurrence;
static struct sp_known_stall *known;

static const char *verdict(uint32_t at, uint64_t step, uint64_t lost_ms)
{
    struct sp_stall seen = {
        .lost_ns = lost_ms * SP_MS, .cause = SP_STALL_GAP, .at = sp_source_line_of(line(at))};
    known = sp_recurrence_note(&recurrence, &seen, SP_PHASE_TRAIN, step, step * SP_SECOND);
    const char *why_not = sp_recurrence_admit(&recurrence, known, 60 * SP_SECOND);
    return why_not ? why_not : "saved";
}

START_TEST(a_stall_that_comes_back_is_saved_only_if_far_worse)
{
    ck_assert_str_eq(verdict(1, 100, 1000), "saved");
    ck_assert_str_eq(verdict(1, 200, 1900), "recurring");
    ck_assert_uint_eq(known->every_steps, 0);
    ck_assert_str_eq(verdict(1, 300, 2100), "saved");
    ck_assert_uint_eq(known->every_steps, 100);
    ck_assert_str_eq(verdict(1, 777, 2100), "recurring");
    ck_assert_uint_eq(known->every_steps, 0);
    ck_assert_uint_eq(known->occurrences, 4);
}

START_TEST(the_cool_down_only_puts_evidence_off)
{
    ck_assert_str_eq(verdict(1, 100, 100), "saved");
    ck_assert_str_eq(verdict(2, 110, 150), "cool-down");
    ck_assert_str_eq(verdict(3, 120, 2000), "saved");
    ck_assert_str_eq(verdict(2, 179, 150), "cool-down");
    ck_assert_str_eq(verdict(2, 180, 150), "saved");
}

START_TEST(a_frequent_stall_outlasts_a_crowd_of_rare_ones)
{
    for (uint32_t i = 1; i <= 10 * SP_KNOWN_STALLS; i++) {
        verdict(1000 + i, 2 * (uint64_t)i, 100);
        verdict(1, 2 * (uint64_t)i + 1, 100);
        ck_assert_uint_eq(known->occurrences, i);
    }
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("stall");
    TCase *cases = tcase_create("causes");
    tcase_add_checked_fixture(cases, make_normal, free_all);
    tcase_add_test(cases, the_gap_that_grew_is_named_and_not_the_longest);
    tcase_add_test(cases, a_gap_at_the_end_comes_before_the_next_step);
    tcase_add_test(cases, a_longer_sync_is_given_with_its_usual_time);
    tcase_add_test(cases, many_allocations_are_summed);
    tcase_add_test(cases, extra_launches_are_the_cause_even_if_a_sync_pays_for_them);
    tcase_add_test(cases, one_long_gap_outweighs_extra_launches);
    tcase_add_test(cases, a_thread_that_only_waits_hides_no_gap);
    tcase_add_loop_test(cases, a_gap_is_a_sync_if_another_thread_waited_longer_in_it, 0, 2);
    tcase_add_test(cases, calls_that_were_lost_are_no_gap);
    tcase_add_test(cases, an_open_step_borrows_from_its_start_and_can_lap);
    tcase_add_test(cases, a_stall_that_comes_back_is_saved_only_if_far_worse);
    tcase_add_test(cases, the_cool_down_only_puts_evidence_off);
    tcase_add_test(cases, a_frequent_stall_outlasts_a_crowd_of_rare_ones);
    suite_add_tcase(suite, cases);
    return suite;
}
