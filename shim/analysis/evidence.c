#include "analysis/evidence.h"

#include "analysis/throttling.h"
#include "analysis/wording.h"

#include <inttypes.h>

#define NAME_COLUMNS 70

static const char *name_of(const struct sp_study *study, uint32_t span)
{
    return sp_names_text(&study->recording->names, study->spans[span].name);
}

void sp_text_mean(struct sp_text *out, const struct sp_study *study, uint64_t ns)
{
    sp_text_duration(out, ns / study->steps.count);
    sp_text_add(out, " a step");
}

/* Kernels count by what they are, whichever entry point launched them. */
static bool is_like(const struct sp_study *study, uint32_t call, const struct sp_blame *example)
{
    uint32_t work = study->links[call].partner;
    if (example->cause == SP_CAUSE_TINY)
        return work != SP_NONE && study->spans[work].kind == SP_SPAN_KERNEL &&
               study->spans[work].device == study->analysis->device &&
               !study->spans[work].in_graph && sp_span_ns(&study->spans[work]) < SP_SHORT_KERNEL_NS;
    if (example->cause == SP_CAUSE_COLLECTIVE)
        return sp_study_means(study, work, SP_MEANS_COLLECTIVE);
    uint32_t model = study->links[example->call].partner;
    return study->spans[call].name == study->spans[example->call].name &&
           (work == SP_NONE ? 0 : study->links[work].meaning) ==
               (model == SP_NONE ? 0 : study->links[model].meaning);
}

uint64_t sp_evidence_count_calls(const struct sp_study *study, const struct sp_charge *charge)
{
    if (charge->example.call == SP_NONE)
        return 0;
    uint64_t count = 0;
    for (uint32_t i = 0; i < study->count; i++) {
        if (study->spans[i].kind != SP_SPAN_CALL || study->links[i].step == SP_NONE ||
            !is_like(study, i, &charge->example))
            continue;
        struct sp_place place = sp_study_place(study, i);
        count += place.frame == charge->place.frame && place.within == charge->place.within;
    }
    return count;
}

/* Of the spans in the steps that have the meaning. */
static struct sp_total total_of(const struct sp_study *study, enum sp_meaning meaning)
{
    struct sp_total total = {0};
    for (uint32_t i = 0; i < study->count; i++) {
        const struct sp_link *link = &study->links[i];
        if (link->meaning & meaning && link->step != SP_NONE && !link->is_nested) {
            total.count++;
            total.ns += sp_span_ns(&study->spans[i]);
            total.bytes += study->spans[i].bytes;
        }
    }
    return total;
}

void sp_evidence_of_pause(const struct sp_study *study, const struct sp_charge *top,
                          struct sp_text *out)
{
    const struct sp_blame *blame = &top->example;
    sp_text_add(out, "The GPU had nothing queued for ");
    sp_text_mean(out, study, study->accounts[blame->cause].ns);
    sp_text_add(out, ".");
    if (blame->during != SP_NONE) {
        sp_text_add(out, " The host was in ");
        sp_text_excerpt(out, name_of(study, blame->during), NAME_COLUMNS);
        sp_text_add(out, ".");
    }
    uint32_t work = study->links[blame->call].partner;
    if (blame->before == SP_NONE) {
        sp_text_add(out, " The host was inside ");
    } else if (blame->is_first) {
        sp_text_add(out, " The main pause ends with ");
    } else {
        sp_text_add(out, " The main pause follows ");
        sp_text_excerpt(out, name_of(study, blame->before), NAME_COLUMNS);
        sp_text_add(out, " and ends with ");
    }
    if (blame->before != SP_NONE && sp_study_means(study, work, SP_MEANS_UPLOAD)) {
        sp_text_add(out, "an upload of ");
        sp_text_size(out, study->spans[work].bytes);
    } else {
        sp_text_excerpt(out, name_of(study, blame->call), NAME_COLUMNS);
    }
    sp_text_add(out, ".");
    if (blame->upload != SP_NONE && blame->upload != work) {
        sp_text_add(out, " An upload of ");
        sp_text_size(out, study->spans[blame->upload].bytes);
        sp_text_add(out, " is close by.");
    }
}

