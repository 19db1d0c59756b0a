/* Hangs and slow steps, as text and as JSON. docs/report.md lists the fields. */
#include "cli/report/alarms.h"

#include "analysis/compare/laggard_words.h"
#include "cli/paths.h"
#include "cli/report/layout.h"
#include "cli/report/phrases.h"
#include "cli/report/values.h"

#include <inttypes.h>

#define MOST_STANDING 4
#define MOST_PAST 3
#define MOST_STALLS 5

void sp_rank_list_settle(sp_rank_list *ranks)
{
    SP_SORT(ranks, sp_by_size);
    size_t kept = 0;
    SP_VEC_EACH (rank, ranks) {
        if (kept == 0 || *rank != ranks->items[kept - 1])
            ranks->items[kept++] = *rank;
    }
    ranks->count = kept;
}

const char *sp_path_in_run(const struct sp_process *process, const char *path)
{
    return *path ? sp_run_in(sp_folder_of(process->ledger->path), path).path : "";
}

static void add_suspect(struct sp_text *out, const struct sp_waiter *waiter)
{
    const struct sp_process *process = waiter->owner;
    struct sp_text text = {0};
    sp_text_stance(&text, waiter);
    sp_json_open_object(out, "rank", waiter->rank);
    sp_json_text(out, "host", process ? process->host : "");
    sp_json_known(out, "pid", process ? process->pid : SP_ABSENT);
    sp_json_string(out, "state", sp_stance_word(waiter->stance));
    sp_json_text(out, "line", waiter->wait ? sp_text_string(&waiter->wait->at) : "");
    sp_json_known(out, "step", waiter->step);
    sp_json_known(out, "collectives", waiter->wait ? waiter->wait->collectives : SP_ABSENT);
    sp_json_string(out, "text", sp_text_string(&text));
    sp_text_add(out, "}");
    sp_text_free(&text);
}

static void add_hang(struct sp_text *out, const struct sp_hang *hang)
{
    const struct sp_laggard *laggard = &hang->laggard;
    const struct sp_wait *wait = laggard->typical->wait;
    const char *state = hang->blocked.count > 0 ? "standing" : "suspected";
    const char *verdict = sp_laggard_is_mismatch(laggard) ? "mismatch" : "unknown";
    sp_json_open_object(out, "waited_ns", hang->waited_ns);
    sp_json_string(out, "state", hang->has_resumed ? "resumed" : state);
    sp_json_text(out, "role", hang->role);
    sp_json_string(out, "verdict", sp_laggard_is_found(laggard) ? "found" : verdict);
    sp_json_ranks(out, "behind", sp_laggard_is_found(laggard) ? &hang->named : &(sp_rank_list){0});
    sp_json_ranks(out, "blocked", &hang->blocked);
    sp_json_number(out, "occurrences", hang->occurrences);
    sp_json_string(out, "headline", hang->headline);
    sp_json_texts(out, "evidence", &hang->evidence);
    sp_json_known(out, "step", wait->step);
    sp_json_text(out, "call", sp_text_string(&wait->call));
    sp_json_text(out, "line", sp_text_string(&wait->at));
    sp_json_text(out, "last_collective", sp_text_string(&wait->collective));
    sp_json_text(out, "trace", hang->trace);
    sp_json_open_array(out, "suspects");
    SP_VEC_EACH (waiter, &hang->waiters) {
        if (waiter->is_named)
            add_suspect(out, waiter);
    }
    sp_text_add(out, "]}");
}

