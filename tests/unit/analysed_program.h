/*
 * A model of a host and its GPUs, whose calls make a recording. Times are microseconds. A call
 * takes CALL_US, and work can start when its call returns.
 */
#ifndef ANALYSED_PROGRAM_H
#define ANALYSED_PROGRAM_H

#include "analysis/analysis.h"
#include "base/clock.h"
#include "unit.h"

#define CALL_US 5
#define EPOCH (UINT64_C(1700000000) * SP_SECOND)
#define ALL_REDUCE "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)"
#define UPLOAD_PINNED "Memcpy HtoD (Pinned -> Device)"
#define UPLOAD_PAGEABLE "Memcpy HtoD (Pageable -> Device)"

static struct sp_recording recording;
static struct sp_analysis analysis;
static struct {
    uint64_t now, correlation;
    uint64_t free_at[2][4]; /* by device and stream */
    uint32_t thread, stream, stack;
    uint16_t device;
} host;

static inline void forget_program(void)
{
    sp_analysis_free(&analysis);
    sp_recording_free(&recording);
    recording = (struct sp_recording){0};
    memset(&host, 0, sizeof host);
}

static inline sp_name name(const char *text)
{
    return sp_names_add(&recording.names, text);
}

static inline uint64_t time_of(uint64_t us)
{
    return EPOCH + us * SP_US;
}

static inline struct sp_span *add_span(enum sp_span_kind kind, const char *text, uint64_t start,
                                       uint64_t end)
{
    struct sp_span span = {.start = time_of(start),
                           .end = time_of(end),
                           .name = name(text),
                           .kind = kind,
                           .lane = host.thread};
    if (!SP_VEC_PUSH(&recording.spans, span))
        abort();
    return &recording.spans.items[recording.spans.count - 1];
}

static inline uint32_t frame(uint32_t caller, const char *file, uint32_t line)
{
    struct sp_stack_frame fresh = {caller, name("function"), name(file), line};
    if (!SP_VEC_PUSH(&recording.frames, fresh))
        abort();
    return (uint32_t)recording.frames.count;
}

/* Later calls come from that line, by way of PyTorch. */
static inline void on_line(uint32_t line)
{
    host.stack = frame(frame(0, "/home/me/train.py", line),
                       "/venv/lib/python3.12/site-packages/torch/_tensor.py", 7);
}

static inline void call_until(const char *text, uint64_t end)
{
    struct sp_span *call = add_span(SP_SPAN_CALL, text, host.now, SP_MAX(end, host.now + CALL_US));
    call->correlation = ++host.correlation;
    call->stack = host.stack;
    host.now = SP_MAX(end, host.now + CALL_US);
}

static inline uint64_t *stream_end(void)
{
    return &host.free_at[host.device][host.stream];
}

/* Work of the call with that id, which can start at `ready`. */
static inline struct sp_span *enqueue(enum sp_span_kind kind, const char *text, uint64_t ready,
                                      uint64_t us, uint64_t correlation)
{
    uint64_t start = SP_MAX(ready, *stream_end());
    struct sp_span *work = add_span(kind, text, start, *stream_end() = start + us);
    work->lane = host.stream;
    work->device = host.device;
    work->correlation = correlation;
    return work;
}

static inline void launch(const char *kernel, uint64_t us)
{
    call_until("cudaLaunchKernel", 0);
    enqueue(SP_SPAN_KERNEL, kernel, host.now, us, host.correlation);
}

static inline void launch_graph(int kernels, uint64_t us)
{
    call_until("cudaGraphLaunch", 0);
    for (int i = 0; i < kernels; i++)
        enqueue(SP_SPAN_KERNEL, "node", SP_MAX(host.now, *stream_end() + (i > 0)), us,
                host.correlation);
}

static inline void wait_for_stream(void)
{
    call_until("cudaStreamSynchronize", *stream_end());
}

static inline void copy(const char *kind, uint64_t bytes, uint64_t us)
{
    enqueue(SP_SPAN_COPY, kind, host.now + CALL_US, us, host.correlation + 1)->bytes = bytes;
    call_until("cudaMemcpyAsync", strstr(kind, "Pageable") ? *stream_end() : 0);
}

/* As PyTorch does it. */
static inline void item(void)
{
    copy("Memcpy DtoH (Device -> Pageable)", 4, 2);
    wait_for_stream();
}

static inline void pause_for(uint64_t us)
{
    host.now += us;
}

static inline void sample(enum sp_counter_id counter, int64_t value)
{
    struct sp_sample fresh = {time_of(host.now), value, host.device, counter};
    if (!SP_VEC_PUSH(&recording.samples, fresh))
        abort();
}

static inline void run_steps(int count, void (*body)(void))
{
    for (int i = 0; i < count; i++) {
        uint64_t start = host.now;
        body();
        struct sp_recorded_step step = {
            .number = recording.steps.count + 1, .start = time_of(start), .end = time_of(host.now)};
        if (!SP_VEC_PUSH(&recording.steps, step))
            abort();
    }
}

static inline void analyse(void)
{
    sp_analysis_free(&analysis);
    ck_assert(sp_analyse(&recording, &analysis));
}

/* In the mean step. */
static inline uint64_t part_us(enum sp_part part)
{
    return analysis.total.parts[part] / analysis.steps.count / SP_US;
}

#endif
