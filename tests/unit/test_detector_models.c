/* The detector on programs shaped like PyTorch's, drawn from seeds. */
#include "detector_program.h"

enum {
    SEEDS = 60
};

enum optimizer {
    FUSED,
    FOREACH,
    PER_TENSOR,
    OPTIMIZERS
};

static struct {
    unsigned layers;
    unsigned micro_batches;
    enum optimizer optimizer;
    bool uploads;
    bool reads_loss;
    bool shapes_vary;
    bool has_state;
    unsigned shape;
} model;

static void draw_model(uint64_t seed)
{
    start_program(seed);
    model = (__typeof__(model)){.micro_batches = 1};
    model.layers = random_in(2, 24);
    model.optimizer = random_in(0, OPTIMIZERS - 1);
    model.uploads = random_in(0, 3);
    model.reads_loss = random_in(0, 1);
}

static void gemm(unsigned role)
{
    launch_numbered("ampere_sgemm_128x", role + 8 * model.shape);
    if ((role + model.shape) % 4 == 3)
        launch("splitKreduce_kernel");
}

static void layers(bool training)
{
    for (unsigned i = 0; i < model.layers; i++) {
        launch("vectorized_layer_norm_kernel");
        gemm(0);
        launch_numbered("fmha_cutlassF_", model.shape / 2);
        gemm(1);
        if (training)
            launch("fused_dropout_kernel");
        launch("add_kernel");
        launch("vectorized_layer_norm_kernel");
        gemm(2);
        launch("gelu_kernel");
        gemm(3);
        launch("add_kernel");
    }
    launch("vectorized_layer_norm_kernel");
    gemm(4);
}

static void forward(bool training)
{
    model.shape = model.shapes_vary ? random_in(0, 5) : 0;
    if (model.uploads) {
        call(SP_SIGNAL_UPLOAD);
        call(SP_SIGNAL_SYNC_STREAM);
    }
    launch("index_select");
    launch("arange");
    launch("add_kernel");
    layers(training);
    launch("log_softmax");
    launch("nll_loss");
}

static void backward(void)
{
    launch("FillFunctor");
    program.thread = AUTOGRAD_THREAD;
    launch("nll_loss_backward");
    for (unsigned i = 0; i < model.layers; i++) {
        gemm(5);
        launch("gelu_backward");
        gemm(6);
        launch("layer_norm_grad_input");
        launch("fmha_cutlassB");
        gemm(7);
        launch("sum_kernel");
        launch("add_kernel");
    }
    launch("embedding_backward");
    program.thread = MAIN_THREAD;
}

static void update(void)
{
    unsigned tensors = 4 * model.layers;
    launch_times("FillFunctor", model.has_state ? 0 : 2 * tensors);
    model.has_state = true;
    if (model.optimizer == FUSED)
        launch("multi_tensor_apply_FusedAdam");
    for (unsigned i = 0; model.optimizer == FOREACH && i < 7; i++)
        launch_numbered("multi_tensor_apply_", i);
    for (unsigned i = 0; model.optimizer == PER_TENSOR && i < tensors; i++) {
        launch("mul_kernel");
        launch_times("add_kernel", 2);
    }
}

static void train(unsigned steps)
{
    while (steps--) {
        turn(SP_PHASE_TRAIN);
        for (unsigned i = 0; i < model.micro_batches; i++) {
            forward(true);
            backward();
        }
        update();
        if (model.reads_loss)
            call(SP_SIGNAL_SYNC_STREAM);
    }
}

static void infer(enum sp_phase phase, unsigned batches)
{
    while (batches--) {
        turn(phase);
        forward(false);
        launch("argmax");
        if (model.reads_loss)
            call(SP_SIGNAL_SYNC_STREAM);
    }
}

static void initialise_weights(void)
{
    for (unsigned i = random_in(0, 600); i > 0; i--) {
        if (random_in(0, 1))
            call(SP_SIGNAL_UPLOAD);
        launch(random_in(0, 2) ? "distribution_normal" : "FillFunctor");
    }
}

static void autotune(void)
{
    for (unsigned trial = random_in(10, 200); trial > 0; trial--) {
        for (unsigned i = random_in(1, 6); i > 0; i--)
            launch_numbered("cudnn_trial_", trial);
        call(SP_SIGNAL_SYNC_EVENT);
    }
}

