/* The detector on real PyTorch's call streams, as recorded and with seeded mutations. */
#include "base/compiler.h"
#include "detector_stream.h"

enum {
    SEEDS = 16,
    SLACK = 12, /* launches: fewer than any of these programs' passes by kernel */
};

static const char *const training[] = {
    "amp_accum_single",
    "amp_mlp_skips",
    "checkpointed",
    "contrastive",
    "distil",
    "ema_log_every_2",
    "eval_bert_lengths",
    "eval_first_cnn",
    "eval_same_loss",
    "layer_drop",
    "prefetch_stream",
    "rnn_unrolled",
    "two_optimizers_one_backward",
    "vit_train",
};
/* Mutations would change what their steps are, or they have such disturbances already. */
static const char *const others[] = {
    "accum_epoch_remainder",
    "accum_llama_handwritten",
    "accum_plain_sgd",
    "accum2_tiny_eval",
    "actor_critic",
    "amp_gan",
    "eval_after_every_step",
    "eval_nanogpt",
    "eval_short_epochs",
    "eval_single_batch",
    "gan_host_noise",
    "gan_resident",
    "graph_cnn_eval",
    "graph_eager_optimizer",
    "graph_inference",
    "graph_one_warmup",
    "loader_thread",
    "long_prologue",
    "nbody",
    "torch_cg",
};
static const char *const inference[] = {
    "diffusion", "infer_bench", "infer_bert_lengths", "infer_cnn", "offloaded",
};
static const char *const generation[] = {
    "gen_async",           "gen_graph_decode", "gen_graph_uploads",    "gen_hf_gpt2",
    "gen_hf_llama_sample", "gen_hf_static",    "gen_llama_nocache",    "gen_no_cache",
    "gen_pairs",           "gen_qwen3",        "gen_resident_prompts", "gen_short_first",
    "gen_token_uploads",
};

static struct {
    unsigned micro_batches; /* for each of the stream's own */
    unsigned log_interval;
    bool shapes_vary;
    unsigned loader_percent;
    unsigned shape;
} mutation;

static void add_prologue(void)
{
    for (unsigned i = random_in(0, 1) * random_in(1, 3000); i > 0; i--) {
        call(SP_SIGNAL_UPLOAD);
        launch(random_in(0, 2) ? "direct_copy_kernel" : "FillFunctor");
    }
    for (unsigned trial = random_in(0, 1) * random_in(10, 300); trial > 0; trial--) {
        for (unsigned i = random_in(1, 6); i > 0; i--)
            launch_numbered("cudnn_trial_", trial);
        call(SP_SIGNAL_SYNC_EVENT);
    }
}

static void draw_mutation(void)
{
    mutation.shapes_vary = random_in(0, 1);
    mutation.loader_percent = random_in(0, 2) ? 0 : random_in(1, 5);
    program.noise_percent = random_in(0, 2) ? 0 : random_in(1, 20);
    add_prologue();
}

static void play_call(const struct call *recorded)
{
    struct sp_signal signal = recorded->signal;
    if (random_in(1, 100) <= program.noise_percent)
        emit(kernel_signal("ncclDevKernel_AllReduce", NOISE_THREAD));
    if (random_in(1, 100) <= mutation.loader_percent) {
        emit((struct sp_signal){.kind = SP_SIGNAL_UPLOAD, .thread = NOISE_THREAD});
        emit(kernel_signal("normalise", NOISE_THREAD));
    }
    bool product = (signal.traits & SP_TRAIT_TUNED) && (signal.traits & SP_TRAIT_SHAPED);
    signal.id += product ? mutation.shape : 0;
    emit(signal);
    if (product && mutation.shape && signal.id % 4 == 0)
        emit(kernel_signal("splitKreduce_kernel", signal.thread));
}

static void play_calls(size_t from, size_t to)
{
    mutation.shape = mutation.shapes_vary ? random_in(0, 5) : 0;
    for (size_t i = from; i < to; i++)
        play_call(&stream.calls[i]);
}

static void play_turn(size_t from, size_t to)
{
    size_t update = to;
    while (update > from && stream.calls[update - 1].signal.thread != AUTOGRAD_THREAD)
        update--;
    turn(stream.calls[from].phase);
    for (unsigned i = 1; i < mutation.micro_batches && update > from; i++)
        play_calls(from, update);
    play_calls(from, to);
    if (update > from && mutation.log_interval &&
        program.truth.numbers[SP_PHASE_TRAIN] % mutation.log_interval == 0) {
        launch("norm_kernel");
        launch("max_kernel");
        call(SP_SIGNAL_SYNC_COPY);
    }
}

static void play_stream(void)
{
    size_t from = 0;
    for (size_t to = 1; to <= stream.count; to++) {
        if (to < stream.count && !stream.calls[to].begins_turn)
            continue;
        if (stream.calls[from].begins_turn)
            play_turn(from, to);
        else
            play_calls(from, to);
        from = to;
    }
}

static void start_stream(const char *name, enum sp_turn_unit unit, uint64_t seed)
{
    memset(&mutation, 0, sizeof mutation);
    start_counting(seed, unit);
    program.name = name;
    read_stream(name, unit);
}

/* Other threads' launches and helpers stretch the distance to a true boundary. */
static uint64_t slack(void)
{
    return program.noise_percent || mutation.loader_percent ? 2 * SLACK : SLACK;
}

START_TEST(counts_streams_as_recorded)
{
    start_stream(others[_i], SP_UNIT_ITERATION, 0);
    play_stream();
    expect_turns_within(strstr(others[_i], "thread") ? SLACK : 1);
}
END_TEST

START_TEST(counts_mutated_training)
{
    start_stream(training[_i % SP_COUNT(training)], SP_UNIT_ITERATION, _i);
    if (_i >= (int)SP_COUNT(training)) {
        draw_mutation();
        mutation.micro_batches = random_in(0, 1) ? 1 : random_in(2, 6);
        mutation.log_interval = random_in(0, 1) ? 0 : random_in(2, 7);
    }
    play_stream();
    expect_turns_within(slack());
    expect_doubt("");
}
END_TEST

START_TEST(counts_mutated_inference)
{
    start_stream(inference[_i % SP_COUNT(inference)], SP_UNIT_ITERATION, _i);
    if (_i >= (int)SP_COUNT(inference))
        draw_mutation();
    play_stream();
    expect_turns_within(slack());
    expect_doubt("");
}
END_TEST

static void count_generation(int seed, enum sp_turn_unit unit)
{
    start_stream(generation[seed % SP_COUNT(generation)], unit, seed);
    if (seed >= (int)SP_COUNT(generation))
        draw_mutation();
    play_stream();
    expect_turns_within(slack());
}

START_TEST(counts_mutated_tokens)
{
    count_generation(_i, SP_UNIT_ITERATION);
}
END_TEST

START_TEST(counts_mutated_sequences)
{
    count_generation(_i, SP_UNIT_SEQUENCE);
    expect_reach_in_time();
}
END_TEST

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("streams");
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, counts_streams_as_recorded, 0, SP_COUNT(others));
    tcase_add_loop_test(tests, counts_mutated_training, 0, SEEDS * SP_COUNT(training));
    tcase_add_loop_test(tests, counts_mutated_inference, 0, SEEDS * SP_COUNT(inference));
    tcase_add_loop_test(tests, counts_mutated_tokens, 0, SEEDS * SP_COUNT(generation));
    tcase_add_loop_test(tests, counts_mutated_sequences, 0, SEEDS * SP_COUNT(generation));
    Suite *suite = suite_create("detector on streams");
    suite_add_tcase(suite, tests);
    return suite;
}
