/*
 * profiler linked|dlsym WORD...: a host with a CUPTI profiler of its own. A number runs the steps
 * up to it, and any other word is a scenario below. It prints the step of each kernel that it
 * traced.
 */
#include "steps.h"

#include <cupti.h>

#define BUFFER_BYTES 65536
#define CUPTI(name, ...)                                                                           \
    REQUIRE(((__typeof__(name) *)(library ? dlsym(library, #name) : (void *)name))(__VA_ARGS__) == \
            CUPTI_SUCCESS)

static void *library;
static CUpti_SubscriberHandle subscriber;

static void CUPTIAPI request(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = calloc(1, BUFFER_BYTES);
    *size = BUFFER_BYTES;
    *most_records = 0;
}

static void CUPTIAPI complete(CUcontext unused, uint32_t stream, uint8_t *buffer, size_t size,
                              size_t valid_size)
{
    (void)unused, (void)stream;
    REQUIRE(size == BUFFER_BYTES);
    CUpti_Activity *record = NULL;
    while (cuptiActivityGetNextRecord(buffer, valid_size, &record) == CUPTI_SUCCESS) {
        const CUpti_ActivityKernel9 *kernel = (const void *)record;
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && kernel->end != 0)
            printf("%d\n", kernel->gridX);
    }
    free(buffer);
}

static void CUPTIAPI ignore(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const void *call)
{
    (void)data, (void)domain, (void)id, (void)call;
}

static void subscribe(void)
{
    CUPTI(cuptiSubscribe, &subscriber, ignore, NULL);
}

static void unsubscribe(void)
{
    CUPTI(cuptiUnsubscribe, subscriber);
}

static void register_callbacks(void)
{
    CUPTI(cuptiActivityRegisterCallbacks, request, complete);
}

static void promise_zeros(void)
{
    CUPTI(cuptiActivitySetAttribute, CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &(size_t){1},
          &(uint8_t){1});
}

static void enable(void)
{
    CUPTI(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

static void disable(void)
{
    CUPTI(cuptiActivityDisable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

static void flush(void)
{
    CUPTI(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

static void finalise(void)
{
    CUPTI(cuptiFinalize, );
}

static void let_cupti_deliver(void)
{
    usleep(200000);
}

static void keep_gpu_busy(void)
{
    launch_endless(new_stream());
}

int main(int count, char **words)
{
    static const struct scenario scenarios[] = {
        {"subscribe", subscribe},
        {"unsubscribe", unsubscribe},
        {"register", register_callbacks},
        {"promise-zeros", promise_zeros},
        {"enable", enable},
        {"disable", disable},
        {"flush", flush},
        {"finalise", finalise},
        {"await-trace", await_trace},
        {"endless", keep_gpu_busy},
        {"pause", let_cupti_deliver},
    };
    REQUIRE(count > 1);
    library = same(words[1], "dlsym") ? dlopen("libcupti.so.13", RTLD_NOW) : NULL;
    start_cuda();
    for (int i = 2; i < count; i++) {
        unsigned last = (unsigned)strtoul(words[i], NULL, 10);
        step_through(last);
        REQUIRE(last > 0 || run_scenario(scenarios, COUNT(scenarios), words[i]) == 0);
    }
    return 0;
}
