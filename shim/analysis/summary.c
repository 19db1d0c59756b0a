#include "analysis/summary.h"

#include "analysis/wording.h"
#include "base/kernel_name.h"
#include "trace/json.h"

#include <inttypes.h>

#define TOP_KERNELS 5
#define NAME_COLUMNS 70

struct kernel_time {
    const char *name;
    uint64_t count, ns;
};

void sp_summary_init(struct sp_summary *summary)
{
    *summary = (struct sp_summary){.by_kernel = SP_MAP_OF(struct kernel_time)};
}

void sp_summary_free(struct sp_summary *summary)
{
    SP_VEC_EACH (device, &summary->devices)
        sp_intervals_free(&device->busy);
    SP_VEC_FREE(&summary->devices);
    sp_map_clear(&summary->by_kernel);
}

static struct sp_device_time *device_time(struct sp_summary *summary, uint32_t id)
{
    SP_VEC_EACH (device, &summary->devices) {
        if (device->device == id)
            return device;
    }
    struct sp_device_time fresh = {.device = id, .first = UINT64_MAX};
    if (!SP_VEC_PUSH(&summary->devices, fresh))
        return NULL;
    struct sp_device_time *place = &summary->devices.items[summary->devices.count - 1];
    for (; place > summary->devices.items && place[-1].device > id; place--)
        place[0] = place[-1];
    *place = fresh;
    return place;
}

void sp_summary_add(struct sp_summary *summary, const struct sp_event *work)
{
    struct sp_device_time *device = device_time(summary, work->gpu.device);
    if (device && !summary->is_fragment) {
        device->first = SP_MIN(device->first, work->start);
        device->last = SP_MAX(device->last, work->end);
        device->shift_ns = SP_MAX(device->shift_ns, work->gpu.shift_ns);
        sp_intervals_add(&device->busy, work->start, work->end);
    }
    summary->copies += work->op == SP_OP_COPY;
    summary->memsets += work->op == SP_OP_MEMSET;
    if (work->op != SP_OP_KERNEL)
        return;
    summary->kernels++;
    summary->kernel_ns += work->end - work->start;
    struct kernel_time *kernel = sp_map_put(&summary->by_kernel, (uintptr_t)work->name);
    if (kernel) {
        kernel->name = work->name;
        kernel->count++;
        kernel->ns += work->end - work->start;
    }
}

uint64_t sp_summary_lost(const struct sp_summary *summary)
{
    if (summary->host_only_by_choice)
        return summary->dropped;
    /* A dropped kernel record shows up in both counts. */
    return SP_MAX(summary->launches - summary->launches_recorded,
                  summary->untimed + summary->dropped);
}

/* Ties go by name, so that the order does not depend on addresses. */
static bool ranks_below(const struct kernel_time *a, const struct kernel_time *b)
{
    return a->ns != b->ns ? a->ns < b->ns : strcmp(a->name, b->name) > 0;
}

static size_t find_top_kernels(const struct sp_summary *summary,
                               struct kernel_time top[TOP_KERNELS + 1])
{
    size_t count = 0;
    size_t cursor = 0;
    for (const struct kernel_time *kernel; (kernel = sp_map_next(&summary->by_kernel, &cursor));) {
        size_t place = count;
        for (; place > 0 && ranks_below(&top[place - 1], kernel); place--)
            top[place] = top[place - 1];
        top[place] = *kernel;
        count = SP_MIN(count + 1, TOP_KERNELS);
    }
    return count;
}

/* A host that runs ahead spends less time on its steps than the GPU does. */
static uint64_t span_of(const struct sp_summary *summary, const struct sp_device_time *device)
{
    return SP_MAX(summary->host_ns, device->last - device->first);
}

static void add_if_known(struct sp_text *out, const char *key, uint64_t value, bool is_known)
{
    if (is_known)
        sp_json_number(out, key, value);
    else
        sp_json_string(out, key, NULL);
}

