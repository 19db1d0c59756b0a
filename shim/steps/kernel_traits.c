#include "steps/kernel_traits.h"

#include "base/map.h"
#include "settings/scan.h"
#include "steps/auto/names.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum fit {
    ANYWHERE,
    WORD, /* bounded by non-letters or by a change of case, as in `FusedAdamW` and `10sgd_stepPf` */
    TILED, /* anywhere in a name that also has a tile size, as in `ampere_sgemm_128x64_tn` */
};

enum {
    LIBRARY_PICK = SP_TRAIT_SHAPED | SP_TRAIT_TUNED
};

struct rule {
    const char *text; /* lower case; names match in any case */
    enum fit fit;
    uint8_t traits;
};

/*
 * The first rule that matches decides. Each text lies within one identifier, so it reads the same
 * in a mangled name.
 */
static const struct rule rules[] = {
    /* Before the optimizers: FBGEMM names its backward kernels after the update that they fuse. */
    {"backward", ANYWHERE, SP_TRAIT_BACKWARD},
    {"backprop", ANYWHERE, SP_TRAIT_BACKWARD},
    {"bprop", ANYWHERE, SP_TRAIT_BACKWARD},
    {"bwd", WORD, SP_TRAIT_BACKWARD},
    {"bn_bw", ANYWHERE, SP_TRAIT_BACKWARD},
    {"wgrad", ANYWHERE, SP_TRAIT_BACKWARD | SP_TRAIT_SHAPED},
    {"grad_input", ANYWHERE, SP_TRAIT_BACKWARD},
    {"gradinput", ANYWHERE, SP_TRAIT_BACKWARD},
    /* Not a sign of backward: transposed convolutions run it in their forward pass. */
    {"dgrad", ANYWHERE, SP_TRAIT_SHAPED},

    /* Multi-tensor kernels that also serve logging, sharding and graph inputs. */
    {"lpnorm", ANYWHERE, 0},
    {"l2norm", ANYWHERE, 0},
    {"zerofunctor", ANYWHERE, SP_TRAIT_SETUP},
    {"copyfunctor", ANYWHERE, SP_TRAIT_SETUP},
    {"copy<", ANYWHERE, SP_TRAIT_SETUP},
    {"4copyi", ANYWHERE, SP_TRAIT_SETUP}, /* the same, mangled */

    {"multi_tensor_apply", ANYWHERE, SP_TRAIT_OPTIMIZER},
    {"amp_update_scale", ANYWHERE, SP_TRAIT_OPTIMIZER},
    {"optimizer", ANYWHERE, SP_TRAIT_OPTIMIZER},
    {"adam", WORD, SP_TRAIT_OPTIMIZER},
    {"adamw", WORD, SP_TRAIT_OPTIMIZER},
    {"adamax", WORD, SP_TRAIT_OPTIMIZER},
    {"adagrad", WORD, SP_TRAIT_OPTIMIZER},
    {"adadelta", WORD, SP_TRAIT_OPTIMIZER},
    {"adafactor", WORD, SP_TRAIT_OPTIMIZER},
    {"rmsprop", WORD, SP_TRAIT_OPTIMIZER},
    {"sgd", WORD, SP_TRAIT_OPTIMIZER},
    {"lamb", WORD, SP_TRAIT_OPTIMIZER},
    {"lion", WORD, SP_TRAIT_OPTIMIZER},
    {"update_weights", ANYWHERE, SP_TRAIT_OPTIMIZER},
    {"weight_update", ANYWHERE, SP_TRAIT_OPTIMIZER},

    {"fillfunctor", ANYWHERE, SP_TRAIT_SETUP},
    {"distribution_", ANYWHERE, SP_TRAIT_SETUP},
    {"direct_copy_kernel", ANYWHERE, SP_TRAIT_SETUP},
    {"float16_copy_kernel", ANYWHERE, SP_TRAIT_SETUP},
    {"erfinv", ANYWHERE, SP_TRAIT_SETUP},
    {"kernel_broadcast", ANYWHERE, SP_TRAIT_SETUP}, /* NCCL, sharing the initial weights */
    {"init", WORD, SP_TRAIT_SETUP},
    {"initiali", ANYWHERE, SP_TRAIT_SETUP},
    {"xavier", WORD, SP_TRAIT_SETUP},
    {"kaiming", WORD, SP_TRAIT_SETUP},

    {"layer_norm", ANYWHERE, SP_TRAIT_LAYER},
    {"layernorm", ANYWHERE, SP_TRAIT_LAYER},
    {"rms_norm", ANYWHERE, SP_TRAIT_LAYER},
    {"rmsnorm", ANYWHERE, SP_TRAIT_LAYER},
    {"batch_norm", ANYWHERE, SP_TRAIT_LAYER},
    {"batchnorm", ANYWHERE, SP_TRAIT_LAYER},
    {"groupnorm", ANYWHERE, SP_TRAIT_LAYER},
    {"rowwisemoments", ANYWHERE, SP_TRAIT_LAYER},
    {"bn_fw", ANYWHERE, SP_TRAIT_LAYER},
    {"rsqrt", ANYWHERE, SP_TRAIT_LAYER},
    {"meanops", ANYWHERE, SP_TRAIT_LAYER},
    {"attention", ANYWHERE, SP_TRAIT_LAYER | SP_TRAIT_SHAPED},
    {"attn", WORD, SP_TRAIT_LAYER | SP_TRAIT_SHAPED},
    {"fmha", ANYWHERE, SP_TRAIT_LAYER | SP_TRAIT_SHAPED},
    {"flash", WORD, SP_TRAIT_LAYER | SP_TRAIT_SHAPED},
    {"softmax", ANYWHERE, SP_TRAIT_LAYER | SP_TRAIT_SHAPED},

    {"splitkreduce", ANYWHERE, SP_TRAIT_TUNED},
    {"gemm", TILED, LIBRARY_PICK},
    {"cudnn", TILED, LIBRARY_PICK},
    {"cutlass", ANYWHERE, LIBRARY_PICK},
    {"nvjet", ANYWHERE, LIBRARY_PICK},
    {"xmma", ANYWHERE, LIBRARY_PICK},
    {"implicit_convolve", ANYWHERE, LIBRARY_PICK},
    {"fprop", ANYWHERE, LIBRARY_PICK},
    {"cublasgemv", ANYWHERE, LIBRARY_PICK},
    {"cudnn", ANYWHERE, SP_TRAIT_TUNED},
    {"winograd", ANYWHERE, SP_TRAIT_TUNED},
    {"forward", WORD, SP_TRAIT_FORWARD},
    {"fwd", WORD, SP_TRAIT_FORWARD},
    {"layer", WORD, SP_TRAIT_FORWARD},
    {"gemm", ANYWHERE, SP_TRAIT_SHAPED},
    {"gemv", ANYWHERE, SP_TRAIT_SHAPED},
};

