#include "analysed_program.h"
#include "analysis/render.h"

static void input_then_compute(void)
{
    pause_for(20000);
    copy(UPLOAD_PINNED, 1 << 20, 100);
    launch("gemm", 10000);
    wait_for_stream();
}

START_TEST(a_long_pause_after_a_sync_is_the_hosts)
{
    run_steps(3, input_then_compute);
    analyse();
    ck_assert_uint_eq(analysis.total.wall_ns, 30105 * SP_US * 3);
    ck_assert_uint_eq(part_us(SP_PART_COMPUTE), 10000);
    ck_assert_uint_eq(part_us(SP_PART_COPY), 100);
    ck_assert_uint_eq(part_us(SP_PART_IDLE_HOST), 20000);
    ck_assert_uint_le(part_us(SP_PART_IDLE_SYNC), CALL_US);
    ck_assert_uint_eq(analysis.copies.items[0].bytes, 3 << 20);
    ck_assert_uint_eq(analysis.syncs.items[0].ns, 10095 * SP_US * 3);
}

static void only_launch(void)
{
    launch("gemm", 10000);
}

START_TEST(a_host_that_runs_ahead_has_the_gpus_step_times)
{
    *stream_end() = 50000; /* earlier steps, of which there is no record */
    run_steps(3, only_launch);
    analyse();
    SP_VEC_EACH (step, &analysis.steps) {
        ck_assert_uint_eq(step->host_ns, CALL_US * SP_US);
        ck_assert_uint_eq(step->start, time_of(40000 + 10000 * step->number));
        ck_assert_uint_eq(step->time.wall_ns, 10 * SP_MS);
        ck_assert_uint_eq(step->time.parts[SP_PART_COMPUTE], 10 * SP_MS);
    }
}

static void overlap_half(void)
{
    launch("backward", 1000);
    host.stream = 1;
    *stream_end() = host.now + 400;
    launch(ALL_REDUCE, 1500);
    wait_for_stream();
    host.stream = 0;
}

START_TEST(communication_is_overlapped_while_a_kernel_computes)
{
    run_steps(2, overlap_half);
    analyse();
    ck_assert_uint_eq(part_us(SP_PART_COMPUTE), 400);
    ck_assert_uint_eq(part_us(SP_PART_COMM_OVERLAPPED), 600);
    ck_assert_uint_eq(part_us(SP_PART_COMM_EXPOSED), 900);
    ck_assert_uint_eq(analysis.steps.items[1].collectives, 1);
    ck_assert_uint_eq(analysis.steps.items[1].collective_ns, 1500 * SP_US);
}

static void queue_with_gaps(void)
{
    launch("first", 1000);
    *stream_end() += 2;
    launch("second", 1000);
    *stream_end() += 700; /* an event of another process */
    launch("third", 1000);
    wait_for_stream();
}

START_TEST(queued_work_waits_for_a_stream_only_if_the_gap_is_long)
{
    run_steps(1, queue_with_gaps);
    analyse();
    ck_assert_uint_eq(part_us(SP_PART_IDLE_LAUNCH), CALL_US + 2);
    ck_assert_uint_eq(part_us(SP_PART_IDLE_STREAM), 700);
}

static void sync_then_slow_launches(void)
{
    launch("gemm", 1000);
    wait_for_stream();
    for (int i = 0; i < 40; i++) {
        pause_for(55);
        launch("add", 10);
    }
}

START_TEST(a_sync_is_charged_no_more_than_the_lead_that_it_took)
{
    run_steps(1, sync_then_slow_launches);
    analyse();
    ck_assert_uint_eq(part_us(SP_PART_IDLE_SYNC), 1000);
    ck_assert_uint_eq(part_us(SP_PART_IDLE_LAUNCH), CALL_US + 60 + 39 * 50 - 1000);
}

START_TEST(a_thread_that_launches_nothing_does_not_hold_the_gpu_up)
{
    launch("first", 100);
    host.thread = 2;
    wait_for_stream();
    host.thread = 0;
    pause_for(200);
    launch("second", 100);
    analyse();
    ck_assert_uint_eq(analysis.steps.count, 1);
    ck_assert_uint_eq(part_us(SP_PART_IDLE_SYNC), 0);
    ck_assert_uint_eq(part_us(SP_PART_IDLE_LAUNCH), 200 + 2 * CALL_US);
}

