/* cuBLAS and cuBLASLt: each product is one kernel, whose name changes with its shape. */
#include "libraries/libraries.h"

#include <library_types.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STATUS_EXECUTION_FAILED 13
#define LT_VERSION 130000
#define LT_DESC_TRANSA 3
#define LT_DESC_TRANSB 4
#define LT_LAYOUT_BATCH_COUNT 5
#define WIDE_FROM 256

struct product {
    cudaDataType type;
    int transpose_a, transpose_b;
    int64_t rows, columns, batches;
};

static int multiply(cudaStream_t stream, struct product product)
{
    const char *precision = product.type == CUDA_R_64F    ? "d"
                            : product.type == CUDA_R_16F  ? "h"
                            : product.type == CUDA_R_16BF ? "bf16_"
                                                          : "s";
    char name[64];
    (void)snprintf(name, sizeof name, "sim_%sgemm_%dx%d_%c%c", precision,
                   product.rows < WIDE_FROM ? 64 : 128, product.columns < WIDE_FROM ? 64 : 128,
                   product.transpose_a ? 't' : 'n', product.transpose_b ? 't' : 'n');
    return launch_tiles(stream, name, product.rows, product.columns, product.batches)
               ? LIBRARY_SUCCESS
               : STATUS_EXECUTION_FAILED;
}

DOES(cublasCreate_v2, (struct handle * *handle), create_object(handle, sizeof **handle))
DOES(cublasDestroy_v2, (struct handle * handle), free(handle))
DOES(cublasSetStream_v2, (struct handle * handle, cudaStream_t stream), handle->stream = stream)
DOES(cublasGetStream_v2, (struct handle * handle, cudaStream_t *stream), *stream = handle->stream)
DOES(cublasSetMathMode, (struct handle * handle, int mode), handle->math_mode = mode)
DOES(cublasGetMathMode, (struct handle * handle, int *mode), *mode = handle->math_mode)
DOES(cublasSetPointerMode_v2, (struct handle * handle, int mode), handle->pointer_mode = mode)
DOES(cublasGetPointerMode_v2, (struct handle * handle, int *mode), *mode = handle->pointer_mode)
ACCEPTS(cublasSetWorkspace_v2, (struct handle * handle, void *workspace, size_t size))

#define SHAPE \
    struct handle *handle, int transpose_a, int transpose_b, int m, int n, int k, const void *alpha
#define GEMM(name, type, batches, ...)                                                    \
    SIM_EXPORT int name(SHAPE, __VA_ARGS__)                                               \
    {                                                                                     \
        return multiply(handle->stream,                                                   \
                        (struct product){type, transpose_a, transpose_b, m, n, batches}); \
    }
#define OPERANDS const void *a, int lda, const void *b, int ldb, const void *beta, void *c, int ldc
#define STRIDED_OPERANDS                                                                    \
    const void *a, int lda, long long stride_a, const void *b, int ldb, long long stride_b, \
        const void *beta, void *c, int ldc, long long stride_c, int batches
#define TYPED_OPERANDS                                                                        \
    const void *a, cudaDataType type_a, int lda, const void *b, cudaDataType type_b, int ldb, \
        const void *beta, void *c, cudaDataType type_c, int ldc

GEMM(cublasSgemm_v2, CUDA_R_32F, 1, OPERANDS)
GEMM(cublasDgemm_v2, CUDA_R_64F, 1, OPERANDS)
GEMM(cublasSgemmStridedBatched, CUDA_R_32F, batches, STRIDED_OPERANDS)
GEMM(cublasDgemmStridedBatched, CUDA_R_64F, batches, STRIDED_OPERANDS)
GEMM(cublasSgemmEx, type_a, 1, TYPED_OPERANDS)
GEMM(cublasGemmEx, type_a, 1, TYPED_OPERANDS, int compute_type, int algorithm)
GEMM(cublasGemmStridedBatchedEx, type_a, batches, const void *a, cudaDataType type_a, int lda,
     long long stride_a, const void *b, cudaDataType type_b, int ldb, long long stride_b,
     const void *beta, void *c, cudaDataType type_c, int ldc, long long stride_c, int batches,
     int compute_type, int algorithm)

#define VECTOR_KERNEL(name, kernel, length, ...)                                             \
    SIM_EXPORT int name(struct handle *handle, __VA_ARGS__)                                  \
    {                                                                                        \
        return launch_tiles(handle->stream, kernel, length, 1, 1) ? LIBRARY_SUCCESS          \
                                                                  : STATUS_EXECUTION_FAILED; \
    }
