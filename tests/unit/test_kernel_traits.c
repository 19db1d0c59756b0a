#include "steps/kernel_traits.h"
#include "unit.h"

enum {
    PICK = SP_TRAIT_SHAPED | SP_TRAIT_TUNED
};

static const struct {
    const char *name;
    unsigned traits;
} cases[] = {
    {"", 0},
    {"saxpy", 0},

    {"sgd_update", SP_TRAIT_OPTIMIZER},
    {"_Z10sgd_updatePfS_i", SP_TRAIT_OPTIMIZER},
    {"_Z4adamPfS_i", SP_TRAIT_OPTIMIZER},
    {"fusedAdamWStep", SP_TRAIT_OPTIMIZER},
    {"_ZN2at6native25multi_tensor_apply_kernelINS1_18TensorListMetadataILi2EEE",
     SP_TRAIT_OPTIMIZER},
    {"amp_update_scale_cuda_kernel", SP_TRAIT_OPTIMIZER},
    {"hadamard_transform", 0},
    {"elementwise_kernel<{lambda(float)#1}>", 0},
    {"billion_rows", 0},
    {"multi_tensor_apply_kernel<LpNormFunctor<float>>", 0},
    {"multi_tensor_apply_kernel<UnaryOpFunctor<long>, Copy<long, long>>", SP_TRAIT_SETUP},
    {"_Z25multi_tensor_apply_kernelI14UnaryOpFunctorIlEJNS0_4CopyIllEEEE", SP_TRAIT_SETUP},

    {"cunn_SoftMaxBackward", SP_TRAIT_BACKWARD},
    {"_ZN13pytorch_flash25flash_bwd_dot_do_o_kernelILb1E", SP_TRAIT_BACKWARD},
    {"split_embedding_backward_codegen_rowwise_adagrad_kernel", SP_TRAIT_BACKWARD},
    {"cudnn::detail::dgrad_engine<float>", SP_TRAIT_SHAPED},
    {"cudnn::winograd::generateWinogradTilesKernel", SP_TRAIT_TUNED},
    {"compute_gradient", 0},

    {"_ZN2at6native11FillFunctorIfEE", SP_TRAIT_SETUP},
    {"_Z12init_weightsPf", SP_TRAIT_SETUP},
    {"finite_difference", 0},

    {"vectorized_layer_norm_kernel", SP_TRAIT_LAYER},
    {"flash_fwd_splitkv_kernel", SP_TRAIT_LAYER | SP_TRAIT_SHAPED},
    {"linear_forward", SP_TRAIT_FORWARD},
    {"player_move", 0},

    {"ampere_sgemm_128x64_tn", PICK},
    {"_Z11gemm_kernelPfS_", SP_TRAIT_SHAPED},
};

START_TEST(reads_traits_from_names)
{
    ck_assert_msg(sp_kernel_traits(cases[_i].name) == cases[_i].traits, "%s has traits %#x",
                  cases[_i].name, sp_kernel_traits(cases[_i].name));
}
END_TEST

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("names");
    tcase_add_loop_test(tests, reads_traits_from_names, 0, sizeof cases / sizeof *cases);
    Suite *suite = suite_create("kernel traits");
    suite_add_tcase(suite, tests);
    return suite;
}
