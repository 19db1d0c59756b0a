#include "trace/timeline.h"

#include "base/clock.h"
#include "base/kernel_name.h"
#include "base/version.h"
#include "trace/json.h"
#include "trace/output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define COMPRESS_BYTES 131072
/* Times count from midnight: ranks share the base, and a double keeps every nanosecond. */
#define BASE_UNIT (86400 * SP_SECOND)

static void compress_pending(struct sp_timeline *timeline, enum sp_gzip_flush flush)
{
    struct sp_text *pending = &timeline->pending;
    if (!timeline->error && pending->failed)
        timeline->error = ENOMEM;
    if (!timeline->error)
        timeline->error = sp_gzip_write(&timeline->gzip, pending->data, pending->length, flush);
    sp_text_reset(pending);
}

void sp_timeline_open(struct sp_timeline *timeline, const char *stem, uint64_t start_ns)
{
    const struct sp_identity *identity = sp_identity();
    *timeline = (struct sp_timeline){
        .kernel_names = SP_MAP_OF(struct sp_text),
        /* An hour's margin keeps a GPU clock that runs early from giving negative times. */
        .base_unix_ns = (sp_clock_to_unix(start_ns) - BASE_UNIT / 24) / BASE_UNIT * BASE_UNIT,
        .unsynced = true,
    };
    timeline->error = sp_gzip_create(&timeline->gzip, stem, SP_TRACE_SUFFIX ".partial");
    struct sp_text *out = &timeline->pending;
    sp_tracks_init(&timeline->tracks, out, identity->pid);

    /* Holistic Trace Analysis finds the rank by this very spelling, space included. */
    sp_text_format(out, "{\"distributedInfo\": {\"rank\": %" PRIu64, identity->rank);
    if (identity->world_size > 0)
        sp_text_format(out, ", \"world_size\": %" PRIu64, identity->world_size);
    sp_text_add(out, "},\n\"schemaVersion\":1,\"displayTimeUnit\":\"ms\"");
    sp_json_number(out, "baseTimeNanoseconds", timeline->base_unix_ns);
    sp_text_add(out, ",\n\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_name\",\"tid\":0");
    sp_json_number(out, "pid", identity->pid);
    sp_text_add(out, ",\"args\":{\"name\":");
    const char *role = identity->actor.class_name;
    struct sp_text name = {0};
    sp_text_format(&name, "%s (rank %" PRIu64 ")", *role ? role : program_invocation_short_name,
                   identity->rank);
    sp_text_json(out, sp_text_string(&name));
    sp_text_free(&name);
    sp_text_add(out, "}}");
}

static void add_kernel_name(struct sp_timeline *timeline, const char *name)
{
    struct sp_text *json = sp_map_put(&timeline->kernel_names, (uintptr_t)name);
    if (json && json->length == 0) {
        char *demangled = sp_demangle(name);
        sp_text_json(json, demangled ? demangled : name);
        free(demangled);
    }
    if (json && !json->failed)
        sp_text_bytes(&timeline->pending, json->data, json->length);
    else
        sp_text_json(&timeline->pending, name);
}