void sp_summary_json(const struct sp_summary *summary, struct sp_text *out)
{
    sp_text_format(out, "{\"steps\":%" PRIu64, summary->steps);
    bool is_whole = !summary->is_fragment;
    uint64_t timed = is_whole ? summary->steps : summary->timed_steps;
    add_if_known(out, "step_ns", summary->host_ns / SP_MAX(timed, 1), is_whole || timed > 0);
    sp_json_number(out, "launches", summary->launches);
    sp_json_number(out, "launches_recorded", summary->launches_recorded);
    sp_json_number(out, "kernels", summary->kernels);
    sp_json_number(out, "copies", summary->copies);
    sp_json_number(out, "memsets", summary->memsets);
    add_if_known(out, "untimed", summary->untimed, is_whole);
    add_if_known(out, "dropped", summary->dropped, is_whole);
    sp_json_bool(out, "host_only", summary->host_only);

    sp_text_add(out, ",\"devices\":[");
    SP_VEC_EACH (device, &summary->devices) {
        sp_text_format(out, "%s{\"device\":%" PRIu32, device == summary->devices.items ? "" : ",",
                       device->device);
        add_if_known(out, "busy_ns", device->busy.total, is_whole);
        add_if_known(out, "span_ns", span_of(summary, device), is_whole);
        add_if_known(out, "clock_shift_ns", device->shift_ns, is_whole);
        sp_text_add(out, "}");
    }
    sp_text_add(out, "],\"top_kernels\":[");
    struct kernel_time top[TOP_KERNELS + 1];
    size_t count = find_top_kernels(summary, top);
    for (size_t i = 0; i < count; i++) {
        char *demangled = sp_demangle(top[i].name);
        sp_text_format(out, "%s{\"count\":%" PRIu64, i ? "," : "", top[i].count);
        sp_json_number(out, "dur_ns", top[i].ns);
        sp_json_string(out, "name", demangled ? demangled : top[i].name);
        sp_text_add(out, "}");
        free(demangled);
    }
    sp_text_add(out, "]}");
}

static void report_kernels(const struct sp_summary *summary, struct sp_text *out)
{
    struct kernel_time top[TOP_KERNELS + 1];
    size_t count = find_top_kernels(summary, top);
    if (count > 0)
        sp_text_add(out, "\n  top kernels, by share of kernel time:");
    for (size_t i = 0; i < count; i++) {
        struct sp_text time = {0};
        sp_text_duration(&time, top[i].ns);
        sp_text_format(out, "\n  %4u%% %9s %6" PRIu64 "x  ",
                       sp_percent(top[i].ns, summary->kernel_ns), sp_text_string(&time),
                       top[i].count);
        char *demangled = sp_demangle(top[i].name);
        sp_text_short_kernel_name(out, demangled ? demangled : top[i].name, NAME_COLUMNS);
        free(demangled);
        sp_text_free(&time);
    }
}

static void report_fragment(const struct sp_summary *summary, struct sp_text *out)
{
    sp_text_add(out, "\n  ");
    if (summary->timed_steps > 0) {
        sp_text_add(out, "step time ");
        sp_text_duration(out, summary->host_ns / summary->timed_steps);
        sp_text_add(out, ", ");
    }
    if (!summary->host_only_by_choice)
        sp_text_format(out, "%" PRIu64 " recorded of ", summary->launches_recorded);
    sp_text_format(out, "at least %" PRIu64 " launches", summary->launches);
    report_kernels(summary, out);
}

void sp_summary_report(const struct sp_summary *summary, struct sp_text *out)
{
    if (summary->is_fragment) {
        report_fragment(summary, out);
        return;
    }
    sp_text_add(out, "\n  step time ");
    sp_text_duration(out, summary->host_ns / SP_MAX(summary->steps, 1));
    SP_VEC_EACH (device, &summary->devices) {
        sp_text_add(out, ", GPU ");
        if (summary->devices.count > 1)
            sp_text_format(out, "%" PRIu32 " ", device->device);
        /* Lost records could have filled any gap. */
        sp_text_format(out, "busy %s%u%%",
                       sp_summary_lost(summary) || summary->without_copies ? "at least " : "",
                       sp_percent(device->busy.total, span_of(summary, device)));
    }
    if (summary->host_only_by_choice)
        sp_text_format(out, ", %" PRIu64 " launches", summary->launches);
    else
        sp_text_format(out, ", %" PRIu64 " of %" PRIu64 " launches recorded",
                       summary->launches_recorded, summary->launches);
    if (summary->untimed > 0)
        sp_text_format(out, ", %" PRIu64 " records untimed", summary->untimed);
    if (summary->dropped > 0)
        sp_text_format(out, ", %" PRIu64 " records dropped", summary->dropped);
    report_kernels(summary, out);
}
