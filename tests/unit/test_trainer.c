/* `auto` under PyTorch: the steps of each shape of training loop, from its sites. */
#include "python_program.h"

#define TRAIN SP_PHASE_TRAIN
#define EVAL SP_PHASE_EVAL

static const char adam[] = "Adam.step", sgd[] = "SGD.step";

static void load_weights(void)
{
    for (int i = 0; i < 20; i++) {
        UPLOAD();
        LAUNCH(1);
    }
}

static void train_step(void)
{
    mark(TRAIN);
    UPLOAD();
    FORWARD(40);
    LAUNCH(2);
    BACKWARD();
    STEP(adam);
}

static void train(int steps)
{
    for (int i = 0; i < steps; i++)
        CALL(train_step());
}

static void evaluate(int batches)
{
    for (int i = 0; i < batches; i++) {
        mark(EVAL);
        UPLOAD();
        FORWARD(30);
        LAUNCH(3);
    }
}

START_TEST(counts_from_the_first_step_however_few_there_are)
{
    CALL(load_weights());
    CALL(train(_i));
    assert_exact();
    assert_says(sp_automatic_describe, "112 launches ending in Adam.step");
    assert_says(sp_automatic_doubt, NULL);
}

START_TEST(evaluation_has_its_own_count)
{
    int before = _i % 3 * 2, steps = 1 + _i / 3 % 4, batches = 1 + _i / 12;
    CALL(load_weights());
    CALL(evaluate(before));
    for (int epoch = 0; epoch < 8; epoch++) {
        CALL(train(steps));
        CALL(evaluate(batches));
    }
    assert_exact();
}

START_TEST(evaluation_may_open_the_loop_and_the_next_batch_be_fetched_early)
{
    UPLOAD();
    for (int i = 0; i < 20; i++) {
        for (int split = 0; split < 2 && i % 6 == 0; split++) {
            LAUNCH(1);
            CALL(evaluate(3));
            LAUNCH(1);
        }
        mark(TRAIN);
        for (int micro = 0; micro < 4; micro++) {
            FORWARD(40);
            UPLOAD();
            BACKWARD();
        }
        LAUNCH(5);
        STEP(adam);
    }
    assert_exact();
    assert_says(sp_automatic_describe, "(4 micro-batches)");
}

START_TEST(micro_batches_after_an_evaluation_are_never_called_steps)
{
    CALL(evaluate(20));
    ck_assert_uint_gt(program.counts[SP_PHASE_LOOP], 0);
    for (int pass = 0; pass < 48; pass++) {
        if (pass % 8 == 0)
            mark(TRAIN);
        UPLOAD();
        if (pass == 0)
            ck_assert_uint_gt(program.outlook.reach[TRAIN], 0);
        FORWARD(30);
        BACKWARD();
        if (pass % 8 == 7)
            STEP(adam);
    }
    assert_exact();
    ck_assert_uint_eq(program.train_turns_told, 6);
}

START_TEST(with_no_optimizer_the_launches_still_give_the_count)
{
    CALL(evaluate(20));
    for (int step = 1; step <= _i * 10; step++) {
        mark(TRAIN);
        UPLOAD();
        FORWARD(30);
        LAUNCH(3);
        BACKWARD();
        CALL(work(SP_SITE_OTHER, 9, SP_TRAIT_OPTIMIZER));
        zero_grad();
        if (step > 70)
            ck_assert_uint_eq(program.counts[TRAIN], step);
    }
    assert_exact();
}

START_TEST(one_loop_may_serve_both_phases)
{
    for (int epoch = 0; epoch < 4; epoch++) {
        for (enum sp_phase phase = TRAIN; phase <= EVAL; phase++) {
            for (int batch = 0; batch < (phase == TRAIN ? 5 : 2 + _i); batch++) {
                mark(phase);
                UPLOAD();
                FORWARD(40);
                if (phase == TRAIN) {
                    BACKWARD();
                    STEP(adam);
                }
                LAUNCH(2);
            }
        }
    }
    assert_exact();
}

enum skip {
    BY_SCALER,
    AFTER_BACKWARD,
    BEFORE_BACKWARD,
    SKIPS
};