START_TEST(knows_training_by_step_four)
{
    draw_model(_i);
    train(4);
    ck_assert_uint_eq(program.reported.count, 4);
    train(36);
    ck_assert(program.outlook.final);
    expect_prompt_from(3, 12 * model.layers + 10);
    expect_clean_count(0);
    ck_assert_uint_eq(program.overreach, 0);
}
END_TEST

START_TEST(joins_micro_batches)
{
    draw_model(_i);
    model.micro_batches = _i % 4 ? random_in(2, 4) : random_in(5, 64);
    train(7);
    expect_clean_count(0);
}
END_TEST

START_TEST(counts_steps_longer_than_the_history)
{
    draw_model(_i);
    model.layers = 120;
    model.micro_batches = 32;
    model.optimizer = FUSED;
    program.tick_ns = 5060;
    train(6);
    expect_clean_count(0);
    expect_description("80,961 launches ending in an optimizer (32 micro-batches), 410 ms");
}
END_TEST

START_TEST(recounts_when_the_first_update_comes_very_late)
{
    draw_model(_i);
    model.micro_batches = 100;
    model.optimizer = FUSED;
    train(4);
    expect_turns_within(0);
    ck_assert_uint_eq(program.recounts, 1);
}
END_TEST

START_TEST(survives_mutations_together)
{
    draw_model(_i);
    model.shapes_vary = random_in(0, 1);
    model.micro_batches = random_in(0, 1) ? 1 : random_in(2, 8);
    program.noise_percent = random_in(0, 1) ? 0 : random_in(1, 20);
    if (random_in(0, 1))
        initialise_weights();
    if (random_in(0, 1))
        autotune();
    unsigned interval = random_in(2, 10);
    for (unsigned step = 1; step <= 20; step++) {
        train(1);
        for (unsigned i = 0; step % interval == 0 && i < model.layers; i++) {
            launch("norm_kernel");
            call(SP_SIGNAL_SYNC_STREAM);
        }
    }
    expect_clean_count(2);
}
END_TEST

START_TEST(counts_steps_whose_update_was_skipped)
{
    draw_model(_i);
    for (unsigned step = 1; step <= 20; step++) {
        turn(SP_PHASE_TRAIN);
        forward(true);
        backward();
        launch("multi_tensor_apply_unscale");
        call(SP_SIGNAL_SYNC_STREAM);
        if (step > _i % 6U && step != 11)
            update();
        launch("amp_update_scale_cuda_kernel");
    }
    expect_clean_count(0);
}
END_TEST

START_TEST(counts_two_optimizers_once)
{
    draw_model(_i);
    for (unsigned step = 0; step < 12; step++) {
        turn(SP_PHASE_TRAIN);
        call(SP_SIGNAL_UPLOAD);
        for (unsigned pass = 0; pass < 3; pass++) {
            for (unsigned i = 0; pass == 1 && i < model.layers; i++) {
                launch("upsample");
                launch("tanh_kernel");
            }
            layers(true);
            launch("binary_cross_entropy");
            backward();
            if (pass > 0)
                update();
        }
    }
    expect_clean_count(0);
}
END_TEST

START_TEST(keeps_evaluation_apart)
{
    draw_model(_i);
    model.shapes_vary = _i % 2;
    infer(SP_PHASE_EVAL, random_in(0, 2));
    for (unsigned epoch = 0; epoch < 3; epoch++) {
        train(random_in(4, 9));
        infer(SP_PHASE_EVAL, random_in(1, 30));
    }
    expect_turns_within(0);
    ck_assert_uint_eq(program.recounts, 0);
    if (!model.shapes_vary)
        expect_reach_in_time();
}
END_TEST

START_TEST(keeps_count_through_an_evaluation_longer_than_the_history)
{
    draw_model(_i);
    model.layers = 24;
    train(5);
    infer(SP_PHASE_EVAL, 2500);
    train(5);
    for (unsigned i = 0; i < 100000; i++)
        launch_numbered("checkpoint_", random_in(0, 300));
    train(5);
    expect_clean_count(0);
}
END_TEST

START_TEST(recounts_long_validation_before_training)
{
    draw_model(_i);
    model.layers += 2;
    infer(SP_PHASE_EVAL, 40);
    train(12);
    expect_turns_within(0);
    ck_assert_uint_eq(program.recounts, 1);
}
END_TEST