/* Not <ctype.h>, which follows the host's locale. */
static bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static bool starts_with(const char *name, const char *text)
{
    for (; *text; name++, text++) {
        if ((is_upper(*name) ? *name - 'A' + 'a' : *name) != *text)
            return false;
    }
    return true;
}

static bool is_word(const char *name, const char *start, size_t length)
{
    bool opens = start == name || is_upper(*start) || !(is_lower(start[-1]) || is_upper(start[-1]));
    return opens && !is_lower(start[length]);
}

static bool has_tile_size(const char *name)
{
    for (; *name; name++) {
        if (sp_is_digit(name[0]) && name[1] == 'x' && sp_is_digit(name[2]))
            return true;
    }
    return false;
}

static bool matches(const struct rule *rule, const char *name)
{
    if (rule->fit == TILED && !has_tile_size(name))
        return false;
    for (const char *at = name; *at; at++) {
        if (starts_with(at, rule->text) &&
            (rule->fit != WORD || is_word(name, at, strlen(rule->text))))
            return true;
    }
    return false;
}

uint32_t sp_kernel_id(const char *name)
{
    return (uint32_t)sp_hash_number(sp_hash_text(name));
}

uint8_t sp_kernel_traits(const char *name)
{
    sp_names_keep(name);
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++) {
        if (matches(&rules[i], name))
            return rules[i].traits;
    }
    return 0;
}
