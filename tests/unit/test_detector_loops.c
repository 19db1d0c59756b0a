/* The detector on plain C programs, whose kernel names say little or nothing. */
#include "detector_program.h"

enum pacing {
    FREE,
    SYNCED,
    FED,
    FED_AND_SYNCED,
    PACINGS
};

static void iterate(unsigned kernels, enum pacing pacing, unsigned iterations)
{
    for (unsigned i = 0; i < iterations; i++) {
        turn(SP_PHASE_LOOP);
        if (pacing >= FED)
            call(SP_SIGNAL_UPLOAD);
        for (unsigned k = 0; k < kernels; k++)
            launch_numbered("kernel_", k);
        if (pacing == SYNCED || pacing == FED_AND_SYNCED)
            call(SP_SIGNAL_SYNC_DEVICE);
    }
}

static const unsigned sizes[] = {1, 2, 3, 20};
static const unsigned lengths[] = {5, 6, 10, 100, 3000};
enum {
    SIZES = 4,
    LENGTHS = 5,
    SETUPS = 4
};

START_TEST(counts_every_plain_loop)
{
    unsigned kernels = sizes[_i % SIZES];
    unsigned setup = _i / SIZES / PACINGS / LENGTHS;
    start_program(0);
    for (unsigned i = 0; i < setup; i++)
        launch_numbered("prepare_", i % 2);
    if (setup == 2)
        call(SP_SIGNAL_SYNC_DEVICE);
    iterate(kernels, _i / SIZES % PACINGS, lengths[_i / SIZES / PACINGS % LENGTHS]);
    if (setup == 3)
        launch("checksum");
    expect_clean_count(0);
    ck_assert_uint_le(program.overreach, setup == 3);
}
END_TEST

START_TEST(reports_a_known_loop_within_each_turn)
{
    unsigned kernels = sizes[_i % SIZES];
    start_program(0);
    iterate(kernels, _i / SIZES, 400);
    expect_prompt_from(300, kernels < 3 ? kernels : 3);
    ck_assert_uint_eq(program.outlook.period, kernels);
    ck_assert_uint_ge(program.outlook.settled_ns, program.truth.items[398].at.ns);
}
END_TEST

START_TEST(counts_millions_of_turns)
{
    start_program(0);
    iterate(1, FREE, 2000000);
    ck_assert(program.outlook.final);
    expect_clean_count(0);
    expect_description("1 launch, 1.00 us");
}
END_TEST

START_TEST(believes_a_slow_loop_sooner)
{
    start_program(0);
    program.tick_ns = 300000000;
    iterate(2, SYNCED, 6);
    ck_assert_uint_eq(program.reported.count, 6);
}
END_TEST

START_TEST(finds_no_loop_where_there_is_none)
{
    start_program(0);
    for (unsigned i = 0; i < 1500; i++)
        launch_numbered("kernel_", i);
    ck_assert_uint_eq(program.outlook.settled_ns, 0);
    ck_assert_uint_eq(reach_of(SP_PHASE_LOOP), 4);
    expect_turns_within(0);
    expect_description("no loop in 1,500 launches");
}
END_TEST

START_TEST(leaves_setup_uploads_out_of_turn_one)
{
    start_program(0);
    for (unsigned i = 0; i < 700; i++)
        call(SP_SIGNAL_UPLOAD);
    iterate(3, _i, 8);
    expect_clean_count(0);
}
END_TEST

START_TEST(counts_a_loop_of_one_graph)
{
    start_program(0);
    if (_i % 2)
        launch("prepare");
    if (_i / 2 % 2)
        call(SP_SIGNAL_CAPTURED);
    for (unsigned i = 0; i < 12; i++) {
        turn(SP_PHASE_LOOP);
        launch_graph(7);
        if (_i / 4)
            call(SP_SIGNAL_SYNC_STREAM);
    }
    expect_clean_count(0);
    expect_description(_i / 4 ? "1 launch replaying a graph, 2.00 us"
                              : "1 launch replaying a graph, 1.00 us");
}
END_TEST

static void solve(unsigned steps, unsigned fewest, unsigned most, bool synced)
{
    for (unsigned step = 0; step < steps; step++) {
        turn(SP_PHASE_LOOP);
        launch("advect");
        launch("divergence");
        for (unsigned i = random_in(fewest, most); i > 0; i--) {
            launch("relax");
            launch("residual");
            if (synced)
                call(SP_SIGNAL_SYNC_COPY);
        }
        launch("project");
    }
}

START_TEST(counts_time_steps_not_solver_iterations)
{
    start_program(_i);
    solve(_i % 3 ? 100 : 7, _i / 2 % 2 ? 5 : 12, 12, _i % 2);
    expect_turns_within(0);
    ck_assert_uint_eq(program.recounts, 0);
}
END_TEST

START_TEST(recounts_when_a_long_solver_proves_to_be_inner)
{
    start_program(_i);
    solve(8, 300, 400, true);
    expect_turns_within(0);
    ck_assert_uint_eq(program.recounts, 1);
}
END_TEST

START_TEST(counts_a_burst_of_one_kernel_between_syncs_once)
{
    start_program(0);
    for (unsigned i = 0; i < 9; i++) {
        turn(SP_PHASE_LOOP);
        launch_times("work", 2 + 4 * _i);
        call(SP_SIGNAL_SYNC_DEVICE);
    }
    expect_clean_count(0);
}
END_TEST

