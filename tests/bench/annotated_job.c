/*
 * A job on the simulated GPU that times what a profiler does to it. It prints one JSON object.
 *
 *   annotated-job exec [NAME=VALUE...] COMMAND...   prints the time, and becomes the command
 *   annotated-job start nvtx|cuda                   the times of main and of its first call's
 * return annotated-job ranges plain|registered STEPS     what a range costs annotated-job window
 * ranges|launches CALLS FILES the longest call from a window's end until a file matches the pattern
 * FILES
 */
#include "../e2e/hosts/steps.h"

#include <nvtx3/nvToolsExt.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum {
    RANGES_PER_STEP = 10000,
    CALLS_PER_BATCH = 100,
    BATCH_REST_US = 200,
    WINDOW_STEP = 3,
    LEAST_BATCHES_AFTER = 200,
    MOST_BATCHES_AFTER = 300000,
};

static const char *const names[] = {"embedding",  "attention", "softmax",  "projection",
                                    "layer_norm", "loss",      "backward", "optimizer"};
static nvtxEventAttributes_t registered[COUNT(names)];
static nvtxDomainHandle_t domain;

static unsigned long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (unsigned long long)now.tv_sec * 1000000000 + (unsigned long long)now.tv_nsec;
}

static void become(char **words)
{
    for (; *words && strchr(*words, '='); words++)
        putenv(*words);
    REQUIRE(*words);
    printf("{\"exec_ns\": %llu}\n", now_ns());
    (void)fflush(stdout);
    REQUIRE(execvp(*words, words) == 0);
}

static void time_start(const char *first_call, unsigned long long main_ns)
{
    if (strcmp(first_call, "nvtx") == 0) {
        nvtxRangePushA("step");
    } else {
        start_cuda();
        CUDA(launch(step_kernel, 1, step_stream));
    }
    printf("{\"main_ns\": %llu, \"call_ns\": %llu}\n", main_ns, now_ns());
}

static void register_names(void)
{
    domain = nvtxDomainCreateA("model");
    for (size_t i = 0; i < COUNT(names); i++)
        registered[i] = (nvtxEventAttributes_t){
            .version = NVTX_VERSION,
            .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
            .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
            .message.registered = nvtxDomainRegisterStringA(domain, names[i]),
        };
}

static void plain_ranges(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        nvtxRangePushA(names[i % COUNT(names)]);
        nvtxRangePop();
    }
}

static void registered_ranges(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        nvtxDomainRangePushEx(domain, &registered[i % COUNT(names)]);
        nvtxDomainRangePop(domain);
    }
}

/* The best step, since whatever else the machine does can only slow one down. */
static void time_ranges(const char *strings, unsigned long steps)
{
    void (*make_ranges)(unsigned) = strcmp(strings, "plain") ? registered_ranges : plain_ranges;
    unsigned long long best = UINT64_MAX;
    start_cuda();
    register_names();
    while (steps_made < steps) {
        nvtxRangePushA("step");
        step_through(steps_made + 1);
        unsigned long long start = now_ns();
        make_ranges(RANGES_PER_STEP);
        unsigned long long ns = now_ns() - start;
        /* Only the last tenth counts, so that a cost which grows with the run would show. */
        if (steps_made > steps - steps / 10 && ns < best)
            best = ns;
        nvtxRangePop();
    }
    printf("{\"range_ns\": %f}\n", (double)best / RANGES_PER_STEP);
}

static unsigned long long longest_call_ns;

#define TIMED(call)                                                    \
    do {                                                               \
        unsigned long long start = now_ns();                           \
        call;                                                          \
        unsigned long long ns = now_ns() - start;                      \
        longest_call_ns = ns > longest_call_ns ? ns : longest_call_ns; \
    } while (0)

/* It rests, as a job does while it waits for its GPU. Resting is not timed. */
static void run_batch(bool of_ranges)
{
    for (unsigned i = 0; i < CALLS_PER_BATCH; i++) {
        if (of_ranges)
            TIMED(plain_ranges(1));
        else
            TIMED(CUDA(launch(other_kernel, steps_made, step_stream)));
    }
    CUDA(cuStreamSynchronize(step_stream));
    usleep(BATCH_REST_US);
}

static bool exists(const char *pattern)
{
    glob_t found;
    bool matches = glob(pattern, 0, NULL, &found) == 0;
    globfree(&found);
    return matches;
}

/* Each step is a range called "step". That of the window holds one called "captured". */
static void time_window(const char *kind, unsigned long calls, const char *files)
{
    bool of_ranges = strcmp(kind, "ranges") == 0;
    start_cuda();
    while (steps_made < WINDOW_STEP - 1) {
        nvtxRangePushA("step");
        step_through(steps_made + 1);
        nvtxRangePop();
    }
    nvtxRangePushA("step");
    nvtxRangePushA("captured");
    step_through(WINDOW_STEP);
    for (unsigned long made = 0; made < calls; made += CALLS_PER_BATCH)
        run_batch(of_ranges);

    longest_call_ns = 0;
    TIMED(nvtxRangePop());
    TIMED(nvtxRangePop());
    TIMED(nvtxRangePushA("step"));
    unsigned long long closing_ns = longest_call_ns;
    for (int batch = 0; batch < LEAST_BATCHES_AFTER || !exists(files); batch++) {
        REQUIRE(batch < MOST_BATCHES_AFTER);
        run_batch(of_ranges);
    }
    printf("{\"closing_ns\": %llu, \"longest_call_ns\": %llu}\n", closing_ns, longest_call_ns);
}

int main(int count, char **arguments)
{
    unsigned long long main_ns = now_ns();
    REQUIRE(count > 2);
    const char *mode = arguments[1];
    if (strcmp(mode, "exec") == 0)
        become(arguments + 2);
    else if (strcmp(mode, "start") == 0)
        time_start(arguments[2], main_ns);
    else if (strcmp(mode, "ranges") == 0 && count == 4)
        time_ranges(arguments[2], strtoul(arguments[3], NULL, 10));
    else if (strcmp(mode, "window") == 0 && count == 5)
        time_window(arguments[2], strtoul(arguments[3], NULL, 10), arguments[4]);
    else
        return 2;
    return 0;
}
