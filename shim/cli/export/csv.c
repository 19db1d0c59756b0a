/* Tables as RFC 4180 has them. Times are microseconds. */
#include "analysis/analysis.h"
#include "analysis/place.h"
#include "cli/export/export.h"
#include "cli/launches.h"

/* With these, a spreadsheet takes a cell for a formula. */
#define FORMULA_STARTS "=+-@"

static const char *const kinds[] = {
    [SP_SPAN_KERNEL] = "kernel", [SP_SPAN_COPY] = "copy",   [SP_SPAN_MEMSET] = "memset",
    [SP_SPAN_CALL] = "call",     [SP_SPAN_RANGE] = "range", [SP_SPAN_OPERATOR] = "operator",
};

/* Always quoted, since some spreadsheets also split at semicolons. */
static void add_text(struct sp_text *out, const char *string)
{
    static struct sp_text safe;
    sp_text_reset(&safe);
    sp_text_excerpt(&safe, string, SIZE_MAX);
    out->failed |= safe.failed;
    sp_text_add(out, ",");
    if (safe.length == 0)
        return;
    char first = safe.data[strspn(safe.data, " ")];
    sp_text_add(out, first && strchr(FORMULA_STARTS, first) ? "\"'" : "\"");
    const char *at = safe.data;
    for (const char *quote; (quote = strchr(at, '"')); at = quote + 1) {
        sp_text_bytes(out, at, (size_t)(quote - at));
        sp_text_add(out, "\"\"");
    }
    sp_text_add(out, at);
    sp_text_add(out, "\"");
}

static void add_number_if(struct sp_text *out, bool is_known, uint64_t number)
{
    sp_text_add(out, ",");
    if (is_known)
        sp_text_number(out, number);
}

static void add_length(struct sp_text *out, uint64_t ns)
{
    sp_text_add(out, ",");
    sp_text_fixed(out, ns, 3);
}

static void add_time(struct sp_export *export, uint64_t ns)
{
    sp_text_add(&export->text, ns < export->zero_ns ? ",-" : ",");
    sp_text_fixed(&export->text, SP_MAX(ns, export->zero_ns) - SP_MIN(ns, export->zero_ns), 3);
}

static void add_heading(struct sp_export *export, const char *columns)
{
    if (export->added == 0)
        sp_text_format(&export->text, "rank,%s%s\r\n", columns, export->file ? ",trace" : "");
}

static void begin_row(struct sp_export *export, const struct sp_recording *recording)
{
    if (recording->rank != SP_NO_RANK)
        sp_text_number(&export->text, recording->rank);
}

static void end_row(struct sp_export *export)
{
    if (export->file)
        add_text(&export->text, export->file);
    sp_text_add(&export->text, "\r\n");
    sp_export_drain_if_long(export);
}

#define ORDER_BY(a, b, member)      \
    if ((a)->member != (b)->member) \
    return (a)->member < (b)->member ? -1 : 1

static int earlier_span(const void *left, const void *right)
{
    const struct sp_span *a = left;
    const struct sp_span *b = right;
    ORDER_BY(a, b, start);
    ORDER_BY(b, a, end);
    ORDER_BY(b, a, kind);
    ORDER_BY(a, b, lane);
    ORDER_BY(a, b, correlation);
    ORDER_BY(a, b, name);
    return 0;
}

static void add_events(struct sp_export *export, struct sp_recording *recording)
{
    add_heading(export, "step,kind,name,start_us,duration_us,device,stream,thread,correlation,"
                        "bytes,file,line,function");
    if (recording->spans.count > 0)
        qsort(recording->spans.items, recording->spans.count, sizeof(struct sp_span), earlier_span);
    struct sp_text *out = &export->text;
    struct sp_launches launches = sp_launches_of(recording);
    uint32_t *own_frames = sp_own_frames(recording);
    if (!own_frames)
        sp_out_of_memory();
    SP_VEC_EACH (span, &recording->spans) {
        const struct sp_recorded_step *step = sp_launches_step(&launches, span);
        uint32_t own = own_frames[sp_launches_cause(&launches, span)->stack];
        const struct sp_stack_frame *frame = own ? &recording->frames.items[own - 1] : NULL;
        bool is_gpu = sp_span_is_gpu(span);
        begin_row(export, recording);
        add_number_if(out, step, step ? step->number : 0);
        sp_text_add(out, ",");
        sp_text_add(out, kinds[span->kind]);
        add_text(out, sp_names_text(&recording->names, span->name));
        add_time(export, span->start);
        add_length(out, span->end - span->start);
        add_number_if(out, is_gpu, span->device);
        add_number_if(out, is_gpu, span->lane);
        add_number_if(out, !is_gpu, span->lane);
        add_number_if(out, span->correlation, span->correlation);
        add_number_if(out, is_gpu && span->kind != SP_SPAN_KERNEL, span->bytes);
        add_text(out, sp_names_text(&recording->names, frame ? frame->file : 0));
        add_number_if(out, frame && frame->line, frame ? frame->line : 0);
        add_text(out, sp_names_text(&recording->names, frame ? frame->function : 0));
        end_row(export);
    }
    free(own_frames);
    sp_map_clear(&launches.calls);
}

