/* Each step's stretch of the GPU's timeline, and the figures that go by the launching step. */
#include "analysis/study.h"

#include "base/mishap.h"

struct extent {
    uint64_t gpu_end;
    uint32_t first_work;        /* on the main stream, plus one */
    uint64_t other_streams_end; /* of the step's work that started before that */
};

static uint32_t find_main_stream(struct sp_study *study)
{
    struct sp_map streams = SP_MAP_OF(uint64_t);
    uint32_t busiest = 0;
    uint64_t most = 0;
    SP_VEC_EACH (work, &study->work) {
        const struct sp_span *span = &study->spans[*work];
        if (span->kind != SP_SPAN_KERNEL || sp_study_means(study, *work, SP_MEANS_COLLECTIVE))
            continue;
        uint64_t *ns = sp_map_put(&streams, span->lane);
        study->failed |= !ns;
        if (ns && (*ns += sp_span_ns(span)) >= most) {
            most = *ns;
            busiest = span->lane;
        }
    }
    sp_map_clear(&streams);
    return busiest;
}

static void measure_extents(struct sp_study *study, struct extent *extents)
{
    uint32_t main_stream = find_main_stream(study);
    SP_VEC_EACH (work, &study->work) {
        const struct sp_span *span = &study->spans[*work];
        const struct sp_link *link = &study->links[*work];
        if (link->step == SP_NONE)
            continue;
        if (link->meaning & SP_MEANS_COLLECTIVE) {
            study->analysis->steps.items[link->step].collectives++;
            study->analysis->steps.items[link->step].collective_ns += sp_span_ns(span);
        }
        if (link->partner == SP_NONE)
            continue;
        struct extent *extent = &extents[link->step];
        extent->gpu_end = SP_MAX(extent->gpu_end, span->end);
        if (!extent->first_work && span->lane == main_stream)
            extent->first_work = *work + 1;
        else if (!extent->first_work)
            extent->other_streams_end = extent->gpu_end;
    }
}

/*
 * A host that runs ahead begins the first step while the GPU is at earlier ones, of which there may
 * be no record. The step then begins for the GPU when its first work does.
 */
static uint64_t end_of_backlog(const struct sp_study *study, const struct extent *extent)
{
    if (!extent->first_work)
        return 0;
    const struct sp_span *work = &study->spans[extent->first_work - 1];
    uint32_t call = study->links[extent->first_work - 1].partner;
    /* A copy that blocks does its waiting inside the call. */
    uint64_t ready = sp_study_blocks(study, call) ? study->spans[call].start + SP_LONG_PAUSE_NS
                                                  : study->spans[call].end;
    ready = SP_MAX(ready, extent->other_streams_end);
    return work->start > ready + SP_START_LATENCY_NS ? work->start : 0;
}

void sp_study_walls(struct sp_study *study)
{
    struct sp_analysis *analysis = study->analysis;
    SP_VEC_EACH (step, &study->steps) {
        struct sp_step_analysis fresh = {.number = step->number,
                                         .host_ns = step->end - step->start};
        SP_STUDY_PUSH(study, &analysis->steps, fresh);
    }
    struct extent *extents = sp_allocated(calloc(study->steps.count + 1, sizeof *extents));
    if ((study->failed |= !extents)) {
        free(extents);
        return;
    }
    measure_extents(study, extents);
    /* With no calls to go by, all that can be said of late work is that some step launched it. */
    if (study->threads.count == 0 && study->busy.count > 0)
        extents[study->steps.count - 1].gpu_end = study->busy.items[study->busy.count - 1].end;

    uint64_t end = 0;
    for (size_t i = 0; i < study->steps.count; i++) {
        const struct sp_recorded_step *host = &study->steps.items[i];
        uint64_t start = SP_MAX(end, host->start);
        uint64_t resumed =
            i == 0 || host[-1].end < host->start ? end_of_backlog(study, &extents[i]) : 0;
        if (resumed > end + SP_START_LATENCY_NS)
            start = SP_MAX(start, resumed);
        end = SP_MAX(start, SP_MAX(host->end, extents[i].gpu_end));
        analysis->steps.items[i].start = start;
        analysis->steps.items[i].time.wall_ns = end - start;
    }
    free(extents);
}
