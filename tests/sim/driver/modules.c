/* Modules, libraries and kernel launches. Any image holds a function of any name. */
#include "driver/driver.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_THREADS_PER_BLOCK 1024
#define MAX_THREADS_PER_MULTIPROCESSOR 2048

struct CUmod_st { /* behind CUlibrary handles too */
    enum tag tag;
    CUfunction functions;
};

CUresult module_load(void *module, enum tag tag, const void *image)
{
    if (tag == TAG_MODULE)
        TRY(context_require());
    if (!image)
        return CUDA_ERROR_INVALID_VALUE;
    return STORE((CUmodule *)module, handle_new(tag, sizeof(struct CUmod_st)));
}

CUresult module_load_file(void *module, enum tag tag, const char *path)
{
    if (path && access(path, R_OK) != 0)
        return CUDA_ERROR_FILE_NOT_FOUND;
    return module_load(module, tag, path);
}

/* The name that the application was given is spoilt. The driver's stays, for graphs. */
CUresult module_unload(void *module, enum tag tag)
{
    TRY(handle_check(module, tag));
    for (CUfunction function = ((CUmodule)module)->functions, next; function; function = next) {
        next = function->next;
        memset(function->public_name, '#', strlen(function->public_name));
        if (function->function)
            handle_retire(function->function);
        handle_retire(function);
    }
    handle_retire(module);
    return CUDA_SUCCESS;
}

/* A name that ends in _<N>us lasts N microseconds. */
static uint64_t duration_of(const char *name)
{
    const char *suffix = strrchr(name, '_');
    if (suffix && isdigit((unsigned char)suffix[1])) {
        char *unit;
        uint64_t microseconds = strtoull(suffix + 1, &unit, 10);
        if (strcmp(unit, "us") == 0)
            return sim_max(microseconds * SIM_NS_PER_US, 1);
    }
    return (uint64_t)sim_controls()->kernel_ns;
}

static CUfunction find_or_make(CUmodule module, enum tag tag, const char *name)
{
    for (CUfunction function = module->functions; function; function = function->next)
        if (strcmp(function->name->text, name) == 0)
            return function;
    CUfunction function = handle_new(tag, sizeof *function);
    function->name = sim_alloc(sizeof *function->name);
    function->name->text = sim_copy_text(name);
    function->public_name = sim_copy_text(name);
    function->duration = duration_of(name);
    function->next = module->functions;
    module->functions = function;
    return function;
}

CUresult module_function(CUfunction *function, CUmodule module, const char *name)
{
    TRY(handle_check(module, TAG_MODULE));
    if (!name)
        return CUDA_ERROR_INVALID_VALUE;
    return STORE(function, find_or_make(module, TAG_FUNCTION, name));
}

CUresult library_kernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    TRY(handle_check(library, TAG_LIBRARY));
    if (!name)
        return CUDA_ERROR_INVALID_VALUE;
    return STORE(kernel, (CUkernel)find_or_make((CUmodule)library, TAG_KERNEL, name));
}

CUresult kernel_function(CUfunction *function, CUkernel kernel)
{
    TRY(handle_check(kernel, TAG_KERNEL));
    TRY(context_require());
    CUfunction owner = (CUfunction)kernel;
    if (!owner->function) {
        CUfunction copy = handle_new(TAG_FUNCTION, sizeof *copy);
        copy->name = owner->name;
        copy->public_name = owner->public_name;
        copy->duration = owner->duration;
        owner->function = copy;
    }
    return STORE(function, owner->function);
}

CUresult function_name(const char **name, const void *handle, enum tag tag)
{
    TRY(handle_check(handle, tag));
    return STORE(name, ((const struct CUfunc_st *)handle)->public_name);
}

CUresult function_check(CUfunction function)
{
    return handle_is(function, TAG_KERNEL) ? CUDA_SUCCESS : handle_check(function, TAG_FUNCTION);
}

CUresult function_attribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    static const int attributes[CU_FUNC_ATTRIBUTE_MAX] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = MAX_THREADS_PER_BLOCK,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = SIM_REGISTERS_PER_THREAD,
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = 80,
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = 80,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = 49152,
    };
    TRY(function_check(function));
    if ((size_t)attribute >= SIM_COUNT(attributes))
        return CUDA_ERROR_INVALID_VALUE;
    return STORE(value, attributes[attribute]);
}

CUresult function_occupancy(int *blocks, CUfunction function, int block_size)
{
    TRY(function_check(function));
    if (block_size <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    return STORE(blocks, MAX_THREADS_PER_MULTIPROCESSOR / (int)sim_max((uint64_t)block_size, 64));
}

CUresult function_best_block(int *grid_size, int *block_size, CUfunction function, int limit)
{
    int size = limit > 0 && limit < MAX_THREADS_PER_BLOCK ? limit : MAX_THREADS_PER_BLOCK;
    int blocks = 0, multiprocessors = 0;
    TRY(context_require());
    TRY(function_occupancy(&blocks, function, size));
    TRY(device_attribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                         context_current()->device));
    TRY(STORE(grid_size, blocks * multiprocessors));
    return STORE(block_size, size);
}

CUresult kernel_operation(struct operation *operation, CUfunction function,
                          const CUlaunchConfig *config)
{
    TRY(function_check(function));
    uint64_t threads = (uint64_t)config->blockDimX * config->blockDimY * config->blockDimZ;
    if (!config->gridDimX || !config->gridDimY || !config->gridDimZ || !threads ||
        threads > MAX_THREADS_PER_BLOCK)
        return CUDA_ERROR_INVALID_VALUE;
    *operation = (struct operation){
        .work = {.kind = SIM_WORK_KERNEL,
                 .name = function->name,
                 .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                 .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                 .shared_bytes = config->sharedMemBytes},
        .duration = function->duration,
    };
    return CUDA_SUCCESS;
}

CUresult launch_kernel(CUfunction function, const CUlaunchConfig *config, bool cooperative)
{
    if (!config)
        return CUDA_ERROR_INVALID_VALUE;
    CUstream stream = config->hStream;
    struct operation operation;
    TRY(stream_resolve(&stream));
    TRY(kernel_operation(&operation, function, config));
    operation.work.cooperative = cooperative;
    for (struct sim_call *call = this_thread.call; call; call = call->parent)
        if (!this_thread.own_calls)
            call->kernel_name = function->name->text;
    return operation_submit(&operation, stream);
}
