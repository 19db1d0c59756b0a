#include "analysis/meaning.h"

#include "base/glob.h"
#include "base/kernel_name.h"

#define LONGEST_NAME 200

/* Globs are for the name in lower case, and for a kernel without its arguments. All rows count. */
static const struct {
    enum sp_span_kind kind;
    const char *glob;
    unsigned meaning;
} rows[] = {
    {SP_SPAN_KERNEL, "nccl*", SP_MEANS_COLLECTIVE},
    {SP_SPAN_KERNEL, "*nccl*kernel*", SP_MEANS_COLLECTIVE},
    {SP_SPAN_KERNEL, "*nvshmem*", SP_MEANS_COLLECTIVE},
    {SP_SPAN_KERNEL, "*mscclpp*", SP_MEANS_COLLECTIVE},
    {SP_SPAN_KERNEL, "*cross_device_reduce*", SP_MEANS_COLLECTIVE},
    {SP_SPAN_KERNEL, "*allreduce*", SP_MEANS_COLLECTIVE},
    {SP_SPAN_KERNEL, "*all_reduce*", SP_MEANS_COLLECTIVE},
    {SP_SPAN_KERNEL, "deep_ep::*", SP_MEANS_COLLECTIVE},

    {SP_SPAN_COPY, "* htod*", SP_MEANS_UPLOAD},
    {SP_SPAN_COPY, "* htoa*", SP_MEANS_UPLOAD},
    {SP_SPAN_COPY, "* dtoh*", SP_MEANS_DOWNLOAD},
    {SP_SPAN_COPY, "* atoh*", SP_MEANS_DOWNLOAD},
    {SP_SPAN_COPY, "*pageable*", SP_MEANS_PAGEABLE},

    {SP_SPAN_CALL, "*cu*launch*kernel*", SP_MEANS_LAUNCH},
    {SP_SPAN_CALL, "cu*graphlaunch*", SP_MEANS_LAUNCH},
    {SP_SPAN_CALL, "cu*memcpy*", SP_MEANS_COPY},
    {SP_SPAN_CALL, "cu*async*", SP_MEANS_ASYNC},
    {SP_SPAN_CALL, "cu*synchronize*", SP_MEANS_WAITS},
    {SP_SPAN_CALL, "cudamalloc*", SP_MEANS_ALLOCATION},
    {SP_SPAN_CALL, "cumemalloc*", SP_MEANS_ALLOCATION},
    {SP_SPAN_CALL, "cu*hostalloc*", SP_MEANS_ALLOCATION},
    {SP_SPAN_CALL, "cu*host*register*", SP_MEANS_ALLOCATION},
    {SP_SPAN_CALL, "cumemcreate*", SP_MEANS_ALLOCATION},
    {SP_SPAN_CALL, "cumemmap*", SP_MEANS_ALLOCATION},
    {SP_SPAN_CALL, "cumemsetaccess*", SP_MEANS_ALLOCATION},
    {SP_SPAN_CALL, "cumemunmap*", SP_MEANS_ALLOCATION},
    {SP_SPAN_CALL, "cumemrelease*", SP_MEANS_ALLOCATION},
    {SP_SPAN_CALL, "cudafree*", SP_MEANS_ALLOCATION | SP_MEANS_WAITS},
    {SP_SPAN_CALL, "cumemfree*", SP_MEANS_ALLOCATION | SP_MEANS_WAITS},
    {SP_SPAN_CALL, "cu*begincapture*", SP_MEANS_CAPTURE},

    {SP_SPAN_RANGE, "aten::*", SP_MEANS_TORCH_OPERATOR},
    {SP_SPAN_RANGE, "data", SP_MEANS_INPUT},
    {SP_SPAN_RANGE, "input", SP_MEANS_INPUT},
    {SP_SPAN_RANGE, "*dataload*", SP_MEANS_INPUT},
    {SP_SPAN_RANGE, "*data?load*", SP_MEANS_INPUT},
    {SP_SPAN_RANGE, "*load?data*", SP_MEANS_INPUT},
    {SP_SPAN_RANGE, "*load?batch*", SP_MEANS_INPUT},
    {SP_SPAN_RANGE, "*next?batch*", SP_MEANS_INPUT},
    {SP_SPAN_RANGE, "*get?batch*", SP_MEANS_INPUT},
    {SP_SPAN_RANGE, "*fetch?batch*", SP_MEANS_INPUT},
    {SP_SPAN_RANGE, "*batch?generator*", SP_MEANS_INPUT},
};

/* Not tolower(), which consults the host's locale. */
static void lower(char out[LONGEST_NAME + 1], const char *name)
{
    size_t length = 0;
    for (; length < LONGEST_NAME && name[length]; length++) {
        char letter = name[length];
        out[length] = letter >= 'A' && letter <= 'Z' ? (char)(letter - 'A' + 'a') : letter;
    }
    out[length] = '\0';
}

unsigned sp_meaning_of(enum sp_span_kind kind, const char *name)
{
    char plain[LONGEST_NAME + 1];
    struct sp_text function = {0};
    if (kind == SP_SPAN_KERNEL)
        sp_text_function_name(&function, name);
    lower(plain, function.length ? function.data : name);
    sp_text_free(&function);
    if (kind == SP_SPAN_OPERATOR)
        kind = SP_SPAN_RANGE;

    unsigned meaning = 0;
    for (size_t i = 0; i < SP_COUNT(rows); i++) {
        if (rows[i].kind == kind && sp_glob_match(rows[i].glob, plain))
            meaning |= rows[i].meaning;
    }
    /* torch.compile names a kernel after the operators around it, but fuses no collective. */
    if (sp_glob_match("triton_*_fused_*", plain))
        meaning &= ~(unsigned)SP_MEANS_COLLECTIVE;
    /* Stream-ordered allocation draws on a pool, and waits for nothing. */
    return meaning & SP_MEANS_ASYNC ? meaning & ~(SP_MEANS_ALLOCATION | SP_MEANS_WAITS) : meaning;
}
