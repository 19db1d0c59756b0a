#include "cli/live/process.h"

#include "analysis/wording.h"
#include "base/clock.h"
#include "trace/ledger.h"

#include <strings.h>

/* Only a damaged line has more, and sums of such lengths would overflow. */
#define LONGEST_STEP (UINT64_C(1000000) * SP_SECOND)

static uint64_t or_zero(uint64_t value)
{
    return value == SP_ABSENT ? 0 : value;
}

static bool is_on(const char *value)
{
    static const char *const words[] = {"1", "true", "yes", "on"};
    for (size_t i = 0; i < SP_COUNT(words); i++) {
        if (strcasecmp(value, words[i]) == 0)
            return true;
    }
    return false;
}

static void take_process(struct sp_live_process *process, const struct sp_ledger_record *record)
{
    /* After a rotation the line comes again. Another is that of a new job with the same pid. */
    if (process->is_described && process->started_ns == or_zero(record->started_ns))
        return;
    sp_live_process_free(process);
    process->is_described = true;
    /* SLOW watches too. */
    process->is_watched = record->takes_requests || is_on(sp_text_string(&record->watch_setting));
    process->takes_requests = record->takes_requests;
    process->pid = or_zero(record->pid);
    process->world_size = or_zero(record->world_size);
    process->started_ns = process->stepped_ns = process->written_ns = or_zero(record->started_ns);
    sp_text_add(&process->host, sp_text_string(&record->host));
    sp_text_add(&process->role, sp_text_string(&record->role));
}

/* NULL if the line names none that is known. */
static struct sp_live_phase *phase_of(struct sp_live_process *process,
                                      const struct sp_ledger_record *record)
{
    for (enum sp_phase phase = 0; phase < SP_PHASE_COUNT; phase++) {
        if (sp_text_is(&record->phase, sp_phase_name(phase)))
            return &process->phases[phase];
    }
    return NULL;
}

static void add_step(struct sp_live_phase *phase, uint64_t number, uint64_t dur_ns,
                     uint64_t sync_ns)
{
    phase->steps[phase->next] = (struct sp_live_step){number, dur_ns, SP_MIN(sync_ns, dur_ns)};
    phase->next = (phase->next + 1) % SP_LIVE_STEPS;
    phase->count = SP_MIN(phase->count + 1, SP_LIVE_STEPS);
}

static void take_step(struct sp_live_process *process, const struct sp_ledger_record *record)
{
    struct sp_live_phase *phase = phase_of(process, record);
    if (!phase || record->step == SP_ABSENT || record->dur_ns > LONGEST_STEP)
        return;
    /* There was a recount, among lines that the reader skipped. */
    if (record->step <= phase->last_step)
        phase->count = 0;
    add_step(phase, record->step, record->dur_ns, or_zero(record->sync_ns));
    phase->last_step = record->step;
    process->phase = (enum sp_phase)(phase - process->phases);
    process->step_began_ns = sp_sound(record->start_ns);
    /* The reader may have skipped the `resumed` line. */
    if (process->step_began_ns > process->wait.since_ns + process->wait.waited_ns)
        sp_wait_free(&process->wait);
    process->stepped_ns = process->written_ns = process->step_began_ns + record->dur_ns;
}

/* For a reader that has begun after the rotation: the mean stands in for the steps before it. */
static void take_rollup(struct sp_live_process *process, const struct sp_ledger_record *record)
{
    struct sp_live_phase *phase = phase_of(process, record);
    if (!phase || record->last_step == SP_ABSENT || phase->last_step > 0)
        return;
    uint64_t steps = or_zero(record->steps);
    if (steps > 0 && record->dur_ns != SP_ABSENT && record->dur_ns / steps <= LONGEST_STEP)
        add_step(phase, record->last_step, record->dur_ns / steps,
                 or_zero(record->sync_ns) / steps);
    if (process->phases[process->phase].last_step == 0) {
        process->phase = (enum sp_phase)(phase - process->phases);
        process->stepped_ns = process->written_ns = 0; /* the next line's time has to do */
    }
    phase->last_step = record->last_step;
}

static void take_recount(struct sp_live_process *process, const struct sp_ledger_record *record)
{
    struct sp_live_phase *phase = phase_of(process, record);
    if (phase)
        phase->count = phase->last_step = 0;
}