void sp_evidence_of_syncs(const struct sp_study *study, const struct sp_charge *top,
                          struct sp_text *out)
{
    sp_text_add(out, "The host waited for the GPU for ");
    sp_text_mean(out, study, sp_analysis_sum(study->analysis).sync_ns);
    sp_text_add(out, ", and the GPU for the host to catch up for ");
    sp_text_mean(out, study, study->accounts[SP_CAUSE_SYNC].ns);
    sp_text_add(out, ". The call is ");
    sp_text_excerpt(out, name_of(study, top->example.call), NAME_COLUMNS);
    uint32_t work = study->links[top->example.call].partner;
    if (sp_study_means(study, work, SP_MEANS_UPLOAD | SP_MEANS_DOWNLOAD)) {
        sp_text_add(out, sp_study_means(study, work, SP_MEANS_UPLOAD) ? ", which uploads "
                                                                      : ", which reads back ");
        sp_text_size(out, study->spans[work].bytes);
    }
    sp_text_add(out, ".");
}

void sp_evidence_of_pageable_copies(const struct sp_study *study, const struct sp_charge *top,
                                    struct sp_text *out)
{
    (void)top;
    struct sp_total copies = total_of(study, SP_MEANS_PAGEABLE);
    sp_text_add(out, "Copies to or from pageable memory moved ");
    sp_text_size(out, copies.bytes / study->steps.count);
    sp_text_add(out, " a step at ");
    sp_text_bandwidth(out, copies.bytes, copies.ns);
    sp_text_add(out, ". No kernel ran during or because of them for ");
    sp_text_mean(out, study, study->accounts[SP_CAUSE_PAGEABLE].ns);
    sp_text_add(out, ".");
}

void sp_evidence_of_tiny_kernels(const struct sp_study *study, const struct sp_charge *top,
                                 struct sp_text *out)
{
    (void)top;
    sp_text_format(out, "%u%% of the kernels (",
                   sp_percent(study->short_kernels, study->launched_kernels));
    sp_text_per_step(out, study->short_kernels, study->steps.count);
    sp_text_add(out, ") ran for under ");
    sp_text_duration(out, SP_SHORT_KERNEL_NS);
    sp_text_add(out, ". The GPU waited for launches for ");
    sp_text_mean(out, study, study->analysis->total.parts[SP_PART_IDLE_LAUNCH]);
    sp_text_add(out, ".");
}

void sp_evidence_of_allocations(const struct sp_study *study, const struct sp_charge *top,
                                struct sp_text *out)
{
    struct sp_total calls = total_of(study, SP_MEANS_ALLOCATION);
    sp_text_add(out, "Calls that allocate or free (");
    sp_text_per_step(out, calls.count, study->steps.count);
    sp_text_add(out, "), such as ");
    sp_text_excerpt(out, name_of(study, top->example.call), NAME_COLUMNS);
    sp_text_add(out, ", held the host for ");
    sp_text_mean(out, study, calls.ns);
    sp_text_add(out, ", and left the GPU idle for ");
    sp_text_mean(out, study, study->accounts[SP_CAUSE_ALLOCATION].ns);
    sp_text_add(out, ".");
}

void sp_evidence_of_collectives(const struct sp_study *study, const struct sp_charge *top,
                                struct sp_text *out)
{
    const uint64_t *parts = study->analysis->total.parts;
    uint64_t all = parts[SP_PART_COMM_EXPOSED] + parts[SP_PART_COMM_OVERLAPPED];
    sp_text_add(out, "Collectives (");
    sp_text_per_step(out, sp_analysis_sum(study->analysis).collectives, study->steps.count);
    sp_text_add(out, ") ran for ");
    sp_text_mean(out, study, all);
    sp_text_format(out, ", %u%% of it with no compute beside them.",
                   sp_percent(parts[SP_PART_COMM_EXPOSED], all));
    uint32_t work =
        top->example.call == SP_NONE ? SP_NONE : study->links[top->example.call].partner;
    if (sp_study_means(study, work, SP_MEANS_COLLECTIVE)) {
        sp_text_add(out, " One is ");
        sp_text_short_kernel_name(out, name_of(study, work), NAME_COLUMNS);
        sp_text_add(out, ".");
    }
}

void sp_evidence_of_throttling(const struct sp_study *study, const struct sp_charge *top,
                               struct sp_text *out)
{
    static const struct {
        unsigned reasons;
        const char *name;
    } names[] = {
#define SP_THROTTLE(id, bit, words) {bit, words},
#include "trace/throttles.def"
    };
    (void)top;
    struct sp_throttling_extremes found = sp_throttling_extremes(study);
    sp_text_format(out, "The SM clock fell to %" PRIu64 " of %" PRIu64 " MHz. The driver's reasons",
                   found.lowest_mhz, found.limit_mhz);
    const char *separator = ": ";
    for (size_t i = 0; i < SP_COUNT(names); i++) {
        if (found.reasons & names[i].reasons) {
            sp_text_format(out, "%s%s", separator, names[i].name);
            separator = ", ";
        }
    }
    sp_text_add(out, ".");
}