START_TEST(ignores_periodic_logging)
{
    unsigned interval = _i % 2 ? 5 : 10;
    start_program(0);
    for (unsigned i = 0; i < (_i / 2 % 2 ? 400 : 42); i++) {
        iterate(3, _i / 4 ? FED : SYNCED, 1);
        if ((i + 1) % interval == 0) {
            launch("energy");
            call(SP_SIGNAL_SYNC_COPY);
        }
    }
    expect_clean_count(0);
}
END_TEST

START_TEST(skips_weight_initialisation)
{
    start_program(0);
    launch_times(_i % 2 ? "init_weights" : "scramble", _i / 2 % 2 ? 200 : 12);
    iterate(3, _i / 4, 10);
    expect_clean_count(0);
    if (_i % 2)
        ck_assert_uint_eq(program.overreach, 0);
}
END_TEST

START_TEST(recounts_after_a_prologue_that_passed_for_the_loop)
{
    start_program(0);
    launch_times("scramble", 1000);
    iterate(3, _i, 500);
    expect_turns_within(0);
    ck_assert_uint_eq(program.recounts, 1);
}
END_TEST

START_TEST(ignores_a_noise_thread)
{
    start_program(_i);
    program.noise_percent = _i % 2 ? 60 : 10;
    iterate(_i / 2 % 2 ? 20 : 3, _i / 4 % PACINGS, _i / 16 ? 500 : 10);
    expect_clean_count(0);
}
END_TEST

START_TEST(is_not_swayed_by_a_stray_training_word)
{
    start_program(0);
    iterate(3, _i % 2 ? SYNCED : FREE, _i / 2 % 2 ? 400 : 10);
    launch(_i / 4 ? "backward_substitution" : "multi_tensor_apply");
    expect_clean_count(0);
}
END_TEST

START_TEST(follows_the_loop_to_another_thread)
{
    start_program(0);
    iterate(20, FED, 50);
    program.thread = 5;
    iterate(20, FED, 50);
    expect_turns_within(0);
}
END_TEST

/* `named`: kernels say that they are forward or backward ones. Otherwise only the optimizer does.
 */
static void train_in_c(unsigned layers, bool named, bool update_each_layer)
{
    for (unsigned step = 0; step < 8; step++) {
        turn(SP_PHASE_TRAIN);
        call(SP_SIGNAL_UPLOAD);
        for (unsigned i = 0; i < layers; i++) {
            launch(named ? "linear_forward" : "matmul");
            launch("relu");
        }
        launch("loss");
        for (unsigned i = 0; i < layers; i++) {
            launch(named ? "relu_backward" : "relu_grad");
            launch("matmul_t");
            if (update_each_layer)
                launch("sgd_update");
        }
        launch_times("adam_kernel", update_each_layer ? 0 : layers);
        call(SP_SIGNAL_SYNC_DEVICE);
    }
}

START_TEST(counts_a_single_threaded_training_loop)
{
    static const unsigned depths[] = {1, 2, 4, 12, 48};
    start_program(0);
    launch_times("init_weights", _i / 20 * 6);
    train_in_c(depths[_i % 5], _i / 5 % 2, _i / 10 % 2);
    ck_assert_uint_eq(program.reported.count, 8);
    ck_assert(program.outlook.final);
    expect_clean_count(0);
    if (_i / 5 % 2)
        ck_assert_uint_eq(program.overreach, 0);
}
END_TEST

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("loops");
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, counts_every_plain_loop, 0, SIZES * PACINGS * LENGTHS * SETUPS);
    tcase_add_loop_test(tests, reports_a_known_loop_within_each_turn, 0, SIZES * PACINGS);
    tcase_add_test(tests, counts_millions_of_turns);
    tcase_add_test(tests, believes_a_slow_loop_sooner);
    tcase_add_test(tests, finds_no_loop_where_there_is_none);
    tcase_add_loop_test(tests, leaves_setup_uploads_out_of_turn_one, 0, PACINGS);
    tcase_add_loop_test(tests, counts_a_loop_of_one_graph, 0, 8);
    tcase_add_loop_test(tests, counts_time_steps_not_solver_iterations, 0, 24);
    tcase_add_loop_test(tests, recounts_when_a_long_solver_proves_to_be_inner, 0, 4);
    tcase_add_loop_test(tests, counts_a_burst_of_one_kernel_between_syncs_once, 0, 4);
    tcase_add_loop_test(tests, ignores_periodic_logging, 0, 8);
    tcase_add_loop_test(tests, skips_weight_initialisation, 0, 4 * PACINGS);
    tcase_add_loop_test(tests, recounts_after_a_prologue_that_passed_for_the_loop, 0, PACINGS);
    tcase_add_loop_test(tests, ignores_a_noise_thread, 0, 32);
    tcase_add_loop_test(tests, is_not_swayed_by_a_stray_training_word, 0, 8);
    tcase_add_test(tests, follows_the_loop_to_another_thread);
    tcase_add_loop_test(tests, counts_a_single_threaded_training_loop, 0, 40);
    Suite *suite = suite_create("detector on plain programs");
    suite_add_tcase(suite, tests);
    return suite;
}