START_TEST(counts_inference_not_its_layers)
{
    draw_model(_i);
    model.shapes_vary = _i % 2;
    if (_i % 3 == 0)
        initialise_weights();
    infer(SP_PHASE_LOOP, 14);
    if (model.layers > 3)
        expect_prompt_from(4, 4);
    expect_clean_count(0);
    ck_assert_uint_eq(program.overreach, 0);
}
END_TEST

START_TEST(counts_each_prefill_and_token)
{
    draw_model(_i);
    for (unsigned sequence = 0; sequence < 6; sequence++) {
        for (unsigned token = 0, tokens = random_in(5, 20); token < tokens; token++) {
            turn(SP_PHASE_LOOP);
            model.shape = token ? 0 : random_in(1, 5);
            if (!token)
                call(SP_SIGNAL_UPLOAD);
            launch(token ? "index_select_small" : "index_select_large");
            launch(token ? "arange" : "causal_mask");
            launch("add_kernel");
            layers(false);
            launch("argmax");
            call(SP_SIGNAL_SYNC_STREAM);
        }
    }
    expect_clean_count(1);
}
END_TEST

START_TEST(counts_on_from_a_warm_up_into_its_graph)
{
    draw_model(_i);
    train(_i % 3 ? 3 : 11);
    call(SP_SIGNAL_SYNC_DEVICE);
    call(SP_SIGNAL_CAPTURED);
    for (unsigned step = 0; step < 40; step++) {
        turn(SP_PHASE_TRAIN);
        if (model.uploads)
            call(SP_SIGNAL_UPLOAD);
        launch_graph(1);
    }
    expect_clean_count(0);
    expect_description(model.uploads ? "1 launch replaying a training graph, 2.00 us, counting the "
                                       "warm-up before its capture"
                                     : "1 launch replaying a training graph, 1.00 us, counting the "
                                       "warm-up before its capture");
}
END_TEST

START_TEST(counts_an_eager_step_before_compiled_ones)
{
    draw_model(_i);
    model.optimizer = FOREACH;
    train(1);
    for (unsigned step = 0; step < 12; step++) {
        turn(SP_PHASE_TRAIN);
        if (model.uploads)
            call(SP_SIGNAL_UPLOAD);
        launch("triton_poi_fused_0");
        launch_graph(1);
        launch("FillFunctor");
        program.thread = AUTOGRAD_THREAD;
        if (!step)
            call(SP_SIGNAL_CAPTURED);
        launch_graph(2);
        program.thread = MAIN_THREAD;
        update();
    }
    expect_clean_count(1);
}
END_TEST

START_TEST(keeps_adjacent_matrix_products_apart)
{
    start_program(0);
    for (unsigned i = 0; i < 30; i++) {
        turn(SP_PHASE_LOOP);
        launch("ampere_sgemm_128x64");
        launch("relu");
        launch("ampere_sgemm_64x64");
        launch("splitKreduce_kernel");
        launch("relu");
        launch("ampere_sgemm_32x32");
    }
    expect_clean_count(0);
}
END_TEST

START_TEST(does_not_settle_for_the_layers_of_a_single_step)
{
    draw_model(_i);
    train(1);
    sp_detector_finish(program.detector);
    ck_assert_uint_eq(program.reported.count, 0);
}
END_TEST

/* The sink's own checks are the assertions: numbering, time order and settled_ns. */
START_TEST(keeps_its_contract_on_nonsense)
{
    start_counting(_i, _i % 5 < 2 ? SP_UNIT_SEQUENCE : SP_UNIT_ITERATION);
    for (unsigned stretch = 0; stretch < 12; stretch++) {
        struct sp_signal body[40];
        unsigned length = random_in(1, 40);
        unsigned next = 0;
        for (unsigned i = 0; i < length; i++) {
            body[i] = (struct sp_signal){.id = random_in(0, _i % 2 ? 5 : 5000)};
            body[i].thread = random_in(0, 5) ? _i % 3U : random_in(0, 70);
            body[i].kind = random_in(0, 5) ? SP_SIGNAL_KERNEL : random_in(0, SP_SIGNAL_MARK + 3);
            body[i].traits = random_in(0, 7) ? 0 : random_in(0, 255);
        }
        unsigned damage = random_in(0, 1) ? 0 : random_in(1, 30);
        for (unsigned i = 0, count = random_in(1, _i % 8 ? 600 : 90000); i < count; i++) {
            emit(body[random_in(1, 100) > damage ? next : random_in(0, length - 1)]);
            next = next + 1 < length ? next + 1 : 0;
        }
        struct sp_text text = {0};
        sp_detector_describe(program.detector, &text);
        ck_assert_uint_gt(text.length, 0);
        sp_detector_doubt(program.detector, &text);
        sp_text_free(&text);
    }
    sp_detector_finish(program.detector);
}
END_TEST

