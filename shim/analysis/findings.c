/* Keeps the account of each cause of lost time, and turns the large ones into findings. */
#include "analysis/evidence.h"
#include "analysis/wording.h"

#include <inttypes.h>

#define LEAST_SAVING_NS (100 * SP_US)
/* What happens in a single step may be chance, and must be this much of the whole window. */
#define ONE_OFF_PERCENT 25
/* A place that has less of its finding than this is not named alone. */
#define MAIN_PLACE_PERCENT 80
#define LISTED_PLACES 3
#define FUNCTION_COLUMNS 60

static const struct kind {
    const char *name;
    unsigned least_percent; /* of the wall time */
    bool counts_calls;
    bool must_recur;
    const char *what;
    sp_evidence *evidence;
    const char *remedy;
} kinds[SP_CAUSE_COUNT] = {
    [SP_CAUSE_INPUT] =
        {"input_bound", 5, false, false, "GPU idle waiting for input", sp_evidence_of_pause,
         "Probably input-bound. Load batches ahead in other processes (DataLoader's num_workers, "
         "prefetch_factor, pin_memory), or move decoding and augmentation to the GPU."},
    [SP_CAUSE_HOST] =
        {"host_bound", 10, false, false, "GPU idle while the host works", sp_evidence_of_pause,
         "Shorten that host work, move it to another thread or process, or do it after launching "
         "the GPU's next work and before any sync."},
    [SP_CAUSE_SYNC] = {"blocking_sync", 5, true, false, "GPU idle after a sync",
                       sp_evidence_of_syncs,
                       "Probably .item(), .cpu(), a print or test of a tensor, or a small upload. "
                       "Keep such values on the GPU, "
                       "and read them once a step or less often."},
    [SP_CAUSE_PAGEABLE] =
        {"pageable_copies", 5, true, false, "copies with pageable memory",
         sp_evidence_of_pageable_copies,
         "Pin the host's memory (pin_memory=True, cudaHostAlloc), copy with non_blocking=True, and "
         "use a second stream to overlap copies with compute."},
    [SP_CAUSE_TINY] =
        {"tiny_kernels", 10, true, false, "launching many tiny kernels",
         sp_evidence_of_tiny_kernels,
         "Do more per launch: fuse (torch.compile, fused or foreach optimizers), replay the step "
         "as a CUDA graph, or use a larger batch."},
    [SP_CAUSE_ALLOCATION] =
        {"allocation", 5, true, true, "GPU idle for allocating and freeing memory",
         sp_evidence_of_allocations,
         "Reuse buffers, and drop torch.cuda.empty_cache() from the loop. If shapes vary or memory "
         "is nearly full, try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."},
    [SP_CAUSE_COLLECTIVE] =
        {"exposed_collectives", 10, true, false, "collectives that no compute overlaps",
         sp_evidence_of_collectives,
         "They include waiting for the slowest rank, so look for a straggler with stepprof report. "
         "If there is none, " SP_COLLECTIVES_REMEDY},
    [SP_CAUSE_THROTTLE] =
        {"throttled_clocks", 5, false, false, "compute slowed by throttled clocks",
         sp_evidence_of_throttling,
         "Check this GPU's cooling, power limit and clock settings with nvidia-smi -q -d "
         "PERFORMANCE,POWER,TEMPERATURE. The saving assumes that kernels speed up with the clock."},
};

static uint64_t key_of(struct sp_place place)
{
    return place.frame ? place.frame | UINT32_C(1) << 30 : place.within;
}

/* Without lines, a pause is best told by what filled it. */
static struct sp_place place_of(const struct sp_study *study, struct sp_blame blame)
{
    struct sp_place place = sp_study_place(study, blame.call);
    if (!place.frame && blame.during != SP_NONE)
        place.within = study->spans[blame.during].name;
    return place;
}

void sp_study_charge(struct sp_study *study, uint32_t step, struct sp_blame blame, uint64_t ns)
{
    if (ns == 0)
        return;
    struct sp_account *account = &study->accounts[blame.cause];
    account->ns += ns;
    account->step_ns = (account->step == step ? account->step_ns : 0) + ns;
    account->step = step;
    if (account->step_ns > account->worst_step_ns) {
        account->worst_step_ns = account->step_ns;
        account->worst_step = step;
    }

    struct sp_charge fresh = {.example = blame, .place = place_of(study, blame)};
    if (blame.during == SP_NONE || fresh.place.frame)
        fresh.before = sp_study_place(study, blame.before);
    account->by_place.value_size = sizeof(size_t);
    size_t *row = sp_map_put(&account->by_place,
                             (key_of(fresh.before) << 32 | key_of(fresh.place)) & INT64_MAX);
    if (!row || (!*row && !SP_VEC_PUSH(&account->charges, fresh))) {
        study->failed = true;
        return;
    }
    if (!*row)
        *row = account->charges.count;
    struct sp_charge *charge = &account->charges.items[*row - 1];
    charge->ns += ns;
    if (ns > charge->longest_ns && !blame.is_first) {
        charge->longest_ns = ns;
        charge->example = blame;
    }
}

static int compare_charges(const void *left, const void *right)
{
    const struct sp_charge *a = left;
    const struct sp_charge *b = right;
    if (a->ns != b->ns)
        return a->ns > b->ns ? -1 : 1;
    return (a->example.call > b->example.call) - (a->example.call < b->example.call);
}

