/* Kernels: what nvcc's generated code registers, and launches by host stub or by handle. */
#include "runtime/runtime.h"

#include <pthread.h>
#include <stdlib.h>

struct fat_binary {
    const void *image;
    CUlibrary library; /* loaded at first use: registration runs before the driver may be touched */
};

struct registration {
    const void *stub;
    const char *name;
    struct fat_binary *binary;
    CUkernel kernel;
    CUfunction function;
    struct registration *next;
};

static struct registration *buckets[4096];
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;

/* <<<>>> nests when an argument's evaluation launches too. */
static _Thread_local cudaLaunchConfig_t configurations[8];
static _Thread_local size_t configuration_count;

static struct registration **bucket_of(const void *stub)
{
    return &buckets[((uintptr_t)stub >> 4) % SIM_COUNT(buckets)];
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the names that nvcc's output calls
SIM_EXPORT void **__cudaRegisterFatBinary(void *image)
{
    struct fat_binary *binary = calloc(1, sizeof *binary);
    if (!binary)
        abort();
    binary->image = image;
    return (void **)binary;
}

SIM_EXPORT void __cudaRegisterFatBinaryEnd(void **handle)
{
    (void)handle;
}

SIM_EXPORT void __cudaUnregisterFatBinary(void **handle)
{
    pthread_mutex_lock(&registry_lock);
    for (size_t i = 0; i < SIM_COUNT(buckets); i++) {
        for (struct registration **link = &buckets[i]; *link;) {
            struct registration *entry = *link;
            if (entry->binary == (struct fat_binary *)handle) {
                *link = entry->next;
                free(entry);
            } else {
                link = &entry->next;
            }
        }
    }
    pthread_mutex_unlock(&registry_lock);
    free(handle);
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
SIM_EXPORT void __cudaRegisterFunction(void **handle, const char *stub, char *device_function,
                                       const char *name, int thread_limit, uint3 *thread,
                                       uint3 *block, dim3 *block_size, dim3 *grid_size,
                                       int *warp_size)
{
    struct registration *entry = malloc(sizeof *entry);
    if (!entry)
        abort();
    pthread_mutex_lock(&registry_lock);
    *entry = (struct registration){.stub = stub,
                                   .name = name,
                                   .binary = (struct fat_binary *)handle,
                                   .next = *bucket_of(stub)};
    *bucket_of(stub) = entry;
    pthread_mutex_unlock(&registry_lock);
}

/* Kernels do not run, so a device variable needs no storage. */
SIM_EXPORT void __cudaRegisterVar(void **handle, char *host_variable, char *device_address,
                                  const char *name, int external, size_t size, int constant,
                                  int global)
{
}

SIM_EXPORT char __cudaInitModule(void **handle)
{
    return 1;
}
#pragma GCC diagnostic pop

SIM_EXPORT unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared,
                                                cudaStream_t stream)
{
    if (configuration_count == SIM_COUNT(configurations))
        return cudaErrorMemoryAllocation;
    configurations[configuration_count++] =
        (cudaLaunchConfig_t){grid, block, shared, stream, NULL, 0};
    return cudaSuccess;
}

SIM_EXPORT cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared,
                                                  void *stream)
{
    if (configuration_count == 0)
        return cudaErrorMissingConfiguration;
    const cudaLaunchConfig_t *config = &configurations[--configuration_count];
    *grid = config->gridDim;
    *block = config->blockDim;
    *shared = config->dynamicSmemBytes;
    *(cudaStream_t *)stream = config->stream;
    return cudaSuccess;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*)

static cudaError_t load(struct registration *entry)
{
    struct fat_binary *binary = entry->binary;
    if (entry->function)
        return cudaSuccess;
    if (!binary->library)
        TRY(DRIVER(cuLibraryLoadData, &binary->library, binary->image, NULL, NULL, 0, NULL, NULL,
                   0));
    TRY(DRIVER(cuLibraryGetKernel, &entry->kernel, binary->library, entry->name));
    return DRIVER(cuKernelGetFunction, &entry->function, entry->kernel);
}