static void take_gpu(struct sp_live_process *process, const struct sp_ledger_record *record)
{
    size_t at = 0;
    while (at < process->gpu_count && process->gpus[at].device != record->device)
        at++;
    if (at == SP_LIVE_GPUS || record->time_ns == SP_ABSENT)
        return;
    process->gpu_count = SP_MAX(process->gpu_count, at + 1);
    process->gpus[at] = (struct sp_live_gpu){
        .device = record->device,
        .utilisation = record->utilisation <= 100 ? record->utilisation : SP_ABSENT,
        .memory_mib = record->memory_mib <= UINT32_MAX ? record->memory_mib : SP_ABSENT,
        .time_ns = record->time_ns,
    };
    if (process->written_ns == 0)
        process->stepped_ns = record->time_ns;
    process->written_ns = SP_MAX(process->written_ns, record->time_ns);
}

static void take_window(struct sp_live_process *process, const struct sp_ledger_record *record)
{
    (void)record;
    process->has_window = true;
}

static void take_wait(struct sp_live_process *process, const struct sp_ledger_record *record)
{
    sp_wait_take(&process->wait, record, process->step_began_ns);
    /* After a rollup there is no time to go by yet, and this line may be an old one. */
    if (process->written_ns > 0)
        process->written_ns =
            SP_MAX(process->written_ns, process->wait.since_ns + process->wait.waited_ns);
}

static void take_resumed(struct sp_live_process *process, const struct sp_ledger_record *record)
{
    (void)record;
    sp_wait_free(&process->wait);
}

static void free_slow(struct sp_live_slow *slow)
{
    sp_text_free(&slow->phase);
    sp_text_free(&slow->cause);
    sp_text_free(&slow->text);
}

static void take_slow(struct sp_live_process *process, const struct sp_ledger_record *record)
{
    struct sp_live_slow *slow = &process->slow;
    if (record->step == SP_ABSENT || record->dur_ns > LONGEST_STEP)
        return;
    free_slow(slow);
    *slow = (struct sp_live_slow){.step = record->step,
                                  .start_ns = sp_sound(record->start_ns),
                                  .dur_ns = record->dur_ns,
                                  .usual_ns = sp_sound(record->usual_ns)};
    sp_text_add(&slow->phase, sp_text_string(&record->phase));
    sp_text_add(&slow->cause, sp_text_string(&record->cause));
    sp_text_add(&slow->text, sp_text_string(&record->text));
}

static void take_end(struct sp_live_process *process, const struct sp_ledger_record *record)
{
    if (sp_text_is(&record->why, SP_END_SPENT))
        process->end = SP_LIVE_SPENT;
    else if (strstr(sp_text_string(&record->why), SP_END_LEFT_OUT))
        process->end = SP_LIVE_LEFT_OUT;
    else
        process->end = SP_LIVE_EXITED;
}

void sp_live_process_take(struct sp_live_process *process, const struct sp_ledger_record *record)
{
    static const struct {
        const char *type;
        void (*take)(struct sp_live_process *process, const struct sp_ledger_record *record);
    } types[] = {
        {"step", take_step},     {"gpu", take_gpu},         {"process", take_process},
        {"rollup", take_rollup}, {"recount", take_recount}, {"window", take_window},
        {"end", take_end},       {"hang", take_wait},       {"quiet", take_wait},
        {"slow", take_slow},     {"resumed", take_resumed},
    };
    if (sp_is_repeated_line(&process->serial, record))
        return;
    for (size_t i = 0; i < SP_COUNT(types); i++) {
        if (sp_text_is(&record->type, types[i].type))
            types[i].take(process, record);
    }
}

void sp_live_process_free(struct sp_live_process *process)
{
    sp_text_free(&process->host);
    sp_text_free(&process->role);
    sp_wait_free(&process->wait);
    free_slow(&process->slow);
    memset(process, 0, sizeof *process);
}

const struct sp_live_step *sp_live_step(const struct sp_live_phase *phase, size_t age)
{
    return &phase->steps[(phase->next + SP_LIVE_STEPS - 1 - age) % SP_LIVE_STEPS];
}

struct sp_live_step sp_live_usual_step(const struct sp_live_phase *phase, size_t most)
{
    uint64_t lengths[SP_LIVE_STEPS];
    uint64_t waits[SP_LIVE_STEPS];
    size_t count = SP_MIN(phase->count, most);
    if (count == 0)
        return (struct sp_live_step){0};
    for (size_t age = 0; age < count; age++) {
        lengths[age] = sp_live_step(phase, age)->dur_ns;
        waits[age] = sp_live_step(phase, age)->sync_ns;
    }
    return (struct sp_live_step){0, sp_median_of(lengths, count), sp_median_of(waits, count)};
}
