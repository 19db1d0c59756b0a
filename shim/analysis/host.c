#include "analysis/host.h"

/* PyTorch follows a blocking copy with a sync at once. */
#define SAME_WAIT_NS (100 * SP_US)
/* A range that is named for loading data is believed for a pause as short as this. */
#define NAMED_PAUSE_NS (100 * SP_US)
/* An upload among the first calls after a pause suggests that the pause made its data. */
#define UPLOAD_WITHIN_MARKS 3
/* So does a large one, or another thread's, within this part of the pause's length of its end. */
#define UPLOAD_WITHIN_PARTS 4
#define MANY_KERNELS_A_STEP 20

static bool has_many_short_kernels(const struct sp_study *study)
{
    return study->short_kernels >= MANY_KERNELS_A_STEP * study->steps.count;
}

struct sp_blame sp_blame_launching(const struct sp_study *study, uint32_t call)
{
    uint32_t work = call == SP_NONE ? SP_NONE : study->links[call].partner;
    bool is_graph = work != SP_NONE && study->spans[work].in_graph;
    bool is_tiny = has_many_short_kernels(study) && !is_graph;
    return sp_blame_call(is_tiny ? SP_CAUSE_TINY : SP_CAUSE_NONE, call);
}

static enum sp_cause cause_of_call(const struct sp_study *study, uint32_t call)
{
    uint32_t work = study->links[call].partner;
    if (sp_study_means(study, call, SP_MEANS_ALLOCATION))
        return SP_CAUSE_ALLOCATION;
    if (sp_study_means(study, work, SP_MEANS_PAGEABLE) && sp_study_is_bulk(study, work) &&
        sp_study_means(study, call, SP_MEANS_COPY))
        return SP_CAUSE_PAGEABLE;
    return sp_study_blocks(study, call) ? SP_CAUSE_SYNC : SP_CAUSE_NONE;
}

static void add_mark(struct sp_host *host, struct sp_mark mark)
{
    struct sp_study *study = host->study;
    struct sp_mark *last = host->marks.count ? &host->marks.items[host->marks.count - 1] : NULL;
    bool same_thread = last && study->spans[last->call].lane == study->spans[mark.call].lane;
    bool only_waits = mark.cause == SP_CAUSE_SYNC && study->links[mark.call].partner == SP_NONE;
    if (same_thread && only_waits && mark.start <= last->end + SAME_WAIT_NS &&
        sp_study_means(study, last->call, SP_MEANS_COPY)) {
        last->end = SP_MAX(last->end, mark.end);
        last->cause = last->cause == SP_CAUSE_NONE ? SP_CAUSE_SYNC : last->cause;
        last->blocks = true;
        return;
    }
    if (last && mark.start < last->end) {
        /* While another thread launches, one that waits holds nothing up. */
        if (!same_thread && last->cause != SP_CAUSE_NONE && mark.cause == SP_CAUSE_NONE &&
            mark.start >= last->start)
            *last = (struct sp_mark){.start = last->start,
                                     .end = last->start,
                                     .call = last->call,
                                     .cause = SP_CAUSE_NONE};
        else if (mark.end <= last->end)
            return;
        else
            mark.start = last->end;
    }
    SP_STUDY_PUSH(study, &host->marks, mark);
}

void sp_host_init(struct sp_host *host, struct sp_study *study)
{
    *host = (struct sp_host){.study = study};
    bool any_launches = false;
    size_t cursor = 0;
    for (const struct sp_thread_role *role; (role = sp_map_next(&study->threads, &cursor));)
        any_launches |= role->launches;

    for (uint32_t i = 0; i < study->count && !study->failed; i++) {
        const struct sp_span *span = &study->spans[i];
        if (span->kind != SP_SPAN_CALL)
            continue;
        uint32_t work = study->links[i].partner;
        bool feeds = work != SP_NONE && study->spans[work].device == study->analysis->device;
        enum sp_cause cause = cause_of_call(study, i);
        const struct sp_thread_role *role = sp_map_get(&study->threads, span->lane);
        if ((feeds || cause != SP_CAUSE_NONE) && (role->launches || !any_launches))
            add_mark(host, (struct sp_mark){.start = span->start,
                                            .end = span->end,
                                            .call = i,
                                            .cause = cause,
                                            .blocks = sp_study_blocks(study, i)});
    }
    SP_VEC_EACH (mark, &host->marks) {
        uint32_t work = study->links[mark->call].partner;
        uint64_t until = work == SP_NONE ? mark->end : SP_MIN(mark->end, study->spans[work].start);
        if (mark->cause != SP_CAUSE_NONE && until > mark->start)
            mark->waited = sp_study_busy_ns(study, mark->start, until);
    }
    sp_host_find_habits(host);
}

