#include "trace/slices.h"

#include "base/clock.h"
#include "base/kernel_name.h"
#include "trace/gauge_events.h"
#include "trace/json.h"
#include "trace/stacks.h"

#include <inttypes.h>
#include <stdlib.h>

void sp_slices_init(struct sp_slices *slices, uint32_t pid, uint64_t base_unix_ns)
{
    *slices = (struct sp_slices){.kernel_names = SP_MAP_OF(struct sp_text),
                                 .frames = SP_MAP_OF(bool),
                                 .base_unix_ns = base_unix_ns};
    sp_tracks_init(&slices->tracks, &slices->text, pid);
}

void sp_slices_free(struct sp_slices *slices)
{
    size_t cursor = 0;
    for (struct sp_text *name; (name = sp_map_next(&slices->kernel_names, &cursor));)
        sp_text_free(name);
    sp_map_clear(&slices->kernel_names);
    sp_map_clear(&slices->frames);
    sp_tracks_free(&slices->tracks);
    sp_text_free(&slices->text);
}

static void add_kernel_name(struct sp_slices *slices, const char *name)
{
    struct sp_text *json = sp_map_put(&slices->kernel_names, (uintptr_t)name);
    if (json && json->length == 0) {
        char *demangled = sp_demangle(name);
        sp_text_json(json, demangled ? demangled : name);
        free(demangled);
    }
    if (json && !json->failed)
        sp_text_bytes(&slices->text, json->data, json->length);
    else
        sp_text_json(&slices->text, name);
}

/* Up to the value of "name". Rows are found first, since that may add metadata events. */
static void begin_slice(struct sp_slices *slices, const char *category, struct sp_row row,
                        uint64_t start, uint64_t end)
{
    struct sp_text *out = &slices->text;
    uint64_t unix_ns = sp_clock_to_unix(start);
    sp_text_add(out, ",\n{\"ph\":\"X\",\"cat\":\"");
    sp_text_add(out, category);
    sp_text_add(out, "\"");
    sp_json_number(out, "pid", row.pid);
    sp_json_number(out, "tid", row.tid);
    sp_json_key(out, "ts");
    sp_text_fixed(out, unix_ns - SP_MIN(unix_ns, slices->base_unix_ns), 3);
    sp_json_key(out, "dur");
    sp_text_fixed(out, end - start, 3);
    sp_json_key(out, "name");
}

static void begin_arguments(struct sp_slices *slices, const struct sp_event *event, uint64_t step)
{
    struct sp_text *out = &slices->text;
    if (event->correlated && sp_op_is_work(event->op) && !slices->omits_calls) {
        sp_json_number(out, "bind_id", event->correlation);
        sp_json_bool(out, event->kind == SP_EVENT_GPU ? "flow_in" : "flow_out", true);
    }
    sp_text_add(out, ",\"args\":{\"step\":");
    sp_text_number(out, step);
    if (event->correlated)
        sp_json_number(out, "correlation", event->correlation);
}

static void add_dimensions(struct sp_text *out, const char *key, const uint32_t sizes[3])
{
    sp_json_key(out, key);
    for (int i = 0; i < 3; i++) {
        sp_text_bytes(out, i == 0 ? "[" : ",", 1);
        sp_text_number(out, sizes[i]);
    }
    sp_text_add(out, "]");
}

static void add_memory_arguments(struct sp_text *out, const struct sp_event *event)
{
    uint64_t bytes = event->gpu.memory.bytes;
    uint64_t ns = event->end - event->start;
    sp_json_number(out, "bytes", bytes);
    sp_json_key(out, "memory bandwidth (GB/s)");
    sp_text_fixed(out, ns ? (uint64_t)((double)bytes * 1e6 / (double)ns) : 0, 6);
    if (event->gpu.memory.from_device != event->gpu.memory.to_device) {
        sp_json_number(out, "fromDevice", event->gpu.memory.from_device);
        sp_json_number(out, "toDevice", event->gpu.memory.to_device);
    }
}

static void add_gpu_work(struct sp_slices *slices, const struct sp_event *event, uint64_t step)
{
    static const char *const categories[] = {
        [SP_OP_KERNEL] = "kernel", [SP_OP_COPY] = "gpu_memcpy", [SP_OP_MEMSET] = "gpu_memset"};
    struct sp_text *out = &slices->text;
    const struct sp_gpu_details *gpu = &event->gpu;
    struct sp_row row =
        sp_row_of_stream(&slices->tracks, gpu->device, gpu->stream, event->start, event->end);
    begin_slice(slices, categories[event->op], row, event->start, event->end);
    add_kernel_name(slices, event->name);
    begin_arguments(slices, event, step);
    sp_json_number(out, "device", gpu->device);
    sp_json_number(out, "context", gpu->context);
    sp_json_number(out, "stream", gpu->stream);
    if (event->op == SP_OP_KERNEL) {
        sp_json_number(out, "registers per thread", gpu->kernel.registers);
        sp_json_number(out, "shared memory", gpu->kernel.shared_bytes);
        add_dimensions(out, "grid", gpu->kernel.grid);
        add_dimensions(out, "block", gpu->kernel.block);
    } else {
        add_memory_arguments(out, event);
    }
    if (gpu->graph != 0) {
        sp_json_number(out, "graph id", gpu->graph);
        sp_json_number(out, "graph node id", gpu->graph_node);
    }
}

