#include "analysed_program.h"
#include "analysis/wording.h"

static void healthy(void)
{
    on_line(10);
    copy(UPLOAD_PINNED, 1 << 20, 100);
    on_line(11);
    for (int i = 0; i < 50; i++)
        launch("gemm", 200);
    on_line(12);
    item();
    pause_for(60);
}

static void slow_loader(void)
{
    healthy();
    pause_for(10000);
}

static void named_loader(void)
{
    add_span(SP_SPAN_RANGE, "enumerate(DataLoader)", host.now, host.now + 10000);
    pause_for(10000);
    launch("gemm", 10000);
    item();
}

static void slow_logging(void)
{
    on_line(11);
    launch("gemm", 10000);
    on_line(12);
    item();
    pause_for(5000);
}

static void item_after_every_layer(void)
{
    for (int i = 0; i < 12; i++) {
        on_line(87);
        launch("gemm", 700);
        on_line(88);
        item();
        pause_for(300);
    }
}

static void slow_code_after_an_item(void)
{
    launch("gemm", 5000);
    on_line(88);
    item();
    pause_for(4000);
    on_line(89);
    launch("gemm", 1000);
    wait_for_stream();
}

static void gradients_cleared_before_the_upload(void)
{
    on_line(9);
    for (int i = 0; i < 10; i++)
        launch("fill", 50);
    slow_loader();
}

static void upload_by_another_thread(uint64_t after_us)
{
    pause_for(after_us);
    host.thread = host.stream = 1;
    copy(UPLOAD_PINNED, 1 << 20, 100);
    host.thread = host.stream = 0;
    pause_for(10000 - after_us);
    on_line(11);
    launch("gemm", 10000);
    item();
}

static void slow_prefetcher(void)
{
    upload_by_another_thread(9800);
}

static void slow_code_beside_a_prefetcher(void)
{
    upload_by_another_thread(100);
}

static void items_on_a_busy_machine(void)
{
    for (size_t i = 0; i < 12; i++) {
        on_line(87);
        launch("gemm", 20);
        on_line(88);
        item();
        pause_for(i == 2 + recording.steps.count ? 8000 : 200);
    }
}

static void item_in_an_operator(void)
{
    for (int i = 0; i < 12; i++) {
        launch("gemm", 700);
        uint64_t start = host.now;
        pause_for(1);
        item();
        add_span(SP_SPAN_OPERATOR, "aten::item", start, host.now);
        add_span(SP_SPAN_OPERATOR, "aten::_local_scalar_dense", start + 1, host.now);
        pause_for(300);
    }
}

static void pageable_batch(void)
{
    on_line(20);
    copy(UPLOAD_PAGEABLE, 50 << 20, 5000);
    wait_for_stream();
    on_line(21);
    launch("gemm", 10000);
}

static void tiny_kernels(void)
{
    on_line(30);
    for (int i = 0; i < 500; i++) {
        launch("add", 6);
        pause_for(15);
    }
}

static void tiny_kernels_among_others(void)
{
    tiny_kernels();
    launch("gemm", 100);
    call_until("cuLaunchKernel", 0);
    enqueue(SP_SPAN_KERNEL, "triton_add", host.now, 6, host.correlation);
    launch("gemm", 100);
}

static void tiny_kernels_with_a_pause(int position)
{
    on_line(30);
    for (int i = 0; i < 500; i++) {
        launch("add", 6);
        pause_for(i == position ? 30015 : 15);
    }
}

static void tiny_kernels_on_a_busy_machine(void)
{
    tiny_kernels_with_a_pause(100 + (int)recording.steps.count);
}

static void tiny_kernels_in_a_graph(void)
{
    launch_graph(500, 2);
    item();
}

static void malloc_and_free(void)
{
    on_line(40);
    call_until("cudaMalloc", host.now + 3000);
    on_line(41);
    launch("gemm", 7000);
    call_until("cudaFree", *stream_end() + 100);
}

static void pooled_allocation(void)
{
    call_until("cudaMallocAsync", 0);
    launch("gemm", 7000);
    call_until("cudaFreeAsync", 0);
}

static void malloc_in_the_first_step(void)
{
    if (recording.steps.count == 0)
        call_until("cudaMalloc", 50000);
    healthy();
}

static void one_short_stall(void)
{
    healthy();
    pause_for(recording.steps.count == 1 ? 5000 : 0);
}

static void one_long_stall(void)
{
    healthy();
    pause_for(recording.steps.count == 1 ? 40000 : 0);
}

static void exposed_all_reduce(void)
{
    launch("gemm", 6000);
    on_line(50);
    launch(ALL_REDUCE, 4000);
}

static void hidden_all_reduce(void)
{
    launch("gemm", 6000);
    host.stream = 1;
    launch(ALL_REDUCE, 4000);
    host.stream = 0;
    item();
}