/* Up to the value of "name". Rows are found first, since that may add metadata events. */
static void begin_slice(struct sp_timeline *timeline, const char *category, struct sp_row row,
                        uint64_t start, uint64_t end)
{
    struct sp_text *out = &timeline->pending;
    uint64_t unix_ns = sp_clock_to_unix(start);
    sp_text_add(out, ",\n{\"ph\":\"X\",\"cat\":\"");
    sp_text_add(out, category);
    sp_text_add(out, "\"");
    sp_json_number(out, "pid", row.pid);
    sp_json_number(out, "tid", row.tid);
    sp_json_key(out, "ts");
    sp_text_fixed(out, unix_ns - SP_MIN(unix_ns, timeline->base_unix_ns), 3);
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

static void add_gpu_work(struct sp_timeline *timeline, const struct sp_event *event, uint64_t step)
{
    static const char *const categories[] = {
        [SP_OP_KERNEL] = "kernel", [SP_OP_COPY] = "gpu_memcpy", [SP_OP_MEMSET] = "gpu_memset"};
    struct sp_text *out = &timeline->pending;
    const struct sp_gpu_details *gpu = &event->gpu;
    struct sp_row row =
        sp_row_of_stream(&timeline->tracks, gpu->device, gpu->stream, event->start, event->end);
    begin_slice(timeline, categories[event->op], row, event->start, event->end);
    add_kernel_name(timeline, event->name);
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

static void add_call(struct sp_timeline *timeline, const struct sp_event *event, uint64_t step)
{
    struct sp_text *out = &timeline->pending;
    struct sp_row row = sp_row_of_thread(&timeline->tracks, event->thread, NULL);
    begin_slice(timeline, event->kind == SP_EVENT_RUNTIME_API ? "cuda_runtime" : "cuda_driver", row,
                event->start, event->end);
    sp_text_json(out, event->name);
    begin_arguments(out, event, step);
    if (event->kind == SP_EVENT_CALL && event->op == SP_OP_KERNEL) {
        sp_json_key(out, "kernel");
        add_kernel_name(timeline, event->call.kernel ? event->call.kernel : "unknown");
        add_dimensions(out, "grid", event->call.grid);
        add_dimensions(out, "block", event->call.block);
    }
}

static void add_annotation(struct sp_timeline *timeline, const struct sp_event *event,
                           uint64_t step)
{
    struct sp_text *out = &timeline->pending;
    const char *domain = event->nvtx.domain;
    struct sp_row row = event->kind == SP_EVENT_START
                            ? sp_row_of_span(&timeline->tracks, event->start, event->end)
                            : sp_row_of_thread(&timeline->tracks, event->thread, domain);
    begin_slice(timeline, "user_annotation", row, event->start, event->end);
    sp_text_json(out, event->name ? event->name : "");
    begin_arguments(out, event, step);
    if (domain)
        sp_json_string(out, "domain", domain);
}

static void end_slice(struct sp_timeline *timeline)
{
    sp_text_add(&timeline->pending, "}}");
    timeline->unsynced = true;
    timeline->bytes = timeline->gzip.stream.total_in + timeline->pending.length;
    if (timeline->pending.length >= COMPRESS_BYTES)
        compress_pending(timeline, SP_GZIP_MORE);
}

void sp_timeline_event(struct sp_timeline *timeline, const struct sp_event *event, uint64_t step)
{
    if (event->kind == SP_EVENT_GPU)
        add_gpu_work(timeline, event, step);
    else if (sp_event_is_nvtx(event))
        add_annotation(timeline, event, step);
    else
        add_call(timeline, event, step);
    end_slice(timeline);
}

void sp_timeline_step(struct sp_timeline *timeline, uint64_t step, uint64_t start, uint64_t end)
{
    begin_slice(timeline, "user_annotation", sp_row_of_steps(&timeline->tracks), start, end);
    sp_text_format(&timeline->pending, "\"ProfilerStep#%" PRIu64 "\",\"args\":{", step);
    end_slice(timeline);
}

void sp_timeline_sync(struct sp_timeline *timeline)
{
    if (timeline->unsynced)
        compress_pending(timeline, SP_GZIP_SYNC);
    timeline->unsynced = false;
}

const char *sp_timeline_finish(struct sp_timeline *timeline, const char *members,
                               const char *folder)
{
    sp_text_format(&timeline->pending,
                   "\n],\n\"stepprof\":{\"format\":%d,\"version\":\"" SP_VERSION "\"%s}}\n",
                   SP_FORMAT, members);
    compress_pending(timeline, SP_GZIP_FINISH);
    int closing_error = sp_gzip_close(&timeline->gzip);
    if (!timeline->error)
        timeline->error = closing_error ? closing_error : sp_make_folder(folder);

    struct sp_text stem = {0};
    sp_text_format(&stem, "%s/%s", folder, sp_identity()->stem);
    struct sp_file *file = &timeline->gzip.file;
    if (!timeline->error)
        timeline->error = stem.failed ? ENOMEM : sp_file_move(file, stem.data, SP_TRACE_SUFFIX);
    sp_text_free(&stem);
    return timeline->error ? NULL : file->path.data;
}

void sp_timeline_discard(struct sp_timeline *timeline)
{
    sp_gzip_close(&timeline->gzip);
    if (timeline->gzip.file.path.length > 0)
        unlink(timeline->gzip.file.path.data);
}

void sp_timeline_free(struct sp_timeline *timeline)
{
    size_t cursor = 0;
    for (struct sp_text *name; (name = sp_map_next(&timeline->kernel_names, &cursor));)
        sp_text_free(name);
    sp_map_clear(&timeline->kernel_names);
    sp_tracks_free(&timeline->tracks);
    sp_text_free(&timeline->pending);
    sp_text_free(&timeline->gzip.file.path);
}