START_TEST(the_breakdown_is_of_the_busiest_gpu_and_busy_time_of_all)
{
    enqueue(SP_SPAN_MEMSET, "Memset", 0, 50, 0);
    pause_for(100);
    uint64_t start = host.now;
    launch("small", 300);
    host.device = 1;
    launch("large", 1000);
    ck_assert(SP_VEC_PUSH(&recording.steps,
                          ((struct sp_recorded_step){
                              .number = 7, .start = time_of(start), .end = time_of(host.now)})));
    analyse();
    ck_assert_uint_eq(analysis.devices, 2);
    ck_assert_uint_eq(analysis.device, 1);
    ck_assert_uint_eq(part_us(SP_PART_COMPUTE), 1000);
    ck_assert_uint_eq(analysis.gpu_busy_ns, (50 + CALL_US + 1000) * SP_US);
}

START_TEST(idle_time_before_work_with_no_call_has_no_cause)
{
    launch("ours", 100);
    enqueue(SP_SPAN_KERNEL, "private", 1105, 100, 0);
    analyse();
    ck_assert_uint_eq(part_us(SP_PART_COMPUTE), 200);
    ck_assert_uint_eq(part_us(SP_PART_IDLE_UNKNOWN), 1000);
}

static void forward_and_backward(void)
{
    uint64_t start = host.now;
    launch("forward", 100);
    add_span(SP_SPAN_RANGE, "forward", start, host.now);
    uint64_t middle = host.now;
    host.thread = 2;
    launch("backward", 300);
    host.thread = 3;
    copy(UPLOAD_PINNED, 64, 7);
    add_span(SP_SPAN_RANGE, "prefetch", middle, host.now);
    host.thread = 0;
    add_span(SP_SPAN_RANGE, "backward", middle, host.now);
    wait_for_stream();
    add_span(SP_SPAN_RANGE, "all", start, host.now);
}

START_TEST(a_range_has_its_own_threads_work_and_that_of_the_backward_thread)
{
    static const struct {
        const char *name;
        uint64_t host_us, gpu_us;
    } expected[] = {
        {"all", 412, 400}, {"backward", 10, 300}, {"prefetch", 10, 7}, {"forward", 5, 100}};
    run_steps(2, forward_and_backward);
    analyse();
    ck_assert_uint_eq(analysis.ranges.count, SP_COUNT(expected));
    for (size_t i = 0; i < SP_COUNT(expected); i++) {
        SP_VEC_EACH (range, &analysis.ranges) {
            if (range->name != name(expected[i].name))
                continue;
            ck_assert_uint_eq(range->ns, 2 * expected[i].host_us * SP_US);
            ck_assert_uint_eq(range->gpu_ns, 2 * expected[i].gpu_us * SP_US);
        }
    }
}

START_TEST(nothing_is_claimed_of_idle_time_when_records_are_missing)
{
    run_steps(3, input_then_compute);
    if (_i == 0)
        recording.gaps = name("some records were lost");
    for (size_t i = 0; _i == 1 && i < recording.spans.count / 2; i++) {
        if (recording.spans.items[i].kind == SP_SPAN_KERNEL)
            SP_VEC_REMOVE(&recording.spans, i, 1);
    }
    analyse();
    ck_assert_str_eq(analysis.withheld.data,
                     _i == 0 ? "some records were lost" : "1 of 3 launches have no GPU record");
    ck_assert_uint_eq(analysis.findings.count, 0);
    ck_assert_uint_eq(part_us(SP_PART_IDLE_HOST), 0);
    ck_assert_uint_ge(part_us(SP_PART_IDLE_UNKNOWN), 20000);
    ck_assert_uint_eq(analysis.syncs.items[0].count, 3);
}

static uint64_t random_state;

static uint64_t below(uint64_t limit)
{
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (random_state >> 33) % limit;
}

static void do_anything(void)
{
    for (uint64_t calls = below(40); calls > 0; calls--) {
        uint64_t us = below(4) ? below(60) : below(3000);
        uint64_t choice = below(14);
        if (choice < 4)
            launch(choice ? "kernel" : ALL_REDUCE, us);
        else if (choice == 4)
            launch_graph(3, us);
        else if (choice == 5)
            copy(below(2) ? UPLOAD_PINNED : UPLOAD_PAGEABLE, below(1 << 18), us);
        else if (choice == 6)
            item();
        else if (choice == 7)
            call_until(below(2) ? "cudaMalloc" : "cudaFree", host.now + us);
        else if (choice == 8)
            enqueue(SP_SPAN_KERNEL, "orphan", host.now, us, 0);
        else if (choice == 9)
            add_span(SP_SPAN_RANGE, below(2) ? "dataloader" : "range", host.now, host.now + us);
        else
            pause_for(us);
        sample(SP_COUNTER_SM_CLOCK, 500 + (int64_t)below(1000));
        host.now -= below(8) ? 0 : SP_MIN(host.now, below(50)); /* so that threads overlap */
        host.thread = below(2);
        host.stream = below(3);
        host.device = below(8) == 0;
    }
}