static void add_stall(struct sp_text *out, const struct sp_stall *stall)
{
    const struct sp_slow_line *line = stall->longest;
    sp_json_open_object(out, "step", line->step);
    sp_json_text(out, "role", line->process->role);
    sp_json_text(out, "phase", line->phase);
    sp_json_number(out, "first_step", stall->first_step);
    sp_json_number(out, "last_step", stall->last_step);
    sp_json_number(out, "occurrences", stall->occurrences);
    sp_json_known(out, "every_steps", stall->every_steps);
    sp_json_number(out, "lost_ns", stall->lost_ns);
    sp_json_number(out, "dur_ns", line->dur_ns);
    sp_json_number(out, "usual_ns", line->usual_ns);
    sp_json_known(out, "rank", line->is_at_fault ? line->process->rank : SP_ABSENT);
    sp_json_ranks(out, "at_fault", &stall->at_fault);
    sp_json_ranks(out, "waiting", &stall->waiting);
    sp_json_text(out, "cause", line->cause);
    sp_json_text(out, "line", line->place);
    sp_json_text(out, "text", line->text);
    sp_json_string(out, "headline", stall->headline);
    sp_json_text(out, "repeats", stall->repeats);
    sp_json_text(out, "trace", stall->trace);
    sp_json_text(out, "window", stall->window);
    sp_text_add(out, "}");
}

void sp_alarms_json(const struct sp_alarms *alarms, struct sp_text *out)
{
    sp_json_open_array(out, "hangs");
    SP_VEC_EACH (hang, &alarms->hangs)
        add_hang(out, hang);
    sp_text_add(out, "]");
    sp_json_open_array(out, "slow_steps");
    SP_VEC_EACH (stall, &alarms->stalls)
        add_stall(out, stall);
    sp_text_add(out, "]");
    sp_json_number(out, "slow_steps_passed_over", alarms->passed_over);
}

static void tell_rest(struct sp_text *out, size_t count, size_t most)
{
    if (count > most)
        sp_text_format(out, "  --json has %zu more.\n", count - most);
}

static void tell_if_any(struct sp_text *out, const char *label, const char *text)
{
    if (*text)
        sp_layout_paragraph(out, label, text);
}

static void tell_standing(struct sp_text *out, const struct sp_hang *hang)
{
    sp_text_add(out, "\n");
    sp_layout_paragraph(out, "== ", hang->headline);
    SP_VEC_EACH (sentence, &hang->evidence)
        sp_layout_paragraph(out, "  ", *sentence);
    tell_if_any(out, "  Trace: ", hang->trace);
}

static void tell_stall(struct sp_text *out, const struct sp_stall *stall, size_t number)
{
    const struct sp_slow_line *line = stall->longest;
    bool needs_rank = stall->at_fault.count + stall->waiting.count > 1 && *line->text;
    sp_layout_paragraph(out, sp_format("  %zu. ", number), stall->headline);
    tell_if_any(out, "     Measured:  ",
                needs_rank ? sp_format("on rank %" PRIu64 ", %s", line->process->rank, line->text)
                           : line->text);
    tell_if_any(out, "     Recurring: ", stall->repeats);
    tell_if_any(out, "     Trace:     ", stall->trace);
    if (*stall->window)
        sp_layout_paragraph(out, "     Follow-up: ", sp_format("--window %s", stall->window));
}

void sp_alarms_text(const struct sp_alarms *alarms, struct sp_text *out)
{
    size_t standing = 0;
    for (; standing < alarms->hangs.count && !alarms->hangs.items[standing].has_resumed;
         standing++) {
        if (standing < MOST_STANDING)
            tell_standing(out, &alarms->hangs.items[standing]);
    }
    tell_rest(out, standing, MOST_STANDING);
    size_t past = alarms->hangs.count - standing;
    if (past > 0)
        sp_layout_heading(out, "Hangs that have ended");
    for (size_t i = 0; i < SP_MIN(past, MOST_PAST); i++)
        sp_layout_paragraph(out, "  - ", alarms->hangs.items[standing + i].headline);
    tell_rest(out, past, MOST_PAST);

    if (alarms->stalls.count == 0)
        return;
    sp_layout_heading(out, "Slow steps, by time lost");
    for (size_t i = 0; i < SP_MIN(alarms->stalls.count, MOST_STALLS); i++)
        tell_stall(out, &alarms->stalls.items[i], i + 1);
    tell_rest(out, alarms->stalls.count, MOST_STALLS);
    if (alarms->passed_over > 0)
        sp_text_format(out, "  Not counted: %s that came too fast for a line each.\n",
                       sp_counted(alarms->passed_over, "slow step"));
}
