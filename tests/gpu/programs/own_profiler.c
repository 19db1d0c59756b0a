#include "own_profiler.h"

#include "symbols.h"
#include "workload.h"

#include <cupti.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define CUPTI_FUNCTIONS(X)            \
    X(cuptiActivityRegisterCallbacks) \
    X(cuptiActivityEnable)            \
    X(cuptiActivityDisable)           \
    X(cuptiActivityFlushAll)          \
    X(cuptiActivityGetNextRecord)

#define CALL(call) check(cupti.call, #call)

enum {
    BUFFER_BYTES = 1 << 20,
    UNKNOWN_KERNEL = KERNEL_COUNT,
};

static struct {
#define X(name) __typeof__(name) *name;
    CUPTI_FUNCTIONS(X)
#undef X
} cupti;

static atomic_int recorded[KERNEL_COUNT + 1];

static void check(CUptiResult result, const char *call)
{
    if (result != CUPTI_SUCCESS)
        errx(EXIT_FAILURE, "CUPTI error %d from the job's own %s", (int)result, call);
}

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = calloc(1, BUFFER_BYTES);
    if (!*buffer)
        err(EXIT_FAILURE, "a buffer for CUPTI");
    *size = BUFFER_BYTES;
    *most_records = 0;
}

static int kernel_named(const char *name)
{
    for (enum kernel kernel = 0; name && kernel < KERNEL_COUNT; kernel++)
        if (strcmp(name, kernel_name(kernel)) == 0)
            return kernel;
    return UNKNOWN_KERNEL;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used)
{
    (void)context, (void)stream, (void)size;
    CUpti_Activity *record = NULL;

    while (cupti.cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
        /* CUDA 12.0's layout, to which later versions only append. */
        const CUpti_ActivityKernel9 *kernel = (const CUpti_ActivityKernel9 *)record;
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && kernel->end > kernel->start)
            recorded[kernel_named(kernel->name)]++;
    }
    free(buffer);
}

void own_profiler_load(const char *path)
{
    void *library = required(dlopen(path, RTLD_NOW));
#define X(name) cupti.name = required(dlsym(library, #name));
    CUPTI_FUNCTIONS(X)
#undef X
}

void own_profiler_start(void)
{
    /* Only once, so that a later trace depends on stepprof's putting the callbacks back. */
    static atomic_flag registered = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&registered))
        CALL(cuptiActivityRegisterCallbacks(give_buffer, take_buffer));
    CALL(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

void own_profiler_stop(int steps)
{
    int total = 0;

    CALL(cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    CALL(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    if (recorded[UNKNOWN_KERNEL] > 0)
        errx(EXIT_FAILURE, "the job's own profiler got %d kernels with wrong names",
             recorded[UNKNOWN_KERNEL]);
    for (enum kernel kernel = 0; kernel < KERNEL_COUNT; kernel++) {
        int found = atomic_exchange(&recorded[kernel], 0);
        int expected = steps * launches_per_step(kernel);
        if (found != expected)
            errx(EXIT_FAILURE, "the job's own profiler got %d %s kernels, expected %d", found,
                 kernel_name(kernel), expected);
        total += found;
    }
    printf("the job's own profiler got all %d kernels\n", total);
}

static int count_cupti(struct dl_phdr_info *library, size_t size, void *count)
{
    (void)size;
    *(int *)count += strstr(basename(library->dlpi_name), "libcupti") != NULL;
    return 0;
}

void own_profiler_require_one_cupti(void)
{
    int count = 0;

    dl_iterate_phdr(count_cupti, &count);
    if (count != 1)
        errx(EXIT_FAILURE, "%d copies of CUPTI are mapped", count);
}