static void run_at(int64_t mhz, int64_t reasons)
{
    sample(SP_COUNTER_SM_CLOCK_MAX, 2000);
    sample(SP_COUNTER_SM_CLOCK, mhz);
    sample(SP_COUNTER_THROTTLE, reasons);
    healthy();
}

static void hot(void)
{
    run_at(1700, SP_THROTTLE_HEAT);
}

static void mild_power_cap(void)
{
    run_at(1700, SP_THROTTLE_POWER_CAP);
}

static void harsh_power_cap(void)
{
    run_at(1000, SP_THROTTLE_POWER_CAP);
}

static void slow_clock_for_no_reason(void)
{
    run_at(1000, 1);
}

static const struct {
    void (*step)(void);
    const char *kind, *headline, *evidence; /* of its only finding */
} programs[] = {
    {healthy, NULL, NULL, NULL},
    {tiny_kernels_in_a_graph, NULL, NULL, NULL},
    {pooled_allocation, NULL, NULL, NULL},
    {malloc_in_the_first_step, NULL, NULL, NULL},
    {one_short_stall, NULL, NULL, NULL},
    {hidden_all_reduce, NULL, NULL, NULL},
    {mild_power_cap, NULL, NULL, NULL},
    {slow_clock_for_no_reason, NULL, NULL, NULL},
    {slow_loader, "input_bound",
     "50% of each step: GPU idle waiting for input between train.py:12 and train.py:10",
     "ends with an upload of 1.0 MB"},
    {named_loader, "input_bound",
     "50% of each step: GPU idle waiting for input in enumerate(DataLoader)", "10.0 ms a step"},
    {gradients_cleared_before_the_upload, "input_bound",
     "49% of each step: GPU idle waiting for input between train.py:12 and train.py:9",
     "An upload of 1.0 MB is close by"},
    {slow_prefetcher, "input_bound",
     "49% of each step: GPU idle waiting for input before train.py:11",
     "An upload of 1.0 MB is close by"},
    {slow_code_beside_a_prefetcher, "host_bound",
     "49% of each step: GPU idle while the host works before train.py:11", "9.91 ms a step"},
    {items_on_a_busy_machine, "blocking_sync",
     "97% of each step: GPU idle after a sync at train.py:88 (12 per step)", "reads back 4 B"},
    {tiny_kernels_among_others, "tiny_kernels",
     "68% of each step: launching many tiny kernels at train.py:30 (501 per step)",
     "(501 per step)"},
    {slow_logging, "host_bound",
     "33% of each step: GPU idle while the host works between train.py:12 and train.py:11",
     "5.00 ms a step"},
    {one_long_stall, "input_bound",
     "50% of the window, nearly all in step 2: GPU idle waiting for input between train.py:12 and "
     "train.py:10",
     "10.0 ms a step"},
    {item_after_every_layer, "blocking_sync",
     "31% of each step: GPU idle after a sync at train.py:88 (12 per step)", "reads back 4 B"},
    {slow_code_after_an_item, "blocking_sync",
     "40% of each step: GPU idle after a sync at train.py:88 (1 per step)", "4.01 ms a step"},
    {item_in_an_operator, "blocking_sync",
     "31% of each step: GPU idle after a sync in aten::item (12 per step)", "reads back 4 B"},
    {pageable_batch, "pageable_copies",
     "33% of each step: copies with pageable memory at train.py:20 (1 per step)",
     "52.4 MB a step at 10.4 GB/s"},
    {tiny_kernels, "tiny_kernels",
     "70% of each step: launching many tiny kernels at train.py:30 (500 per step)",
     "100% of the kernels"},
    {tiny_kernels_on_a_busy_machine, "tiny_kernels",
     "93% of each step: launching many tiny kernels at train.py:30 (500 per step)", "100%"},
    {malloc_and_free, "allocation",
     "31% of each step: GPU idle for allocating and freeing memory at train.py:40 (1 per step)",
     "(2 per step), such as cudaMalloc"},
    {exposed_all_reduce, "exposed_collectives",
     "40% of each step: collectives that no compute overlaps at train.py:50 (1 per step)",
     "ncclDevKernel_AllReduce"},
    {hot, "throttled_clocks", "15% of each step: compute slowed by throttled clocks",
     "1700 of 2000 MHz. The driver's reasons: heat."},
    {harsh_power_cap, "throttled_clocks", "49% of each step: compute slowed by throttled clocks",
     "power cap"},
};

START_TEST(a_program_gets_the_finding_for_its_fault_and_no_other)
{
    run_steps(4, programs[_i].step);
    analyse();
    ck_assert_uint_eq(analysis.withheld.length, 0);
    ck_assert_uint_eq(analysis.findings.count, programs[_i].kind != NULL);
    SP_VEC_EACH (finding, &analysis.findings) {
        ck_assert_str_eq(finding->kind, programs[_i].kind);
        ck_assert_str_eq(finding->headline.data, programs[_i].headline);
        ck_assert_msg(strstr(finding->evidence.data, programs[_i].evidence), "%s",
                      finding->evidence.data);
    }
}

