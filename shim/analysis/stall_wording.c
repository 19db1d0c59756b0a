/* A stall in words, and as ledger fields. */
#include "analysis/stall.h"

#include "base/kernel_name.h"
#include "trace/event.h"
#include "trace/json.h"

#define KERNEL_COLUMNS 70
#define LONGEST_KERNEL 500
/* A second cause is mentioned if it explains this part of the lost time. */
#define NOTABLE_SHARE 5

static const struct {
    const char *name, *plural;
} causes[SP_STALL_COUNT] = {
#define SP_STALL_ROW(id, name, plural) {name, plural},
    SP_STALL_CAUSES(SP_STALL_ROW)};

void sp_text_cpu_use(struct sp_text *text, enum sp_cpu_use cpu)
{
    if (cpu != SP_CPU_UNKNOWN)
        sp_text_format(text, "; the thread was %susing the CPU", cpu == SP_CPU_BUSY ? "" : "not ");
}

void sp_json_cpu_use(struct sp_text *json, enum sp_cpu_use cpu)
{
    if (cpu != SP_CPU_UNKNOWN)
        sp_json_string(json, "cpu", cpu == SP_CPU_BUSY ? "busy" : "idle");
}

static void add_function_name(struct sp_text *text, const char *kernel, size_t limit)
{
    struct sp_text name = {0};
    char *demangled = sp_demangle(kernel);
    if (demangled)
        sp_text_function_name(&name, demangled);
    sp_text_excerpt(text, name.length > 0 ? sp_text_string(&name) : kernel, limit);
    sp_text_free(&name);
    free(demangled);
}

void sp_text_kernel(struct sp_text *text, const char *kernel)
{
    if (kernel)
        add_function_name(text, kernel, KERNEL_COLUMNS);
}

void sp_json_kernel(struct sp_text *json, const char *kernel)
{
    if (!kernel)
        return;
    struct sp_text name = {0};
    add_function_name(&name, kernel, LONGEST_KERNEL);
    sp_json_string(json, "kernel", sp_text_string(&name));
    sp_text_free(&name);
}

void sp_text_host_call(struct sp_text *text, const struct sp_host_call *call)
{
    sp_text_add(text, call->kernel ? "the launch of " : call->name ? call->name : "");
    sp_text_kernel(text, call->kernel);
}

void sp_json_host_call(struct sp_text *json, const struct sp_host_call *call)
{
    if (call->name)
        sp_json_string(json, "call", call->name);
    sp_json_kernel(json, call->kernel);
}

static void add_usual_time(struct sp_text *text, const struct sp_stall *stall)
{
    if (stall->usual_ns == 0)
        return;
    sp_text_add(text, " (usually ");
    sp_text_duration(text, stall->usual_ns);
    sp_text_add(text, ")");
}

static void describe_gap(const struct sp_stall *stall, struct sp_text *text)
{
    struct sp_source_line after = sp_source_line_of(stall->call.stack);
    sp_text_add(text, "a host gap of ");
    sp_text_duration(text, stall->end - stall->start);
    sp_text_source_line(text, "at", stall->at);
    if (stall->at.file && stall->call.name)
        sp_text_add(text, ",");
    if (after.file) {
        sp_text_source_line(text, "after", after);
    } else if (stall->call.name) {
        sp_text_add(text, " after ");
        sp_text_host_call(text, &stall->call);
    }
    if (!stall->at.file)
        sp_text_source_line(text, stall->call.name ? "and before" : "before",
                            sp_source_line_of(stall->next.stack));
    sp_text_cpu_use(text, stall->cpu);
}

static void describe_call(const struct sp_stall *stall, struct sp_text *text)
{
    sp_text_host_call(text, &stall->call);
    sp_text_source_line(text, "at", stall->at);
    sp_text_add(text, stall->cause == SP_STALL_SYNC ? " waited " : " took ");
    sp_text_duration(text, stall->end - stall->start);
    add_usual_time(text, stall);
}

static void describe_launches(const struct sp_stall *stall, struct sp_text *text)
{
    sp_text_grouped(text, stall->launches - stall->usual_launches);
    sp_text_add(text, " extra launches beside the usual ");
    sp_text_grouped(text, stall->usual_launches);
    if (!stall->call.name)
        return;
    sp_text_add(text, ", such as ");
    sp_text_host_call(text, &stall->call);
    sp_text_source_line(text, "at", stall->at);
}

static void add_total(struct sp_text *text, const struct sp_stall *stall, enum sp_stall_cause cause)
{
    sp_text_duration(text, stall->added_ns[cause]);
    sp_text_format(text, " more in %s", causes[cause].plural);
}

void sp_stall_text(const struct sp_stall *stall, struct sp_text *text)
{
    if (stall->cause == SP_STALL_UNKNOWN) {
        sp_text_add(text, stall->lost_ns ? "no gap or call that was kept explains it"
                                         : "most steps are that long");
        return;
    }
    if (stall->cause == SP_STALL_LAUNCHES) {
        describe_launches(stall, text);
        return;
    }
    bool is_spread = stall->end - stall->start < stall->added_ns[stall->cause] / 2;
    if (is_spread) {
        add_total(text, stall, stall->cause);
        sp_text_add(text, ", the largest part being: ");
    }
    (stall->cause == SP_STALL_GAP ? describe_gap : describe_call)(stall, text);
    for (enum sp_stall_cause cause = SP_STALL_GAP; cause < SP_STALL_LAUNCHES; cause++) {
        if (cause != stall->cause && stall->added_ns[cause] > stall->lost_ns / NOTABLE_SHARE) {
            sp_text_add(text, "; also ");
            add_total(text, stall, cause);
        }
    }
}

void sp_stall_json(const struct sp_stall *stall, struct sp_text *json)
{
    sp_json_number(json, "launches", stall->launches);
    sp_json_number(json, "usual_launches", stall->usual_launches);
    sp_json_string(json, "cause", causes[stall->cause].name);
    sp_json_number(json, "cause_ns", stall->added_ns[stall->cause]);
    sp_json_host_call(json, &stall->call);
    sp_json_source_line(json, "at", stall->at);
    if (stall->cause == SP_STALL_GAP) {
        sp_json_source_line(json, "after", sp_source_line_of(stall->call.stack));
        sp_json_source_line(json, "before", sp_source_line_of(stall->next.stack));
    }
    sp_json_cpu_use(json, stall->cpu);
    struct sp_text text = {0};
    sp_stall_text(stall, &text);
    sp_json_string(json, "text", sp_text_string(&text));
    sp_text_free(&text);
}