#define GEMV_PARAMETERS                                                                    \
    int transpose, int m, int n, const void *alpha, const void *a, int lda, const void *x, \
        int step_x, const void *beta, void *y, int step_y
#define DOT_PARAMETERS int n, const void *x, int step_x, const void *y, int step_y, void *result

VECTOR_KERNEL(cublasSgemv_v2, "sim_sgemv", m, GEMV_PARAMETERS)
VECTOR_KERNEL(cublasDgemv_v2, "sim_dgemv", m, GEMV_PARAMETERS)
VECTOR_KERNEL(cublasSdot_v2, "sim_sdot", n, DOT_PARAMETERS)
VECTOR_KERNEL(cublasDdot_v2, "sim_ddot", n, DOT_PARAMETERS)

/* cuBLASLt */

struct matmul {
    int32_t transpose_a, transpose_b;
};

struct layout {
    cudaDataType type;
    uint64_t rows, columns;
    int32_t batches;
};

struct heuristic_result {
    uint64_t algorithm[8];
    size_t workspace_size;
    int status;
    float waves;
    int reserved[4];
};

SIM_EXPORT size_t cublasLtGetVersion(void)
{
    return LT_VERSION;
}

DOES(cublasLtCreate, (struct handle * *handle), create_object(handle, sizeof **handle))
DOES(cublasLtDestroy, (struct handle * handle), free(handle))
DOES(cublasLtMatmulDescCreate, (struct matmul * *matmul, int compute_type, cudaDataType scale_type),
     create_object(matmul, sizeof **matmul))
DOES(cublasLtMatmulDescDestroy, (struct matmul * matmul), free(matmul))
DOES(cublasLtMatrixLayoutDestroy, (struct layout * layout), free(layout))
DOES(cublasLtMatmulPreferenceCreate, (void **preference), create_object(preference, 1))
DOES(cublasLtMatmulPreferenceDestroy, (void *preference), free(preference))
ACCEPTS(cublasLtMatmulPreferenceSetAttribute,
        (void *preference, int attribute, const void *value, size_t size))

SIM_EXPORT int cublasLtMatmulDescSetAttribute(struct matmul *matmul, int attribute,
                                              const void *value, size_t size)
{
    if (attribute == LT_DESC_TRANSA)
        memcpy(&matmul->transpose_a, value, sizeof matmul->transpose_a);
    if (attribute == LT_DESC_TRANSB)
        memcpy(&matmul->transpose_b, value, sizeof matmul->transpose_b);
    return LIBRARY_SUCCESS;
}

SIM_EXPORT int cublasLtMatrixLayoutCreate(struct layout **layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading)
{
    create_object(layout, sizeof **layout);
    **layout = (struct layout){type, rows, columns, 1};
    return LIBRARY_SUCCESS;
}

SIM_EXPORT int cublasLtMatrixLayoutSetAttribute(struct layout *layout, int attribute,
                                                const void *value, size_t size)
{
    if (attribute == LT_LAYOUT_BATCH_COUNT)
        memcpy(&layout->batches, value, sizeof layout->batches);
    return LIBRARY_SUCCESS;
}

SIM_EXPORT int cublasLtMatmulAlgoGetHeuristic(struct handle *handle, const struct matmul *matmul,
                                              const struct layout *a, const struct layout *b,
                                              const struct layout *c, const struct layout *d,
                                              const void *preference, int wanted,
                                              struct heuristic_result *results, int *found)
{
    results[0] = (struct heuristic_result){.waves = 1};
    *found = 1;
    return LIBRARY_SUCCESS;
}

SIM_EXPORT int cublasLtMatmul(struct handle *handle, const struct matmul *matmul, const void *alpha,
                              const void *a, const struct layout *layout_a, const void *b,
                              const struct layout *layout_b, const void *beta, const void *c,
                              const struct layout *layout_c, void *d, const struct layout *layout_d,
                              const void *algorithm, void *workspace, size_t workspace_size,
                              cudaStream_t stream)
{
    return multiply(stream, (struct product){layout_a->type, matmul->transpose_a,
                                             matmul->transpose_b, (int64_t)layout_d->rows,
                                             (int64_t)layout_d->columns, layout_d->batches});
}
