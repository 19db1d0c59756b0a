#include "analysis/study.h"

#include "base/collectable.h"

#include <inttypes.h>

/* A profiler that stops without a sync misses the last few records. */
#define TOLERATED_MISSING_PERCENT 1
#define REASON_COLUMNS 200

const char *sp_part_key(enum sp_part part)
{
    static const char *const keys[] = {
#define SP_PART(id, key, label) key,
#include "analysis/parts.def"
    };
    return keys[part];
}

const char *sp_part_label(enum sp_part part)
{
    static const char *const labels[] = {
#define SP_PART(id, key, label) label,
#include "analysis/parts.def"
    };
    return labels[part];
}

/* PyTorch's traces do not say what they lost. */
static void check_launches(const struct sp_study *study, struct sp_text *why)
{
    uint64_t launches = 0;
    uint64_t missing = 0;
    for (uint32_t i = 0; i < study->count; i++) {
        const struct sp_link *link = &study->links[i];
        /* Launches into a graph that is being captured run nothing. */
        if (link->meaning & SP_MEANS_CAPTURE)
            return;
        if (link->meaning & SP_MEANS_LAUNCH && link->step != SP_NONE && !link->is_nested &&
            study->spans[i].correlation != 0) {
            launches++;
            missing += link->partner == SP_NONE;
        }
    }
    if (missing * 100 > launches * TOLERATED_MISSING_PERCENT)
        sp_text_format(why, "%" PRIu64 " of %" PRIu64 " launches have no GPU record", missing,
                       launches);
}

static void withhold_if_incomplete(struct sp_study *study)
{
    const struct sp_recording *recording = study->recording;
    struct sp_text *why = &study->analysis->withheld;
    if (recording->host_only)
        sp_text_add(why, "only host calls were recorded");
    else if (recording->gaps)
        sp_text_excerpt(why, sp_names_text(&recording->names, recording->gaps), REASON_COLUMNS);
    else if (sp_is_omitted(recording->omitted, SP_COLLECT_COPIES))
        sp_text_add(why, "COLLECT=-copies left out copies and memsets");
    else if (sp_is_omitted(recording->omitted, SP_COLLECT_API))
        sp_text_add(
            why,
            "COLLECT=-api left the calls out of the trace; the run's ledger has them analysed");
    else if (study->work.count == 0)
        sp_text_add(why, "the trace has no GPU work");
    else if (study->threads.count == 0)
        sp_text_add(why, "the trace has no CUDA calls");
    else
        check_launches(study, why);
    study->failed |= why->failed;
}

bool sp_analyse(struct sp_recording *recording, struct sp_analysis *analysis)
{
    static void (*const stages[])(struct sp_study *) = {
        sp_study_prepare,   withhold_if_incomplete, sp_study_walls,
        sp_study_breakdown, sp_study_totals,        sp_study_findings,
    };
    *analysis = (struct sp_analysis){0};
    struct sp_study study = {.recording = recording, .analysis = analysis};
    for (size_t i = 0; i < SP_COUNT(stages) && !study.failed; i++)
        stages[i](&study);
    sp_study_free(&study);
    return !study.failed;
}

struct sp_step_analysis sp_analysis_sum(const struct sp_analysis *analysis)
{
    struct sp_step_analysis sum = {.time = analysis->total};
    SP_VEC_EACH (step, &analysis->steps) {
        sum.host_ns += step->host_ns;
        sum.sync_ns += step->sync_ns;
        sum.collectives += step->collectives;
        sum.collective_ns += step->collective_ns;
    }
    return sum;
}

void sp_analysis_free(struct sp_analysis *analysis)
{
    SP_VEC_EACH (finding, &analysis->findings) {
        sp_text_free(&finding->headline);
        sp_text_free(&finding->evidence);
        sp_text_free(&finding->remedy);
    }
    SP_VEC_FREE(&analysis->findings);
    SP_VEC_FREE(&analysis->steps);
    SP_VEC_FREE(&analysis->kernels);
    SP_VEC_FREE(&analysis->copies);
    SP_VEC_FREE(&analysis->syncs);
    SP_VEC_FREE(&analysis->ranges);
    sp_text_free(&analysis->withheld);
}
