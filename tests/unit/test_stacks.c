#include "base/clock.h"
#include "base/compiler.h"
#include "base/python_path.h"
#include "collect/python_frames.h"
#include "collect/python_lines.h"
#include "trace/stacks.h"
#include "unit.h"
#include "window/pauses.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *file;
    enum sp_python_owner owner;
} files[] = {
    {"train.py", SP_OWNER_USER},
    {"/home/me/torch/train.py", SP_OWNER_USER},
    {"/home/me/my-site-packages/train.py", SP_OWNER_USER},
    {"/home/me/bin/train.py", SP_OWNER_USER},
    {"/tmp/ipykernel_81/2071.py", SP_OWNER_USER},
    {"<stdin>", SP_OWNER_USER},
    {"/venv/lib/python3.12/site-packages/transformers/trainer.py", SP_OWNER_PACKAGE},
    {"/usr/lib/python3/dist-packages/torchvision/models/resnet.py", SP_OWNER_PACKAGE},
    {"/venv/lib/python3.12/site-packages/torch/serialization.py", SP_OWNER_FRAMEWORK},
    {"/src/pytorch/torch/nn/modules/linear.py", SP_OWNER_FRAMEWORK},
    {"/usr/lib64/python3.9/threading.py", SP_OWNER_PYTHON},
    {"/venv/bin/torchrun", SP_OWNER_PYTHON},
    {"/tmp/torchinductor_me/ab/cab.py", SP_OWNER_PYTHON},
    {"<frozen runpy>", SP_OWNER_PYTHON},
    {"", SP_OWNER_NOBODY},
};

START_TEST(a_path_tells_whose_code_it_is)
{
    ck_assert_int_eq(sp_python_owner(files[_i].file), files[_i].owner);
}

START_TEST(the_innermost_of_the_users_frames_is_shown)
{
    const char *function = sp_stack_name("f");
    const char *library = sp_stack_name("/site-packages/torch/nn/functional.py");
    uint32_t outer = sp_stack_add(0, function, sp_stack_name("train.py"), 1);
    uint32_t between = sp_stack_add(outer, function, library, 2);
    uint32_t inner = sp_stack_add(between, function, sp_stack_name("model.py"), 3);
    uint32_t stack = sp_stack_add(inner, function, library, 2);
    ck_assert_uint_eq(sp_stack_at(between)->shown, outer);
    ck_assert_uint_eq(sp_stack_at(stack)->shown, inner);
    ck_assert_uint_eq(sp_stack_add(between, sp_stack_name("f"), sp_stack_name("model.py"), 3),
                      inner);
}

START_TEST(a_long_name_keeps_the_whole_characters_at_its_end)
{
    const uint32_t characters[] = {'a', 0xe9, 0xdc80, 0x1f600, 'z'};
    struct sp_python_text text = {characters, SP_COUNT(characters), sizeof *characters};
    char out[12];
    sp_python_to_utf8(text, out, sizeof out);
    ck_assert_str_eq(out, "a\u00e9\ufffd\U0001f600z");
    sp_python_to_utf8(text, out, 8);
    ck_assert_str_eq(out, "\U0001f600z");
}

/* Under a sanitizer, this also shows that no byte beyond the table is read. */
START_TEST(a_forged_line_table_gives_no_impossible_line)
{
    for (size_t length = 1; length < 24; length++) {
        uint8_t *bytes = malloc(length);
        ck_assert_ptr_nonnull(bytes);
        for (int filler = 0; filler < 256; filler++) {
            memset(bytes, filler, length);
            bytes[0] = 0xf0;
            struct sp_line_table table = {bytes, length, filler % 2 ? INT32_MAX : 1, (unsigned)_i};
            ck_assert_uint_le(sp_line_at(table, (int64_t)length), INT32_MAX);
        }
        free(bytes);
    }
}

static struct sp_pauses pauses;

static void pause_at(enum sp_op op, uint64_t us, uint32_t stack)
{
    sp_pauses_add(
        &pauses,
        &(struct sp_event){.op = op, .start = us * SP_US, .end = (us + 2) * SP_US, .stack = stack});
}

static uint32_t stack_at(const char *name, uint64_t us)
{
    struct sp_event record = {.name = name, .start = us * SP_US, .end = (us + 2) * SP_US};
    return sp_pauses_stack(&pauses, &record, 20 * SP_US);
}

START_TEST(a_record_takes_the_stack_of_the_nearest_call_of_its_kind)
{
    pause_at(SP_OP_SYNC_STREAM, 100, 5);
    pause_at(SP_OP_OTHER, 110, 6);
    pause_at(SP_OP_OTHER, 120, 7);
    ck_assert_uint_eq(stack_at("cudaStreamSynchronize", 107), 5);
    ck_assert_uint_eq(stack_at("cudaMalloc", 113), 6);
    ck_assert_uint_eq(stack_at("cudaFree", 117), 7);
    ck_assert_uint_eq(stack_at("cudaEventQuery", 100), 0);
    ck_assert_uint_eq(stack_at("cudaFree", 200), 0);
    sp_pauses_forget(&pauses, UINT64_MAX);
    ck_assert_uint_eq(pauses.count, 0);
}

START_TEST(pauses_that_get_no_record_do_not_pile_up)
{
    for (uint32_t i = 1; i <= 1000000; i++)
        pause_at(SP_OP_SYNC_STREAM, 1000000000 + 3 * (uint64_t)i, i);
    ck_assert_uint_le(pauses.count, 400000);
    ck_assert_uint_eq(stack_at("cuStreamSynchronize", 1000000000 + 3 * 950000), 950000);
    sp_pauses_forget(&pauses, UINT64_MAX);
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("stacks");
    TCase *cases = tcase_create("stacks");
    tcase_set_timeout(cases, 60);
    tcase_add_loop_test(cases, a_path_tells_whose_code_it_is, 0, SP_COUNT(files));
    tcase_add_test(cases, the_innermost_of_the_users_frames_is_shown);
    tcase_add_test(cases, a_long_name_keeps_the_whole_characters_at_its_end);
    tcase_add_loop_test(cases, a_forged_line_table_gives_no_impossible_line, 9, 12);
    tcase_add_test(cases, a_record_takes_the_stack_of_the_nearest_call_of_its_kind);
    tcase_add_test(cases, pauses_that_get_no_record_do_not_pile_up);
    suite_add_tcase(suite, cases);
    return suite;
}