static void add_where(struct sp_text *out, const struct sp_study *study,
                      const struct sp_charge *charge)
{
    if (!sp_place_is_known(charge->place) && !sp_place_is_known(charge->before))
        return;
    bool is_same = key_of(charge->before) == key_of(charge->place);
    if (sp_place_is_known(charge->before) && !is_same) {
        sp_text_add(out, sp_place_is_known(charge->place) ? " between " : " after ");
        sp_text_place(out, study->recording, charge->before);
        sp_text_add(out, sp_place_is_known(charge->place) ? " and " : "");
    } else if (charge->example.before != SP_NONE && charge->place.frame) {
        sp_text_add(out, " before ");
    } else {
        sp_text_add(out, charge->place.frame ? " at " : " in ");
    }
    sp_text_place(out, study->recording, charge->place);
}

static bool is_one_off(const struct sp_study *study, const struct sp_account *account,
                       const struct kind *kind)
{
    const struct sp_analysis *analysis = study->analysis;
    if (analysis->steps.count < 2)
        return false;
    uint64_t other_wall =
        analysis->total.wall_ns - analysis->steps.items[account->worst_step].time.wall_ns;
    return (double)(account->ns - account->worst_step_ns) * 100 <
           (double)other_wall * kind->least_percent / 2;
}

static void write_headline(const struct sp_study *study, const struct sp_account *account,
                           const struct kind *kind, struct sp_text *out)
{
    const struct sp_analysis *analysis = study->analysis;
    const struct sp_charge *top = account->charges.items;
    sp_text_format(out, "%u%% of ", sp_percent(account->ns, analysis->total.wall_ns));
    if (is_one_off(study, account, kind))
        sp_text_format(out, "the window, nearly all in step %" PRIu64,
                       analysis->steps.items[account->worst_step].number);
    else
        sp_text_add(out, study->recording->steps.count ? "each step" : "the trace");
    sp_text_format(out, ": %s", kind->what);
    bool is_spread = sp_percent(top->ns, account->ns) < MAIN_PLACE_PERCENT;
    bool is_known = sp_place_is_known(top->place) || sp_place_is_known(top->before);
    if (is_spread && is_known)
        sp_text_add(out, ", most of all");
    add_where(out, study, top);
    uint64_t calls = kind->counts_calls ? sp_evidence_count_calls(study, top) : 0;
    if (calls > 0 && (is_known || !is_spread)) {
        sp_text_add(out, " (");
        sp_text_per_step(out, calls, study->steps.count);
        sp_text_add(out, ")");
    }
}

static void list_places(const struct sp_study *study, const struct sp_account *account,
                        struct sp_text *out)
{
    if (sp_percent(account->charges.items[0].ns, account->ns) >= MAIN_PLACE_PERCENT)
        return;
    for (size_t i = 0; i < SP_MIN(account->charges.count, LISTED_PLACES); i++) {
        const struct sp_charge *charge = &account->charges.items[i];
        sp_text_format(out, "%s%u%%%s", i ? ", " : " Of the loss, ",
                       sp_percent(charge->ns, account->ns), i ? "" : " is");
        size_t length = out->length;
        add_where(out, study, charge);
        if (out->length == length)
            sp_text_add(out, " in no named place");
    }
    sp_text_add(out, ".");
}

static void qualify_line(const struct sp_recording *recording, uint32_t frame, struct sp_text *out)
{
    if (!frame || !recording->lines_are_of_functions)
        return;
    sp_text_add(out, " PyTorch records a call's function, and not its line: look in ");
    sp_text_excerpt(out,
                    sp_names_text(&recording->names, recording->frames.items[frame - 1].function),
                    FUNCTION_COLUMNS);
    sp_text_add(out, ".");
}

static bool is_worth_saying(const struct sp_study *study, const struct sp_account *account,
                            const struct kind *kind)
{
    double percent = (double)account->ns * 100 / (double)SP_MAX(study->analysis->total.wall_ns, 1);
    if (account->ns / study->steps.count < LEAST_SAVING_NS || percent < kind->least_percent)
        return false;
    return !is_one_off(study, account, kind) || (!kind->must_recur && percent >= ONE_OFF_PERCENT);
}

static void add_finding(struct sp_study *study, enum sp_cause cause)
{
    struct sp_account *account = &study->accounts[cause];
    const struct kind *kind = &kinds[cause];
    qsort(account->charges.items, account->charges.count, sizeof(struct sp_charge),
          compare_charges);
    const struct sp_charge *top = account->charges.items;
    struct sp_finding fresh = {.kind = kind->name,
                               .saving_ns = account->ns / study->steps.count,
                               .percent = sp_percent(account->ns, study->analysis->total.wall_ns),
                               .place = top->place};
    if (SP_STUDY_PUSH(study, &study->analysis->findings, fresh))
        return;
    struct sp_finding *first = study->analysis->findings.items;
    struct sp_finding *finding = first + study->analysis->findings.count - 1;
    for (; finding > first && finding[-1].saving_ns < fresh.saving_ns; finding--)
        finding[0] = finding[-1];
    *finding = fresh;
    write_headline(study, account, kind, &finding->headline);
    kind->evidence(study, top, &finding->evidence);
    list_places(study, account, &finding->evidence);
    qualify_line(study->recording, top->place.frame, &finding->evidence);
    sp_text_add(&finding->remedy, kind->remedy);
    study->failed |= finding->headline.failed || finding->evidence.failed || finding->remedy.failed;
}

void sp_study_findings(struct sp_study *study)
{
    if (study->analysis->withheld.length > 0)
        return;
    for (enum sp_cause cause = 0; cause < SP_CAUSE_COUNT && !study->failed; cause++) {
        if (is_worth_saying(study, &study->accounts[cause], &kinds[cause]))
            add_finding(study, cause);
    }
}