void sp_host_free(struct sp_host *host)
{
    SP_VEC_FREE(&host->marks);
}

static struct sp_verdict held_up_by(const struct sp_mark *mark)
{
    return (struct sp_verdict){.part = mark->blocks ? SP_PART_IDLE_SYNC : SP_PART_IDLE_HOST,
                               .blame = sp_blame_call(mark->cause, mark->call)};
}

/* A range or operator that fills most of a pause: one named for input, else the longest. */
static uint32_t find_filler(const struct sp_study *study, uint64_t start, uint64_t end)
{
    uint32_t longest = SP_NONE;
    for (uint32_t i = sp_study_spans_before(study, start);
         i < study->count && study->spans[i].start < end; i++) {
        const struct sp_span *span = &study->spans[i];
        if (span->kind < SP_SPAN_RANGE || SP_MIN(span->end, end) - span->start < (end - start) / 2)
            continue;
        if (sp_study_means(study, i, SP_MEANS_INPUT))
            return i;
        if (longest == SP_NONE && span->end <= end)
            longest = i;
    }
    return longest;
}

/* Steps repeat, so what follows the last mark is taken to be the first. */
static uint32_t find_upload(const struct sp_host *host)
{
    const struct sp_study *study = host->study;
    uint32_t found = SP_NONE;
    for (size_t i = 0; i < SP_MIN(UPLOAD_WITHIN_MARKS, host->marks.count); i++) {
        const struct sp_mark *mark = &host->marks.items[(host->next + i) % host->marks.count];
        uint32_t work = study->links[mark->call].partner;
        if (work != SP_NONE && study->spans[work].kind == SP_SPAN_KERNEL)
            break;
        if (sp_study_means(study, work, SP_MEANS_UPLOAD) &&
            (found == SP_NONE || sp_study_is_bulk(study, work)))
            found = work;
    }
    return found;
}

/* Kernels may come first, as where the gradients are cleared before a batch is uploaded. */
static uint32_t find_bulk_upload(const struct sp_host *host, uint64_t within_ns)
{
    const struct sp_study *study = host->study;
    const struct sp_mark *first = &host->marks.items[host->next % host->marks.count];
    const struct sp_mark *end = host->marks.items + host->marks.count;
    for (const struct sp_mark *mark = first; mark < end && mark->start - first->start <= within_ns;
         mark++) {
        uint32_t work = study->links[mark->call].partner;
        if (sp_study_means(study, work, SP_MEANS_UPLOAD) && sp_study_is_bulk(study, work))
            return work;
        /* That pause has the better claim to what follows it. */
        if (mark + 1 < end && mark[1].start - mark->end >= SP_LONG_PAUSE_NS)
            break;
    }
    return SP_NONE;
}

/* A prefetching thread launches nothing, so its calls are not among the marks. */
static uint32_t find_prefetch(const struct sp_study *study, uint64_t start, uint64_t end)
{
    for (uint32_t i = sp_study_spans_before(study, start);
         i < study->count && study->spans[i].start < end; i++) {
        uint32_t work = study->links[i].partner;
        if (sp_study_means(study, work, SP_MEANS_UPLOAD) &&
            study->spans[work].device == study->analysis->device)
            return work;
    }
    return SP_NONE;
}

static uint32_t find_input(const struct sp_host *host, uint64_t length, uint64_t end)
{
    uint64_t within_ns = length / UPLOAD_WITHIN_PARTS;
    uint32_t upload = find_bulk_upload(host, within_ns);
    upload = upload != SP_NONE ? upload : find_upload(host);
    return upload != SP_NONE ? upload : find_prefetch(host->study, end - within_ns, end);
}

static struct sp_verdict judge_pause(struct sp_host *host)
{
    const struct sp_study *study = host->study;
    const struct sp_mark *marks = host->marks.items;
    size_t count = host->marks.count;
    if (!marks || count == 0)
        return (struct sp_verdict){0, SP_PART_IDLE_UNKNOWN, sp_blame_call(SP_CAUSE_NONE, SP_NONE)};
    const struct sp_mark *before = host->next > 0 ? &marks[host->next - 1] : NULL;
    const struct sp_mark *after = host->next < count ? &marks[host->next] : NULL;
    uint64_t start = before ? before->end : study->steps.items[0].start;
    uint64_t end = after ? after->start : study->steps.items[study->steps.count - 1].end;
    uint64_t length = end - SP_MIN(start, end);

