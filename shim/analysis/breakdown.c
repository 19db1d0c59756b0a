/* One sweep along the GPU's timeline, which gives every moment of every step to one part. */
#include "analysis/host.h"
#include "analysis/throttling.h"

enum activity {
    COMPUTING,
    COMMUNICATING,
    COPYING,
    ACTIVITIES
};

struct sweep {
    struct sp_study *study;
    struct sp_host host;
    struct sp_throttling throttling;
    size_t started;              /* how much of the study's work has */
    uint32_t latest[ACTIVITIES]; /* of that work, what ends last */
    uint32_t last;               /* the same, of any activity */
    struct sp_verdict late;      /* the last on a host that was late */
};

static enum activity activity_of(const struct sp_study *study, uint32_t work)
{
    if (study->spans[work].kind != SP_SPAN_KERNEL)
        return COPYING;
    return sp_study_means(study, work, SP_MEANS_COLLECTIVE) ? COMMUNICATING : COMPUTING;
}

static uint64_t end_of(const struct sweep *sweep, uint32_t work)
{
    return work == SP_NONE ? 0 : sweep->study->spans[work].end;
}

/* Returns the first work that has not started by `ns`. */
static uint32_t start_work(struct sweep *sweep, uint64_t ns)
{
    const struct sp_study *study = sweep->study;
    for (; sweep->started < study->work.count; sweep->started++) {
        uint32_t work = study->work.items[sweep->started];
        if (study->spans[work].start > ns)
            return work;
        uint32_t *latest = &sweep->latest[activity_of(study, work)];
        if (end_of(sweep, work) > end_of(sweep, *latest))
            *latest = work;
        if (end_of(sweep, work) > end_of(sweep, sweep->last))
            sweep->last = work;
    }
    return SP_NONE;
}

static struct sp_verdict blameless(enum sp_part part, uint64_t until)
{
    return (struct sp_verdict){until, part, sp_blame_call(SP_CAUSE_NONE, SP_NONE)};
}

static struct sp_verdict judge_work(const struct sweep *sweep, uint64_t ns, uint64_t limit)
{
    const struct sp_study *study = sweep->study;
    bool active[ACTIVITIES];
    for (enum activity activity = 0; activity < ACTIVITIES; activity++) {
        uint64_t end = end_of(sweep, sweep->latest[activity]);
        if ((active[activity] = end > ns))
            limit = SP_MIN(limit, end);
    }
    if (active[COMPUTING] && active[COMMUNICATING])
        return blameless(SP_PART_COMM_OVERLAPPED, limit);
    if (active[COMMUNICATING]) {
        uint32_t call = study->links[sweep->latest[COMMUNICATING]].partner;
        return (struct sp_verdict){limit, SP_PART_COMM_EXPOSED,
                                   sp_blame_call(SP_CAUSE_COLLECTIVE, call)};
    }
    uint32_t work = sweep->latest[active[COMPUTING] ? COMPUTING : COPYING];
    uint32_t call = study->links[work].partner;
    struct sp_verdict verdict =
        blameless(active[COMPUTING] ? SP_PART_COMPUTE : SP_PART_COPY, limit);
    if (sp_study_means(study, work, SP_MEANS_PAGEABLE) && sp_study_is_bulk(study, work))
        verdict.blame = sp_blame_call(SP_CAUSE_PAGEABLE, call);
    if (active[COMPUTING] && sp_span_ns(&study->spans[work]) < SP_TINY_KERNEL_NS &&
        call != SP_NONE && !study->spans[work].in_graph)
        verdict.blame = sp_blame_launching(study, call);
    return verdict;
}

/* `next` was launched, and the GPU has yet to start it. */
static struct sp_verdict judge_queued(const struct sweep *sweep, uint32_t next, uint64_t limit)
{
    const struct sp_study *study = sweep->study;
    const struct sp_span *work = &study->spans[next];
    uint32_t call = study->links[next].partner;
    uint64_t launched = study->spans[call].end;
    uint64_t freed = end_of(sweep, sweep->last);
    if (work->start - SP_MAX(launched, freed) > SP_START_LATENCY_NS ||
        (launched <= freed && sweep->last != SP_NONE &&
         study->spans[sweep->last].lane != work->lane))
        return blameless(SP_PART_IDLE_STREAM, limit);
    if (launched > freed && sweep->late.until == launched)
        return (struct sp_verdict){limit, sweep->late.part, sweep->late.blame};
    if (work->in_graph)
        return blameless(SP_PART_IDLE_LAUNCH, limit);
    return (struct sp_verdict){limit, SP_PART_IDLE_LAUNCH, sp_blame_launching(study, call)};
}

static struct sp_verdict judge_idle(struct sweep *sweep, uint32_t next, uint64_t ns, uint64_t limit)
{
    const struct sp_study *study = sweep->study;
    uint32_t call = next == SP_NONE ? SP_NONE : study->links[next].partner;
    if (study->analysis->withheld.length > 0 || (next != SP_NONE && call == SP_NONE))
        return blameless(SP_PART_IDLE_UNKNOWN, limit);
    if (next != SP_NONE) {
        uint64_t launched = study->spans[call].end;
        if (ns >= launched)
            return judge_queued(sweep, next, limit);
        if (study->spans[next].in_graph && sweep->last != SP_NONE &&
            study->links[sweep->last].partner == call)
            return blameless(SP_PART_IDLE_LAUNCH, limit);
        limit = SP_MIN(limit, launched);
    }
    return sweep->late = sp_host_explain(&sweep->host, ns, limit);
}

static void sweep_step(struct sweep *sweep, uint32_t index)
{
    struct sp_study *study = sweep->study;
    struct sp_step_analysis *step = &study->analysis->steps.items[index];
    uint64_t end = step->start + step->time.wall_ns;
    for (uint64_t ns = step->start; ns < end;) {
        uint32_t next = start_work(sweep, ns);
        uint64_t limit = next == SP_NONE ? end : SP_MIN(end, study->spans[next].start);
        struct sp_verdict verdict = end_of(sweep, sweep->last) > ns
                                        ? judge_work(sweep, ns, limit)
                                        : judge_idle(sweep, next, ns, limit);
        step->time.parts[verdict.part] += verdict.until - ns;
        study->analysis->total.parts[verdict.part] += verdict.until - ns;
        if (verdict.blame.cause != SP_CAUSE_NONE)
            sp_study_charge(study, index, verdict.blame, verdict.until - ns);
        else if (verdict.part == SP_PART_COMPUTE || verdict.part == SP_PART_COMM_OVERLAPPED)
            sp_study_charge(study, index, sp_blame_call(SP_CAUSE_THROTTLE, SP_NONE),
                            sp_throttling_loss(&sweep->throttling, ns, verdict.until));
        ns = verdict.until;
    }
    study->analysis->total.wall_ns += step->time.wall_ns;
}

void sp_study_breakdown(struct sp_study *study)
{
    struct sweep sweep = {.study = study, .latest = {SP_NONE, SP_NONE, SP_NONE}, .last = SP_NONE};
    sp_host_init(&sweep.host, study);
    sp_throttling_init(&sweep.throttling, study);
    for (uint32_t i = 0; i < study->steps.count && !study->failed; i++)
        sweep_step(&sweep, i);
    sp_host_free(&sweep.host);
}
