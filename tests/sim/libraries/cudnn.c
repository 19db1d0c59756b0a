/* cuDNN's convolutions and batch normalisation, by the API that came before its graphs. */
#include "libraries/libraries.h"

#include <stdlib.h>

#define STATUS_EXECUTION_FAILED 5000
/* Later than any 9.x, since PyTorch refuses one older than it was built with. */
#define VERSION 99900

/* Any descriptor. Only those of tensors and filters keep anything. */
struct shape {
    int64_t outer, channels, inner;
};

struct performance {
    int algorithm, status;
    float milliseconds;
    size_t workspace_size;
    int deterministic, math_type;
    int reserved[3];
};

static int run(const struct handle *handle, const char *kernel, const struct shape *result)
{
    return launch_tiles(handle->stream, kernel, result->outer * result->inner, result->channels, 1)
               ? LIBRARY_SUCCESS
               : STATUS_EXECUTION_FAILED;
}

static void set_shape(struct shape *shape, int rank, const int *lengths)
{
    *shape = (struct shape){lengths[0], rank > 1 ? lengths[1] : 1, 1};
    for (int i = 2; i < rank; i++)
        shape->inner *= lengths[i];
}

SIM_EXPORT size_t cudnnGetVersion(void)
{
    return VERSION;
}

SIM_EXPORT size_t cudnnGetCudartVersion(void)
{
    return CUDART_VERSION;
}

SIM_EXPORT const char *cudnnGetErrorString(int status)
{
    return status == LIBRARY_SUCCESS ? "CUDNN_STATUS_SUCCESS" : "the simulated cuDNN failed";
}

DOES(cudnnCreate, (struct handle * *handle), create_object(handle, sizeof **handle))
DOES(cudnnDestroy, (struct handle * handle), free(handle))
DOES(cudnnSetStream, (struct handle * handle, cudaStream_t stream), handle->stream = stream)
DOES(cudnnGetStream, (struct handle * handle, cudaStream_t *stream), *stream = handle->stream)

#define DESCRIPTOR(Kind)                                         \
    DOES(cudnnCreate##Kind##Descriptor, (struct shape * *shape), \
         create_object(shape, sizeof **shape))                   \
    DOES(cudnnDestroy##Kind##Descriptor, (struct shape * shape), free(shape))

DESCRIPTOR(Tensor)
DESCRIPTOR(Filter)
DESCRIPTOR(Convolution)

DOES(cudnnSetTensorNdDescriptor,
     (struct shape * shape, int type, int rank, const int *lengths, const int *strides),
     set_shape(shape, rank, lengths))
DOES(cudnnSetFilterNdDescriptor,
     (struct shape * shape, int type, int format, int rank, const int *lengths),
     set_shape(shape, rank, lengths))
ACCEPTS(cudnnSetConvolutionNdDescriptor,
        (void *convolution, int rank, const int *padding, const int *strides, const int *dilation,
         int mode, int type))
ACCEPTS(cudnnSetConvolutionGroupCount, (void *convolution, int groups))
ACCEPTS(cudnnSetConvolutionMathType, (void *convolution, int math_type))

static void offer_one_algorithm(int *found, struct performance *results)
{
    *found = 1;
    results[0] = (struct performance){.algorithm = 1, .milliseconds = 1, .deterministic = 1};
}

/* The three directions take their operands in the same positions. A search runs the kernel once. */
#define OPERAND(name) const struct shape *name##_shape, const void *name
#define SHAPES                                                                    \
    struct handle *handle, const struct shape *first, const struct shape *second, \
        const void *convolution, const struct shape *result
#define CONVOLUTION(Direction, kernel)                                                         \
    DOES(cudnnGetConvolution##Direction##Algorithm_v7,                                         \
         (SHAPES, int wanted, int *found, struct performance *results),                        \
         offer_one_algorithm(found, results))                                                  \
    DOES(cudnnGetConvolution##Direction##WorkspaceSize, (SHAPES, int algorithm, size_t *size), \
         *size = 0)                                                                            \
    SIM_EXPORT int cudnnFindConvolution##Direction##AlgorithmEx(                               \
        struct handle *handle, OPERAND(first), OPERAND(second), const void *convolution,       \
        OPERAND(result), int wanted, int *found, struct performance *results, void *workspace, \
        size_t workspace_size)                                                                 \
    {                                                                                          \
        offer_one_algorithm(found, results);                                                   \
        return run(handle, kernel, result_shape);                                              \
    }                                                                                          \
    SIM_EXPORT int cudnnConvolution##Direction(                                                \
        struct handle *handle, const void *alpha, OPERAND(first), OPERAND(second),             \
        const void *convolution, int algorithm, void *workspace, size_t workspace_size,        \
        const void *beta, OPERAND(result))                                                     \
    {                                                                                          \
        return run(handle, kernel, result_shape);                                              \
    }

CONVOLUTION(Forward, "sim_cudnn_fprop_64x64")
CONVOLUTION(BackwardData, "sim_cudnn_dgrad_64x64")
CONVOLUTION(BackwardFilter, "sim_cudnn_wgrad_64x64")

#define NORMALISATION struct handle *handle, int mode, int operations

DOES(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize,
     (NORMALISATION, const void *x, const void *z, const void *y, const void *statistics,
      const void *activation, size_t *size),
     *size = 0)
DOES(cudnnGetBatchNormalizationBackwardExWorkspaceSize,
     (NORMALISATION, const void *x, const void *y, const void *dy, const void *dz, const void *dx,
      const void *statistics, const void *activation, size_t *size),
     *size = 0)
DOES(cudnnGetBatchNormalizationTrainingExReserveSpaceSize,
     (NORMALISATION, const void *activation, const void *x, size_t *size), *size = 0)

/* These three declare their parameters only as far as the last that they read. */

SIM_EXPORT int cudnnBatchNormalizationForwardInference(struct handle *handle, int mode,
                                                       const void *alpha, const void *beta,
                                                       const struct shape *x)
{
    return run(handle, "sim_cudnn_bn_fw_inf", x);
}

SIM_EXPORT int cudnnBatchNormalizationForwardTrainingEx(NORMALISATION, const void *alpha,
                                                        const void *beta, const struct shape *x)
{
    return run(handle, "sim_cudnn_bn_fw_tr", x);
}

SIM_EXPORT int cudnnBatchNormalizationBackwardEx(NORMALISATION, const void *data_alpha,
                                                 const void *data_beta, const void *weight_alpha,
                                                 const void *weight_beta, const struct shape *x)
{
    return run(handle, "sim_cudnn_bn_bw", x);
}