    struct sp_verdict verdict = {
        .part = SP_PART_IDLE_HOST,
        .blame = {SP_CAUSE_INPUT, marks[host->next % count].call,
                  marks[(host->next + count - 1) % count].call,
                  length >= NAMED_PAUSE_NS ? find_filler(study, start, end) : SP_NONE, SP_NONE,
                  !before},
    };
    if (sp_study_means(study, verdict.blame.during, SP_MEANS_INPUT))
        return verdict;
    if (length < SP_LONG_PAUSE_NS || (after && after->pause_is_chance)) {
        if (before && before->blocks)
            return held_up_by(before);
        if (after && after->cause == SP_CAUSE_SYNC && study->links[after->call].partner != SP_NONE)
            return held_up_by(after);
        verdict.part = SP_PART_IDLE_LAUNCH;
        return verdict;
    }
    uint32_t upload = verdict.blame.upload = find_input(host, length, end);
    if (upload != SP_NONE && sp_study_is_bulk(study, upload))
        return verdict;
    /* Without the sync, the GPU would have had work for as long as the sync waited. */
    bool follows_sync = before && after && before->blocks &&
                        study->links[before->call].step == study->links[after->call].step;
    if (follows_sync && length <= before->waited)
        return held_up_by(before);
    if (upload != SP_NONE)
        return verdict;
    verdict.blame.cause = SP_CAUSE_HOST;
    if (follows_sync) {
        host->covered = held_up_by(before);
        host->covered.until = start + before->waited;
    }
    return verdict;
}

static void advance(struct sp_host *host, uint64_t ns)
{
    for (; host->next < host->marks.count && host->marks.items[host->next].end <= ns;
         host->next++) {
        const struct sp_mark *mark = &host->marks.items[host->next];
        host->has_pause = false;
        if (mark->waited > host->lead_ns) {
            host->lead_ns = mark->waited;
            host->thief = mark;
        }
    }
}

/* The host is late by the ordinary cost of launching, unless an earlier call took its lead. */
static struct sp_verdict judge_launching(const struct sp_host *host, uint64_t ns)
{
    if (host->lead_ns > 0) {
        struct sp_verdict verdict = held_up_by(host->thief);
        verdict.until = ns + host->lead_ns;
        return verdict;
    }
    struct sp_blame blame = sp_blame_launching(host->study, host->pause.blame.call);
    if (blame.cause == SP_CAUSE_NONE)
        blame = (struct sp_blame){SP_CAUSE_HOST, blame.call, host->pause.blame.before,
                                  SP_NONE,       SP_NONE,    host->pause.blame.is_first};
    return (struct sp_verdict){.part = SP_PART_IDLE_LAUNCH, .blame = blame};
}

static struct sp_verdict judge_call(const struct sp_host *host, const struct sp_mark *mark,
                                    uint64_t ns, uint64_t limit)
{
    bool has_other_gpus = host->study->analysis->devices > 1;
    bool is_long = SP_MIN(limit, mark->end) - ns >= SP_LONG_PAUSE_NS &&
                   (has_other_gpus || !mark->delay_is_chance);
    /* It is waiting for another GPU, or its thread was slow to wake: not the sync's own doing. */
    if (mark->cause == SP_CAUSE_SYNC && is_long)
        return (struct sp_verdict){0, has_other_gpus ? SP_PART_IDLE_STREAM : SP_PART_IDLE_HOST,
                                   sp_blame_call(SP_CAUSE_NONE, SP_NONE)};
    if (mark->cause != SP_CAUSE_NONE) {
        struct sp_verdict verdict = held_up_by(mark);
        verdict.part = mark->cause == SP_CAUSE_SYNC ? SP_PART_IDLE_SYNC : SP_PART_IDLE_HOST;
        return verdict;
    }
    if (is_long)
        return (struct sp_verdict){0, SP_PART_IDLE_LAUNCH,
                                   sp_blame_call(SP_CAUSE_HOST, mark->call)};
    return host->pause.part == SP_PART_IDLE_SYNC ? host->pause : judge_launching(host, ns);
}

struct sp_verdict sp_host_explain(struct sp_host *host, uint64_t ns, uint64_t limit)
{
    advance(host, ns);
    if (!host->has_pause)
        host->pause = judge_pause(host);
    host->has_pause = true;

    const struct sp_mark *mark =
        host->next < host->marks.count ? &host->marks.items[host->next] : NULL;
    struct sp_verdict verdict = host->pause;
    if (mark && mark->start <= ns) {
        verdict = judge_call(host, mark, ns, limit);
        limit = SP_MIN(limit, mark->end);
    } else {
        if (verdict.part == SP_PART_IDLE_LAUNCH)
            verdict = judge_launching(host, ns);
        if (ns < host->covered.until)
            verdict = host->covered;
        limit = mark ? SP_MIN(limit, mark->start) : limit;
    }
    verdict.until = verdict.until > ns ? SP_MIN(verdict.until, limit) : limit;
    host->lead_ns -= SP_MIN(host->lead_ns, verdict.until - ns);
    return verdict;
}