START_TEST(a_skipped_update_still_counts)
{
    enum skip how = _i % SKIPS;
    int passes = how == BEFORE_BACKWARD ? 1 : 1 + _i / SKIPS % 2 * 2, first = 2 + _i / SKIPS / 2;
    for (int step = 1; step <= 20; step++) {
        bool skips = step == first || step == 11 || (step == 12 && how != BEFORE_BACKWARD);
        mark(TRAIN);
        for (int micro = 0; micro < passes; micro++) {
            UPLOAD();
            FORWARD(40);
            if (!skips || how != BEFORE_BACKWARD)
                BACKWARD();
        }
        if (!skips)
            STEP(adam);
        if (how == BY_SCALER)
            SCALER_UPDATE();
        zero_grad();
    }
    assert_exact();
}

START_TEST(accumulation_may_grow_or_be_cut_short_by_an_epoch)
{
    static const int passes[][12] = {{1, 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 4},
                                     {4, 4, 2, 4, 4, 2, 4, 4, 2, 4, 4, 2},
                                     {3, 1, 3, 1, 3, 1, 3, 1, 3, 1, 3, 1}};
    for (int step = 0; step < 12; step++) {
        mark(TRAIN);
        for (int micro = 0; micro < passes[_i][step]; micro++) {
            UPLOAD();
            FORWARD(40);
            BACKWARD();
        }
        STEP(adam);
    }
    assert_exact();
}

START_TEST(two_optimizers_in_an_iteration_count_once)
{
    for (int step = 0; step < 12; step++) {
        mark(TRAIN);
        FORWARD(20);
        BACKWARD();
        if (_i == 1) /* the first one twice */
            STEP(adam);
        FORWARD(20);
        BACKWARD();
        STEP(adam);
        FORWARD(20);
        BACKWARD();
        STEP(sgd);
    }
    assert_exact();
    assert_says(sp_automatic_describe, "(2 optimizers)");
    assert_says(sp_automatic_doubt, NULL);
}

START_TEST(optimizers_that_take_turns_at_one_line_are_a_stated_doubt)
{
    for (int turn = 0; turn < 24; turn++) {
        if (turn % 2 == 0)
            mark(TRAIN);
        FORWARD(20);
        BACKWARD();
        STEP(turn % 2 ? sgd : adam);
    }
    assert_exact();
    assert_says(sp_automatic_doubt, "MARKER=optimizer");
}

START_TEST(an_optimizer_that_runs_now_and_then_is_a_stated_doubt)
{
    for (int step = 0; step < 20; step++) {
        CALL(train_step());
        if (step % 5 == 0) {
            FORWARD(20);
            BACKWARD();
            STEP(sgd);
        }
    }
    assert_exact();
    assert_says(sp_automatic_doubt, "EVERY=N");
}

START_TEST(a_new_optimizer_goes_on_counting)
{
    static const char folds[4][10] = {"Adam.step", "Adam.step", "Adam.step", "Adam.step"};
    for (int step = 0; step < 24; step++) {
        mark(TRAIN);
        FORWARD(20);
        BACKWARD();
        STEP(folds[step / 6]);
    }
    assert_exact();
}

static void closure(void)
{
    UPLOAD();
    FORWARD(40);
    LAUNCH(2);
    BACKWARD();
}

static void step_with_closure(void)
{
    CALL(closure());
    LAUNCH(5);
}

static void search_a_line(void)
{
    CALL(closure());
    for (int i = 0; i < 4; i++) {
        LAUNCH(5);
        CALL(closure());
        LAUNCH(2);
    }
}

START_TEST(a_step_with_a_closure_counts_once)
{
    CALL(evaluate(2));
    for (int step = 0; step < 10; step++) {
        mark(TRAIN);
        for (int micro = 0; micro < (_i == 2 ? 3 : 1); micro++) {
            if (_i == 2 && micro < 2)
                CALL(closure());
            else
                STEP_WITH(adam, _i == 1 ? search_a_line : step_with_closure);
        }
    }
    assert_exact();
}

static void unroll(int length, unsigned layer, bool branches)
{
    for (int t = 0; t < length; t++) {
        FORWARD(layer);
        LAUNCH(1);
        if (branches)
            LAUNCH(1);
    }
}