static void three_faults(void)
{
    exposed_all_reduce();
    item();
    pause_for(12000);
    pageable_batch();
    item();
}

START_TEST(findings_are_ranked_by_what_they_could_save)
{
    run_steps(2, three_faults);
    analyse();
    ck_assert_uint_eq(analysis.findings.count, 3);
    ck_assert_str_eq(analysis.findings.items[0].kind, "input_bound");
    ck_assert_uint_eq(analysis.findings.items[0].saving_ns, 12 * SP_MS);
    ck_assert_str_eq(analysis.findings.items[1].kind, "pageable_copies");
    ck_assert_str_eq(analysis.findings.items[2].kind, "exposed_collectives");
}

static void slower_code_after_an_item(void)
{
    launch("gemm", 5000);
    item();
    pause_for(7000);
    launch("gemm", 1000);
    wait_for_stream();
}

START_TEST(a_sync_is_charged_the_part_of_a_pause_that_its_wait_would_have_covered)
{
    run_steps(4, slower_code_after_an_item);
    analyse();
    ck_assert_uint_eq(analysis.findings.count, 2);
    ck_assert_str_eq(analysis.findings.items[0].kind, "blocking_sync");
    ck_assert_uint_eq(analysis.findings.items[0].saving_ns / (100 * SP_US), 50);
    ck_assert_str_eq(analysis.findings.items[1].kind, "host_bound");
    ck_assert_uint_eq(analysis.findings.items[1].saving_ns / (100 * SP_US), 20);
}

static void pause_at_the_same_point(void)
{
    tiny_kernels_with_a_pause(100);
}

START_TEST(a_pause_that_recurs_among_tiny_kernels_is_host_work)
{
    run_steps(4, pause_at_the_same_point);
    analyse();
    ck_assert_str_eq(analysis.findings.items[0].kind, "host_bound");
    ck_assert_str_eq(analysis.findings.items[1].kind, "tiny_kernels");
}

START_TEST(the_users_line_is_the_innermost_of_their_own_or_the_nearest_to_it)
{
    uint32_t launcher = frame(0, "<frozen runpy>", 1);
    uint32_t package = frame(launcher, "/venv/lib/python3.12/site-packages/mine/loop.py", 2);
    uint32_t torch = frame(package, "/venv/lib/python3.12/site-packages/torch/nn/module.py", 3);
    uint32_t user = frame(torch, "/home/me/model.py", 4);
    uint32_t label = frame(frame(user, "/usr/lib/python3.12/functools.py", 5), "", 0);
    const uint32_t cases[][2] = {{label, user}, {torch, package}, {frame(0, "", 0), 0}, {0, 0}};
    uint32_t *all = sp_own_frames(&recording);
    for (size_t i = 0; i < SP_COUNT(cases); i++) {
        ck_assert_uint_eq(sp_own_frame(&recording, cases[i][0]), cases[i][1]);
        ck_assert_uint_eq(all[cases[i][0]], cases[i][1]);
    }
    free(all);
}

START_TEST(a_window_is_typical_within_the_spread_of_the_other_steps)
{
    static const struct {
        uint64_t window_ms, count;
        const char *start;
    } cases[] = {{104, 5, "typical of the run: 104 ms a step, against a median of 100 ms in 5"},
                 {150, 5, "not typical of the run, but 50% longer"},
                 {50, 5, "not typical of the run, but 50% shorter"},
                 {104, 2, "too few"}};
    for (size_t i = 0; i < SP_COUNT(cases); i++) {
        uint64_t others[] = {99 * SP_MS, 900 * SP_MS, 100 * SP_MS, 98 * SP_MS, 101 * SP_MS};
        struct sp_text text = {0};
        sp_text_typical(&text, cases[i].window_ms * SP_MS, others, cases[i].count);
        ck_assert_msg(strstr(text.data, cases[i].start) == text.data, "%s", text.data);
        sp_text_free(&text);
    }
}

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("findings");
    tcase_add_checked_fixture(tests, NULL, forget_program);
    tcase_add_loop_test(tests, a_program_gets_the_finding_for_its_fault_and_no_other, 0,
                        SP_COUNT(programs));
    tcase_add_test(tests, findings_are_ranked_by_what_they_could_save);
    tcase_add_test(tests, a_sync_is_charged_the_part_of_a_pause_that_its_wait_would_have_covered);
    tcase_add_test(tests, a_pause_that_recurs_among_tiny_kernels_is_host_work);
    tcase_add_test(tests, the_users_line_is_the_innermost_of_their_own_or_the_nearest_to_it);
    tcase_add_test(tests, a_window_is_typical_within_the_spread_of_the_other_steps);
    Suite *suite = suite_create("findings");
    suite_add_tcase(suite, tests);
    return suite;
}