/* Anything that is not a registered stub is taken for a kernel handle, which the driver checks. */
static cudaError_t look_up(struct registration *found, const void *stub)
{
    pthread_mutex_lock(&registry_lock);
    struct registration *entry = *bucket_of(stub);
    while (entry && entry->stub != stub)
        entry = entry->next;
    cudaError_t result = entry ? load(entry) : cudaSuccess;
    *found = entry ? *entry : (struct registration){.function = (CUfunction)stub};
    pthread_mutex_unlock(&registry_lock);
    return stub ? result : cudaErrorInvalidDeviceFunction;
}

cudaError_t rt_get_kernel(cudaKernel_t *kernel, const void *stub)
{
    struct registration found;
    TRY(look_up(&found, stub));
    return found.kernel ? STORE(kernel, found.kernel) : cudaErrorInvalidDeviceFunction;
}

static cudaError_t launch(CUfunction function, const cudaLaunchConfig_t *config, void **arguments,
                          enum rt_launch_form form)
{
#define SHAPE                                                                    \
    config->gridDim.x, config->gridDim.y, config->gridDim.z, config->blockDim.x, \
        config->blockDim.y, config->blockDim.z, (unsigned)config->dynamicSmemBytes, config->stream
    if (form == RT_LAUNCH_PLAIN)
        return DRIVER(cuLaunchKernel, function, SHAPE, arguments, NULL);
    if (form == RT_LAUNCH_COOPERATIVE)
        return DRIVER(cuLaunchCooperativeKernel, function, SHAPE, arguments);
    CUlaunchConfig extended = {SHAPE, (CUlaunchAttribute *)config->attrs, config->numAttrs};
    return DRIVER(cuLaunchKernelEx, &extended, function, arguments, NULL);
}

cudaError_t rt_launch(const void *function, const cudaLaunchConfig_t *config, void **arguments,
                      enum rt_launch_form form)
{
    if (!config)
        return cudaErrorInvalidValue;
    struct registration found;
    TRY(look_up(&found, function));
    cudaError_t result = launch(found.function, config, arguments, form);
    return result == cudaErrorInvalidValue ? cudaErrorInvalidConfiguration : result;
}

cudaError_t rt_function_attributes(struct cudaFuncAttributes *attributes, const void *function)
{
    struct registration found;
    TRY(look_up(&found, function));
    TRY(STORE(attributes, (struct cudaFuncAttributes){0}));
#define READ(member, attribute)                                                        \
    TRY(DRIVER(cuFuncGetAttribute, &attributes->member, CU_FUNC_ATTRIBUTE_##attribute, \
               found.function))
    READ(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK);
    READ(numRegs, NUM_REGS);
    READ(ptxVersion, PTX_VERSION);
    READ(binaryVersion, BINARY_VERSION);
    READ(maxDynamicSharedSizeBytes, MAX_DYNAMIC_SHARED_SIZE_BYTES);
    return cudaSuccess;
}

cudaError_t rt_set_function_attribute(const void *function, enum cudaFuncAttribute which, int value)
{
    struct registration found;
    TRY(look_up(&found, function));
    return DRIVER(cuFuncSetAttribute, found.function, (CUfunction_attribute)which, value);
}

cudaError_t rt_occupancy(int *blocks, const void *function, int block_size, size_t shared)
{
    struct registration found;
    TRY(look_up(&found, function));
    return DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, blocks, found.function, block_size,
                  shared);
}

cudaError_t rt_add_kernel_node(cudaGraphNode_t *node, cudaGraph_t graph,
                               const cudaGraphNode_t *after, size_t count,
                               const struct cudaKernelNodeParams *kernel)
{
    if (!kernel)
        return cudaErrorInvalidValue;
    struct registration found;
    TRY(look_up(&found, kernel->func));
    CUDA_KERNEL_NODE_PARAMS parameters = {
        found.function,     kernel->gridDim.x,      kernel->gridDim.y,
        kernel->gridDim.z,  kernel->blockDim.x,     kernel->blockDim.y,
        kernel->blockDim.z, kernel->sharedMemBytes, .kernelParams = kernel->kernelParams};
    return DRIVER(cuGraphAddKernelNode, node, graph, after, count, &parameters);
}