static void add_steps(struct sp_export *export, struct sp_recording *recording)
{
    struct sp_text columns = {0};
    sp_text_add(&columns, "step,host_us,wall_us");
    for (int part = 0; part < SP_PART_COUNT; part++)
        sp_text_format(&columns, ",%s_us", sp_part_key((enum sp_part)part));
    sp_text_add(&columns, ",collectives,collective_us");
    add_heading(export, sp_text_string(&columns));
    export->text.failed |= columns.failed;
    sp_text_free(&columns);

    struct sp_analysis analysis = {0};
    if (!sp_analyse(recording, &analysis))
        sp_out_of_memory();
    struct sp_text *out = &export->text;
    SP_VEC_EACH (step, &analysis.steps) {
        begin_row(export, recording);
        add_number_if(out, recording->steps.count > 0, step->number);
        add_length(out, step->host_ns);
        add_length(out, step->time.wall_ns);
        for (int part = 0; part < SP_PART_COUNT; part++)
            add_length(out, step->time.parts[part]);
        add_number_if(out, true, step->collectives);
        add_length(out, step->collective_ns);
        end_row(export);
    }
    sp_analysis_free(&analysis);
}

struct kernel {
    const char *name;
    uint64_t count, total_ns, shortest_ns, longest_ns;
};

static int longer_kernel(const void *left, const void *right)
{
    const struct kernel *a = left;
    const struct kernel *b = right;
    ORDER_BY(b, a, total_ns);
    ORDER_BY(b, a, count);
    return a->count ? strcmp(a->name, b->name) : 0;
}

static void add_kernels(struct sp_export *export, struct sp_recording *recording)
{
    add_heading(export, "name,count,total_us,mean_us,min_us,max_us,percent");
    size_t count = recording->names.texts.count + 1;
    struct kernel *kernels = calloc(count, sizeof *kernels);
    if (!kernels)
        sp_out_of_memory();
    double all_ns = 0;
    SP_VEC_EACH (span, &recording->spans) {
        if (span->kind != SP_SPAN_KERNEL)
            continue;
        struct kernel *kernel = &kernels[span->name];
        uint64_t ns = span->end - span->start;
        kernel->name = sp_names_text(&recording->names, span->name);
        kernel->shortest_ns = kernel->count++ ? SP_MIN(kernel->shortest_ns, ns) : ns;
        kernel->longest_ns = SP_MAX(kernel->longest_ns, ns);
        kernel->total_ns += ns;
        all_ns += (double)ns;
    }
    qsort(kernels, count, sizeof *kernels, longer_kernel);
    struct sp_text *out = &export->text;
    for (const struct kernel *kernel = kernels; kernel < kernels + count && kernel->count;
         kernel++) {
        begin_row(export, recording);
        add_text(out, kernel->name);
        add_number_if(out, true, kernel->count);
        add_length(out, kernel->total_ns);
        add_length(out, kernel->total_ns / kernel->count);
        add_length(out, kernel->shortest_ns);
        add_length(out, kernel->longest_ns);
        sp_text_add(out, ",");
        sp_text_fixed(out, (uint64_t)((double)kernel->total_ns * 1e4 / SP_MAX(all_ns, 1) + 0.5), 2);
        end_row(export);
    }
    free(kernels);
}

const struct sp_exporter sp_export_events = {.add = add_events};
const struct sp_exporter sp_export_steps = {.add = add_steps};
const struct sp_exporter sp_export_kernels = {.add = add_kernels, .needs_gpu_work = true};
