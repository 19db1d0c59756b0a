#include "trace/slices.h"

#include "base/clock.h"
#include "base/kernel_name.h"
#include "trace/json.h"

#include <inttypes.h>
#include <stdlib.h>

void sp_slices_init(struct sp_slices *slices, uint32_t pid, uint64_t base_unix_ns)
{
    *slices =
        (struct sp_slices){.kernel_names = SP_MAP_OF(struct sp_text), .base_unix_ns = base_unix_ns};
    sp_tracks_init(&slices->tracks, &slices->text, pid);
}

void sp_slices_free(struct sp_slices *slices)
{
    size_t cursor = 0;
    for (struct sp_text *name; (name = sp_map_next(&slices->kernel_names, &cursor));)
        sp_text_free(name);
    sp_map_clear(&slices->kernel_names);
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

static void begin_arguments(struct sp_text *out, const struct sp_event *event, uint64_t step)
{
    if (event->correlated && sp_op_is_work(event->op)) {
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
    begin_arguments(out, event, step);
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

static void add_call(struct sp_slices *slices, const struct sp_event *event, uint64_t step)
{
    struct sp_text *out = &slices->text;
    struct sp_row row = sp_row_of_thread(&slices->tracks, event->thread, NULL);
    begin_slice(slices, event->kind == SP_EVENT_RUNTIME_API ? "cuda_runtime" : "cuda_driver", row,
                event->start, event->end);
    sp_text_json(out, event->name);
    begin_arguments(out, event, step);
    if (event->kind == SP_EVENT_CALL && event->op == SP_OP_KERNEL) {
        sp_json_key(out, "kernel");
        add_kernel_name(slices, event->call.kernel ? event->call.kernel : "unknown");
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
    begin_arguments(out, event, step);
    if (domain)
        sp_json_string(out, "domain", domain);
}

void sp_slices_event(struct sp_slices *slices, const struct sp_event *event, uint64_t step)
{
    if (event->kind == SP_EVENT_GPU)
        add_gpu_work(slices, event, step);
    else if (sp_event_is_nvtx(event))
        add_annotation(slices, event, step);
    else
        add_call(slices, event, step);
    sp_text_add(&slices->text, "}}");
}

void sp_slices_step(struct sp_slices *slices, uint64_t step, uint64_t start, uint64_t end)
{
    begin_slice(slices, "user_annotation", sp_row_of_steps(&slices->tracks), start, end);
    sp_text_format(&slices->text, "\"ProfilerStep#%" PRIu64 "\",\"args\":{}}", step);
}