START_TEST(loops_inside_a_step_are_not_evaluation)
{
    for (int step = 0; step < 12; step++) {
        mark(TRAIN);
        if (_i < 2)
            UPLOAD();
        CALL(unroll(3 + step * 7 % 11, _i % 2 ? 40 : 4, step > 6));
        FORWARD(_i % 2 ? 40 : 2);
        BACKWARD();
        STEP(adam);
        for (int tensor = 0; tensor < 9 && step % 5 == 4; tensor++) {
            LAUNCH(2);
            LAUNCH(1);
        }
    }
    assert_exact();
}

START_TEST(one_training_loop_may_follow_another)
{
    CALL(train(_i));
    CALL(train(6));
    CALL(evaluate(3));
    CALL(train(6));
    assert_exact();
}

START_TEST(replays_carry_on_the_count_of_their_warm_up)
{
    bool whole = _i % 2, fed = _i / 2 % 2;
    CALL(train(1 + _i / 4 * 3));
    emit(0, SP_SIGNAL_CAPTURED, 0, SP_TRAIT_BACKWARD | (whole ? SP_TRAIT_OPTIMIZER : 0));
    for (int step = 0; step < 12; step++) {
        mark(TRAIN);
        if (fed)
            UPLOAD();
        REPLAY(77);
        if (!whole)
            STEP(adam);
    }
    assert_exact();
    if (whole)
        assert_says(sp_automatic_describe, "counting the warm-up");
}

START_TEST(backward_passes_without_an_update_are_no_steps)
{
    for (int epoch = 0; epoch < 3; epoch++) {
        for (int i = 0; i < 3 && epoch != 1; i++) {
            FORWARD(40);
            BACKWARD();
            zero_grad();
        }
        CALL(train(5));
    }
    assert_exact();
}

START_TEST(training_may_move_between_threads)
{
    for (int call = 0; call < 12; call++) {
        program.thread = (uint16_t)(call / (1 + _i * 3) % 3);
        CALL(train_step());
    }
    assert_exact();
}

START_TEST(training_may_move_to_a_thread_that_was_replaying_a_graph)
{
    for (int i = 0; i < 2; i++) {
        program.thread = 1;
        REPLAY(7);
        program.thread = 0;
        CALL(train(1 - i));
    }
    for (int i = 0; i < 2; i++) {
        UPLOAD();
        if (i == 0) {
            FORWARD(40);
            BACKWARD();
        }
    }
    program.thread = 1;
    STEP(adam);
    sp_automatic_finish(program.automatic);
    ck_assert_uint_eq(program.counts[TRAIN], 2);
}

START_TEST(another_threads_work_shifts_nothing)
{
    for (int step = 0; step < 12; step++) {
        CALL(train_step());
        program.thread = 1;
        UPLOAD();
        LAUNCH(2);
        program.thread = 0;
    }
    assert_exact();
}

START_TEST(the_outlook_is_never_behind_a_step_nor_far_ahead)
{
    for (uint64_t step = 1; step <= 30; step++) {
        for (int micro = 0; micro < 3; micro++) {
            UPLOAD();
            if (step > 4) {
                ck_assert_uint_eq(program.outlook.reach[TRAIN], step);
                ck_assert(program.outlook.final);
            }
            FORWARD(40);
            BACKWARD();
        }
        STEP(adam);
        for (uint64_t batch = 1; batch <= 3 && step % 10 == 0; batch++) {
            UPLOAD();
            ck_assert_uint_eq(program.outlook.reach[EVAL], (step / 10 - 1) * 3 + batch);
            FORWARD(40);
        }
    }
}

START_TEST(a_long_job_outlasts_the_log_of_visits)
{
    for (int epoch = 0; epoch < 3; epoch++) {
        CALL(train(SP_SITES));
        CALL(evaluate(SP_SITES));
    }
    assert_exact();
}

START_TEST(running_out_of_sites_is_a_stated_doubt)
{
    for (uintptr_t line = 0; line < SP_SITES; line++) {
        program.stack[program.depth++] = (struct sp_site_frame){"generated", line};
        work(SP_SITE_OTHER, 1, SP_TRAIT_SETUP);
        program.depth--;
    }
    CALL(train(10));
    sp_automatic_finish(program.automatic);
    ck_assert_uint_eq(program.counts[TRAIN], 10);
    assert_says(sp_automatic_doubt, "too many places");
}

