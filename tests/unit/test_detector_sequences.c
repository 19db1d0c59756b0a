/* The `sequence` unit, on generators drawn from seeds and on programs that generate nothing. */
#include "detector_program.h"

enum {
    SEEDS = 80
};

enum style {
    ONLY_THE_UPLOAD_DIFFERS,
    KERNELS_DIFFER,
    EACH_TOKEN_IS_UPLOADED,
    MORE_IS_UPLOADED_FOR_A_PROMPT,
    PROMPTS_ARE_RESIDENT,
    DECODE_IS_A_GRAPH,
    STYLES
};

static struct {
    enum style style;
    unsigned layers;
    bool reads_tokens;
} generator;

static void draw_generator(uint64_t seed, enum style style)
{
    start_counting(seed, SP_UNIT_SEQUENCE);
    generator.style = style;
    generator.layers = random_in(3, 32);
    generator.reads_tokens = random_in(0, 3) || style == PROMPTS_ARE_RESIDENT;
    for (unsigned i = random_in(0, 100); i > 0; i--)
        call(SP_SIGNAL_UPLOAD);
    if (style == DECODE_IS_A_GRAPH)
        call(SP_SIGNAL_CAPTURED);
}

static void run_model(bool with_cache)
{
    launch("embedding");
    launch("add_positions");
    for (unsigned i = 0; i < generator.layers; i++) {
        launch("rms_norm");
        launch("ampere_gemm_64x64");
        if (with_cache)
            launch("append_to_cache");
        launch(with_cache ? "paged_attention" : "flash_attention");
        launch("ampere_gemm_64x32");
        launch("rms_norm");
        launch("ampere_gemm_128x64");
        launch("silu");
        launch("ampere_gemm_64x32");
    }
    launch("rms_norm");
    launch("ampere_gemm_256x64");
}

static void generate_token(bool first)
{
    enum style style = generator.style;
    bool each_uploads = style == EACH_TOKEN_IS_UPLOADED || style == MORE_IS_UPLOADED_FOR_A_PROMPT;
    if (each_uploads || (first && style != PROMPTS_ARE_RESIDENT))
        call(SP_SIGNAL_UPLOAD);
    if (first && style == MORE_IS_UPLOADED_FOR_A_PROMPT)
        call(SP_SIGNAL_UPLOAD);
    if (!first && style == DECODE_IS_A_GRAPH)
        launch_graph(1);
    else
        run_model(!first && style != ONLY_THE_UPLOAD_DIFFERS &&
                  style != MORE_IS_UPLOADED_FOR_A_PROMPT);
    launch("argmax");
    if (generator.reads_tokens)
        call(SP_SIGNAL_SYNC_COPY);
}

static void generate(unsigned tokens)
{
    turn(SP_PHASE_LOOP);
    for (unsigned token = 0; token < tokens; token++)
        generate_token(token == 0);
    call(SP_SIGNAL_SYNC_COPY);
}

static void expect_sequences(void)
{
    /* Where prompts take no upload, the first step begins with the last of the weights'. */
    expect_turns_within(1);
    expect_reach_in_time();
    expect_doubt("");
}

START_TEST(counts_sequences_of_any_length)
{
    draw_generator(_i, _i % STYLES);
    generate(random_in(5, 12));
    for (unsigned i = 0; i < 12; i++)
        generate(random_in(0, 2) ? random_in(2, 30) : 1);
    expect_sequences();
    ck_assert_uint_eq(program.recounts, 0);
}
END_TEST

START_TEST(counts_short_sequences_at_the_start)
{
    draw_generator(_i, _i % STYLES);
    for (unsigned i = random_in(1, 3); i > 0; i--)
        generate(random_in(1, 3));
    for (unsigned i = 0; i < 6; i++)
        generate(random_in(5, 30));
    expect_sequences();
}
END_TEST

START_TEST(counts_sequences_longer_than_what_is_kept)
{
    draw_generator(_i, _i % STYLES);
    for (unsigned i = 0; i < 4; i++)
        generate(random_in(1100, 1500));
    for (unsigned i = 0; i < 20; i++)
        generate(random_in(1, 9));
    ck_assert(program.outlook.final);
    ck_assert_uint_ge(program.outlook.settled_ns, program.truth.items[22].at.ns);
    expect_sequences();
    ck_assert_uint_eq(program.recounts, 0);
}
END_TEST

START_TEST(describes_a_sequence)
{
    draw_generator(0, KERNELS_DIFFER);
    generator.layers = 4;
    generator.reads_tokens = true;
    for (unsigned i = 0; i < 5; i++)
        generate(10);
    expect_sequences();
    ck_assert_uint_le(program.overreach, 1);
    expect_description(
        "a prefill and its decode passes of 41 launches (10 tokens on average), 418 us");
}
END_TEST

START_TEST(counts_a_lone_sequence_whose_prefill_stands_out)
{
    draw_generator(_i, KERNELS_DIFFER);
    generate(20);
    expect_sequences();
}
END_TEST

START_TEST(finds_no_sequence_where_passes_are_alike)
{
    draw_generator(0, _i ? MORE_IS_UPLOADED_FOR_A_PROMPT : PROMPTS_ARE_RESIDENT);
    generator.layers = 4;
    generator.reads_tokens = true;
    for (unsigned i = 0; i < 1500; i++)
        generate_token(true);
    sp_detector_finish(program.detector);
    ck_assert_uint_eq(program.reported.count, 0);
    expect_description(_i ? "no prefill followed by decode passes. PROFILE_STEP_MARKER=auto counts "
                            "a loop of 37 launches, 40.0 us"
                          : "no prefill followed by decode passes. PROFILE_STEP_MARKER=auto counts "
                            "a loop of 37 launches, 38.0 us");
}
END_TEST

START_TEST(finds_no_sequence_in_training)
{
    draw_generator(0, KERNELS_DIFFER);
    for (unsigned i = 0; i < 20; i++) {
        generate_token(true);
        launch("loss_backward");
        launch("adam_kernel");
    }
    ck_assert_uint_eq(reach_of(SP_PHASE_LOOP), 0);
    ck_assert(program.outlook.final);
    sp_detector_finish(program.detector);
    ck_assert_uint_eq(program.reported.count, 0);
}
END_TEST

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("sequences");
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, counts_sequences_of_any_length, 0, 3 * SEEDS);
    tcase_add_loop_test(tests, counts_short_sequences_at_the_start, 0, 3 * SEEDS);
    tcase_add_loop_test(tests, counts_sequences_longer_than_what_is_kept, 0, STYLES);
    tcase_add_test(tests, describes_a_sequence);
    tcase_add_loop_test(tests, counts_a_lone_sequence_whose_prefill_stands_out, 0, 8);
    tcase_add_loop_test(tests, finds_no_sequence_where_passes_are_alike, 0, 2);
    tcase_add_test(tests, finds_no_sequence_in_training);
    Suite *suite = suite_create("detector on sequences");
    suite_add_tcase(suite, tests);
    return suite;
}