static void define_frame(struct sp_slices *slices, uint32_t number)
{
    const struct sp_stack *frame = sp_stack_at(number);
    struct sp_text *out = &slices->text;
    sp_text_add(out, ",\n{\"ph\":\"M\",\"name\":\"python_frame\",\"tid\":0");
    sp_json_number(out, "pid", slices->tracks.pid);
    sp_text_add(out, ",\"args\":{\"id\":");
    sp_text_number(out, number);
    sp_json_number(out, "caller", frame->caller);
    sp_json_string(out, "function", frame->function);
    sp_json_string(out, "file", frame->file);
    sp_json_number(out, "line", frame->line);
    sp_text_add(out, "}}");
}

/* Callers first, and before any use, so that a file that is cut anywhere has whole stacks. */
static bool define_stack(struct sp_slices *slices, uint32_t stack)
{
    while (stack != 0 && !sp_map_get(&slices->frames, stack)) {
        uint32_t outermost = stack;
        for (uint32_t caller; (caller = sp_stack_at(outermost)->caller) != 0 &&
                              !sp_map_get(&slices->frames, caller);)
            outermost = caller;
        if (!sp_map_put(&slices->frames, outermost))
            return false;
        define_frame(slices, outermost);
    }
    return stack != 0;
}

/* Viewers know nothing of our frames, so the user's own line is spelt out. */
static void add_stack(struct sp_text *out, uint32_t stack)
{
    const struct sp_stack *shown = sp_stack_at(sp_stack_at(stack)->shown);
    const char *slash = strrchr(shown->file, '/');
    sp_json_number(out, "stack", stack);
    sp_json_string(out, "line", slash ? slash + 1 : *shown->file ? shown->file : shown->function);
    if (shown->line == 0 || out->failed)
        return;
    out->length--; /* the closing quote */
    sp_text_add(out, ":");
    sp_text_number(out, shown->line);
    sp_text_add(out, "\"");
}

static void add_call(struct sp_slices *slices, const struct sp_event *event, uint64_t step)
{
    struct sp_text *out = &slices->text;
    struct sp_row row = sp_row_of_thread(&slices->tracks, event->thread, NULL);
    bool has_stack = define_stack(slices, event->stack);
    begin_slice(slices, event->kind == SP_EVENT_RUNTIME_API ? "cuda_runtime" : "cuda_driver", row,
                event->start, event->end);
    sp_text_json(out, event->name);
    begin_arguments(slices, event, step);
    if (has_stack)
        add_stack(out, event->stack);
    if (event->kind == SP_EVENT_CALL && event->op == SP_OP_KERNEL) {
        sp_json_key(out, "kernel");
        add_kernel_name(slices, event->call.kernel ? event->call.kernel : "unknown");
    }
    /* A taped launch has no shape. */
    if (event->kind == SP_EVENT_CALL && event->op == SP_OP_KERNEL && event->call.grid[0] > 0) {
        add_dimensions(out, "grid", event->call.grid);
        add_dimensions(out, "block", event->call.block);
    }
}

static void add_annotation(struct sp_slices *slices, const struct sp_event *event, uint64_t step)
{
    struct sp_text *out = &slices->text;
    const char *domain = event->nvtx.domain;
    struct sp_row row = event->kind == SP_EVENT_START
                            ? sp_row_of_span(&slices->tracks, event->start, event->end)
                            : sp_row_of_thread(&slices->tracks, event->thread, domain);
    begin_slice(slices, "user_annotation", row, event->start, event->end);
    sp_text_json(out, event->name ? event->name : "");
    begin_arguments(slices, event, step);
    if (domain)
        sp_json_string(out, "domain", domain);
}

void sp_slices_event(struct sp_slices *slices, const struct sp_event *event, uint64_t step)
{
    if (slices->omits_calls && sp_event_is_call(event))
        return;
    if (event->kind == SP_EVENT_ALLOCATION)
        sp_slices_allocation(slices, event, step);
    else if (event->kind == SP_EVENT_GPU)
        add_gpu_work(slices, event, step);
    else if (sp_event_is_nvtx(event))
        add_annotation(slices, event, step);
    else
        add_call(slices, event, step);
    sp_text_add(&slices->text, "}}");
}

void sp_slices_step(struct sp_slices *slices, struct sp_recorded_step step)
{
    struct sp_text *out = &slices->text;
    begin_slice(slices, "user_annotation", sp_row_of_steps(&slices->tracks), step.start, step.end);
    sp_text_format(out, "\"ProfilerStep#%" PRIu64 "\",\"args\":{", step.number);
    if (step.attach_ns > 0)
        sp_text_format(out, "\"attach_ns\":%" PRIu64 "%s", step.attach_ns,
                       step.ended_by_exit ? "," : "");
    sp_text_add(out, step.ended_by_exit ? "\"ended_by_exit\":true}}" : "}}");
}