static unsigned draw(unsigned *seed, unsigned choices)
{
    *seed = *seed * 1103515245 + 12345;
    return (*seed >> 16) % choices;
}

START_TEST(seeded_programs_get_their_own_count)
{
    unsigned seed = (unsigned)_i * 7919;
    unsigned passes = 1 + draw(&seed, 4), epoch = 3 + draw(&seed, 6), logging = 1 + draw(&seed, 6);
    bool scales = draw(&seed, 2), varies = draw(&seed, 2), adversary = draw(&seed, 3) == 0;
    if (draw(&seed, 2))
        CALL(load_weights());
    CALL(evaluate((int)draw(&seed, 2) * 3));
    for (unsigned step = 1; step <= 30; step++) {
        mark(TRAIN);
        for (unsigned micro = 0; micro < passes; micro++) {
            UPLOAD();
            FORWARD(40 + (varies ? draw(&seed, 30) : 0));
            BACKWARD();
        }
        if (!scales || draw(&seed, 4) > 0)
            STEP(adam);
        if (adversary) {
            FORWARD(40);
            BACKWARD();
            if (!scales || draw(&seed, 4) > 0)
                STEP(sgd);
        }
        if (scales)
            SCALER_UPDATE();
        zero_grad();
        if (step % logging == 0)
            LAUNCH(1 + draw(&seed, 20));
        if (step % epoch == 0)
            CALL(evaluate(2 + (int)draw(&seed, 3)));
    }
    assert_exact();
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("trainer");
    TCase *tests = tcase_create("sites");
    tcase_add_checked_fixture(tests, start_program, NULL);
    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, counts_from_the_first_step_however_few_there_are, 1, 8);
    tcase_add_loop_test(tests, evaluation_has_its_own_count, 0, 36);
    tcase_add_test(tests, evaluation_may_open_the_loop_and_the_next_batch_be_fetched_early);
    tcase_add_test(tests, micro_batches_after_an_evaluation_are_never_called_steps);
    tcase_add_loop_test(tests, with_no_optimizer_the_launches_still_give_the_count, 1, 10);
    tcase_add_loop_test(tests, one_loop_may_serve_both_phases, 0, 3);
    tcase_add_loop_test(tests, a_skipped_update_still_counts, 0, 8 * SKIPS);
    tcase_add_loop_test(tests, accumulation_may_grow_or_be_cut_short_by_an_epoch, 0, 3);
    tcase_add_loop_test(tests, two_optimizers_in_an_iteration_count_once, 0, 2);
    tcase_add_test(tests, optimizers_that_take_turns_at_one_line_are_a_stated_doubt);
    tcase_add_test(tests, an_optimizer_that_runs_now_and_then_is_a_stated_doubt);
    tcase_add_test(tests, a_new_optimizer_goes_on_counting);
    tcase_add_loop_test(tests, a_step_with_a_closure_counts_once, 0, 3);
    tcase_add_loop_test(tests, loops_inside_a_step_are_not_evaluation, 0, 4);
    tcase_add_loop_test(tests, one_training_loop_may_follow_another, 1, 6);
    tcase_add_loop_test(tests, replays_carry_on_the_count_of_their_warm_up, 0, 8);
    tcase_add_test(tests, backward_passes_without_an_update_are_no_steps);
    tcase_add_loop_test(tests, training_may_move_between_threads, 0, 2);
    tcase_add_test(tests, training_may_move_to_a_thread_that_was_replaying_a_graph);
    tcase_add_test(tests, another_threads_work_shifts_nothing);
    tcase_add_test(tests, the_outlook_is_never_behind_a_step_nor_far_ahead);
    tcase_add_test(tests, a_long_job_outlasts_the_log_of_visits);
    tcase_add_test(tests, running_out_of_sites_is_a_stated_doubt);
    tcase_add_loop_test(tests, seeded_programs_get_their_own_count, 0, 300);
    suite_add_tcase(suite, tests);
    return suite;
}