/* Microsecond by microsecond. */
static uint64_t busy_ns_by_brute_force(const struct sp_step_analysis *step)
{
    size_t length = step->time.wall_ns / SP_US;
    bool *busy = calloc(length + 1, sizeof *busy);
    uint64_t total = 0;
    SP_VEC_EACH (span, &recording.spans) {
        if (!sp_span_is_gpu(span) || span->device != analysis.device)
            continue;
        uint64_t end = SP_MIN(span->end, step->start + step->time.wall_ns);
        for (uint64_t ns = SP_MAX(span->start, step->start); ns < end; ns += SP_US) {
            total += !busy[(ns - step->start) / SP_US];
            busy[(ns - step->start) / SP_US] = true;
        }
    }
    free(busy);
    return total * SP_US;
}

static void check_sums(void)
{
    uint64_t end = 0;
    SP_VEC_EACH (step, &analysis.steps) {
        uint64_t sum = 0;
        for (enum sp_part part = 0; part < SP_PART_COUNT; part++) {
            if (part == SP_PART_IDLE_HOST)
                ck_assert_uint_eq(sum, busy_ns_by_brute_force(step));
            sum += step->time.parts[part];
        }
        ck_assert_uint_eq(sum, step->time.wall_ns);
        ck_assert_uint_ge(step->start, end);
        end = step->start + sum;
    }
    uint64_t savings = 0;
    SP_VEC_EACH (finding, &analysis.findings) {
        savings += finding->saving_ns;
        ck_assert(finding == analysis.findings.items ||
                  finding[-1].saving_ns >= finding->saving_ns);
    }
    ck_assert_uint_le(savings * analysis.steps.count, analysis.total.wall_ns);
}

START_TEST(the_parts_of_any_program_add_up)
{
    for (uint64_t seed = 0; seed < 300; seed++) {
        random_state = seed;
        sample(SP_COUNTER_SM_CLOCK_MAX, 1500);
        sample(SP_COUNTER_THROTTLE, SP_THROTTLE_HEAT);
        run_steps(1 + (int)below(5), do_anything);
        analyse();
        check_sums();
        forget_program();
    }
}

START_TEST(the_order_of_the_spans_does_not_matter)
{
    struct sp_text texts[2] = {0};
    run_steps(3, forward_and_backward);
    run_steps(3, input_then_compute);
    for (int i = 0; i < 2; i++) {
        analyse();
        sp_analysis_json(&analysis, &recording, SP_FULL, &texts[i]);
        SP_VEC_EACH (span, &recording.spans) {
            struct sp_span *other = &recording.spans.items[below(recording.spans.count)];
            struct sp_span kept = *span;
            *span = *other;
            *other = kept;
        }
    }
    ck_assert(strcmp(texts[0].data, texts[1].data) == 0);
    sp_text_free(&texts[0]);
    sp_text_free(&texts[1]);
}

START_TEST(an_empty_recording_claims_nothing)
{
    analyse();
    ck_assert_str_eq(analysis.withheld.data, "the trace has no GPU work");
    ck_assert_uint_eq(analysis.total.wall_ns, 0);
}

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("breakdown");
    tcase_set_timeout(tests, 120);
    tcase_add_checked_fixture(tests, NULL, forget_program);
    tcase_add_test(tests, a_long_pause_after_a_sync_is_the_hosts);
    tcase_add_test(tests, a_host_that_runs_ahead_has_the_gpus_step_times);
    tcase_add_test(tests, communication_is_overlapped_while_a_kernel_computes);
    tcase_add_test(tests, queued_work_waits_for_a_stream_only_if_the_gap_is_long);
    tcase_add_test(tests, a_sync_is_charged_no_more_than_the_lead_that_it_took);
    tcase_add_test(tests, a_thread_that_launches_nothing_does_not_hold_the_gpu_up);
    tcase_add_test(tests, the_breakdown_is_of_the_busiest_gpu_and_busy_time_of_all);
    tcase_add_test(tests, idle_time_before_work_with_no_call_has_no_cause);
    tcase_add_test(tests, a_range_has_its_own_threads_work_and_that_of_the_backward_thread);
    tcase_add_loop_test(tests, nothing_is_claimed_of_idle_time_when_records_are_missing, 0, 2);
    tcase_add_test(tests, the_parts_of_any_program_add_up);
    tcase_add_test(tests, the_order_of_the_spans_does_not_matter);
    tcase_add_test(tests, an_empty_recording_claims_nothing);
    Suite *suite = suite_create("breakdown");
    suite_add_tcase(suite, tests);
    return suite;
}
