/* The lines of SLOW, as a process's history keeps them. */
#include "base/clock.h"
#include "cli/report/history.h"
#include "cli/report/phrases.h"

/* Only a damaged line has more, and sums of such figures would overflow. */
#define LONGEST_STEP (UINT64_C(1000000) * SP_SECOND)
/* An idle server has a `quiet` line after each request. */
#define MOST_PAST_WAITS 256

/* Causes, phases and places repeat on every rank. */
static const char *shared(const char *text)
{
    static struct sp_names names;
    sp_name name = sp_names_add(&names, text);
    if (names.failed)
        sp_out_of_memory();
    return sp_names_text(&names, name);
}

static void take_slow(struct sp_process *process, const struct sp_ledger_record *record)
{
    if (record->step == SP_ABSENT || record->dur_ns > LONGEST_STEP)
        return;
    struct sp_text place = {0};
    sp_text_ledger_place(&place, record->at.file.length > 0 ? &record->at : &record->after);
    struct sp_slow_line line = {
        .step = record->step,
        .start_ns = sp_sound(record->start_ns),
        .dur_ns = record->dur_ns,
        .usual_ns = sp_sound(record->usual_ns),
        .occurrence = sp_sound(record->occurrence),
        .request = record->request,
        .phase = shared(sp_text_string(&record->phase)),
        .cause = shared(sp_text_string(&record->cause)),
        .place = shared(sp_text_string(&place)),
        .text = shared(sp_text_string(&record->text)),
        .trace = shared(sp_text_string(&record->trace)),
        .window = "",
    };
    SP_APPEND(&process->slow_lines, line);
    process->passed_over += sp_sound(record->passed_over);
    sp_text_free(&place);
}

static void end_wait(struct sp_process *process, const struct sp_ledger_record *record)
{
    process->wait.waited_ns = SP_MAX(process->wait.waited_ns, sp_sound(record->waited_ns));
    if (process->past_waits.count == MOST_PAST_WAITS) {
        sp_wait_free(process->past_waits.items);
        SP_VEC_REMOVE(&process->past_waits, 0, 1);
    }
    SP_APPEND(&process->past_waits, process->wait);
    process->wait = (struct sp_wait){0};
}

bool sp_history_take_alarm(struct sp_history *history, const struct sp_ledger_record *record)
{
    struct sp_process *process = &history->process;
    if (sp_is_repeated_line(&history->serial, record))
        return true;
    if (process->wait.kind != SP_WAIT_NONE && sp_text_is(&record->type, "resumed"))
        end_wait(process, record);
    uint64_t time_ns = sp_sound(record->time_ns);
    bool is_wait = sp_wait_kind_of(record) != SP_WAIT_NONE;
    bool is_slow = sp_text_is(&record->type, "slow");
    if (is_wait) {
        sp_wait_take(&process->wait, record, process->step_began_ns);
        time_ns = process->wait.since_ns + process->wait.waited_ns;
    } else if (is_slow) {
        take_slow(process, record);
    } else if (sp_text_is(&record->type, "step")) {
        process->step_began_ns = sp_sound(record->start_ns);
        time_ns = process->step_began_ns + sp_sound(record->dur_ns);
        process->last_step = record->step;
        if (!sp_text_is(&record->phase, process->last_phase))
            process->last_phase = shared(sp_text_string(&record->phase));
    }
    process->written_ns = SP_MAX(process->written_ns, time_ns);
    return is_wait || is_slow;
}

void sp_history_link_follow_ups(struct sp_history *history)
{
    struct sp_map by_request = SP_MAP_OF(struct sp_slow_line *);
    SP_VEC_EACH (line, &history->process.slow_lines) {
        if (line->request == SP_ABSENT)
            continue;
        struct sp_slow_line **slot = sp_map_put(&by_request, line->request);
        if (!slot)
            sp_out_of_memory();
        *slot = *slot ? *slot : line;
    }
    SP_VEC_EACH (window, &history->windows) {
        struct sp_slow_line **slot =
            window->request == SP_ABSENT ? NULL : sp_map_get(&by_request, window->request);
        window->is_follow_up = slot != NULL;
        if (slot && !*(*slot)->window)
            (*slot)->window = shared(sp_text_string(&window->name));
    }
    sp_map_clear(&by_request);
}