START_TEST(ignores_kinds_of_signal_that_it_has_no_use_for)
{
    draw_model(_i);
    for (unsigned step = 0; step < 12; step++) {
        turn(SP_PHASE_TRAIN);
        forward(true);
        call(random_in(SP_SIGNAL_MARK, UINT8_MAX));
        backward();
        update();
        call(random_in(SP_SIGNAL_MARK, UINT8_MAX));
    }
    expect_clean_count(0);
    expect_doubt("");
}
END_TEST

static void record_turn(void *context, enum sp_phase phase, uint64_t number,
                        const struct sp_moment *at)
{
    add_turn(context, (struct turn){.phase = phase, .number = number, .at = *at});
}

START_TEST(takes_batches_and_large_launch_numbers)
{
    enum {
        SIGNALS = 3000
    };
    static struct sp_signal signals[SIGNALS];
    static struct turns turns;
    uint64_t first = (1ULL << 32) - 100;
    for (unsigned i = 0; i < SIGNALS; i++)
        signals[i] = (struct sp_signal){.at = {first + i, i, 2ULL * i}, .id = i % 3};
    turns.count = 0;
    struct sp_detector *detector = sp_detector_create(
        &(struct sp_turn_sink){&turns, record_turn, on_recount}, SP_UNIT_ITERATION);
    sp_detector_feed(detector, signals, SIGNALS);
    sp_detector_destroy(detector);
    ck_assert_uint_eq(turns.count, SIGNALS / 3);
    for (size_t i = 0; i < turns.count; i++)
        ck_assert_mem_eq(&turns.items[i].at, &signals[3 * i].at, sizeof(struct sp_moment));
}
END_TEST

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("models");
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, knows_training_by_step_four, 0, SEEDS);
    tcase_add_loop_test(tests, joins_micro_batches, 0, SEEDS);
    tcase_add_loop_test(tests, counts_steps_longer_than_the_history, 0, 2);
    tcase_add_loop_test(tests, recounts_when_the_first_update_comes_very_late, 0, 4);
    tcase_add_loop_test(tests, survives_mutations_together, 0, 4 * SEEDS);
    tcase_add_loop_test(tests, counts_steps_whose_update_was_skipped, 0, SEEDS);
    tcase_add_loop_test(tests, counts_two_optimizers_once, 0, SEEDS);
    tcase_add_loop_test(tests, keeps_evaluation_apart, 0, SEEDS);
    tcase_add_loop_test(tests, keeps_count_through_an_evaluation_longer_than_the_history, 0, 4);
    tcase_add_loop_test(tests, recounts_long_validation_before_training, 0, SEEDS);
    tcase_add_loop_test(tests, counts_inference_not_its_layers, 0, SEEDS);
    tcase_add_loop_test(tests, counts_each_prefill_and_token, 0, SEEDS);
    tcase_add_loop_test(tests, counts_on_from_a_warm_up_into_its_graph, 0, SEEDS);
    tcase_add_loop_test(tests, counts_an_eager_step_before_compiled_ones, 0, SEEDS);
    tcase_add_test(tests, keeps_adjacent_matrix_products_apart);
    tcase_add_loop_test(tests, does_not_settle_for_the_layers_of_a_single_step, 0, SEEDS);
    tcase_add_loop_test(tests, keeps_its_contract_on_nonsense, 0, 6 * SEEDS);
    tcase_add_loop_test(tests, ignores_kinds_of_signal_that_it_has_no_use_for, 0, 8);
    tcase_add_test(tests, takes_batches_and_large_launch_numbers);
    Suite *suite = suite_create("detector on models");
    suite_add_tcase(suite, tests);
    return suite;
}
