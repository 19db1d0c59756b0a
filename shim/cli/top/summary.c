#include "cli/top/summary.h"

#include "analysis/compare/laggard_words.h"
#include "base/clock.h"
#include "cli/report/incidents.h"
#include "cli/report/phrases.h"
#include "cli/top/table.h"
#include "trace/file.h"

#include <inttypes.h>

#define LONGEST_ROLE 40
#define LONGEST_CAUSE 120
#define SHORTEST_TITLE 12
#define NOTE_LINES 3

struct summary {
    const struct sp_top_board *board;
    struct sp_screen *screen;
    struct sp_text text;
};

static void say(struct summary *summary, enum sp_tone tone)
{
    bool has_room = summary->screen->height == SP_UNLIMITED;
    sp_screen_paragraph(summary->screen, tone, sp_text_string(&summary->text),
                        has_room ? SP_UNLIMITED : NOTE_LINES);
    sp_text_reset(&summary->text);
}

static void add_count(struct sp_text *text, size_t count, const char *one, const char *many)
{
    sp_text_grouped(text, count);
    sp_text_format(text, " %s", count == 1 ? one : many);
}

static void add_role(struct sp_text *text, const char *role)
{
    sp_text_excerpt(text, role, LONGEST_ROLE);
    sp_text_add(text, *role ? " " : "");
}

/* As in "Actor ranks 0-3; Critic rank 2". The rows are in the board's order. */
static void add_ranks(struct sp_text *text, const sp_top_rows *rows)
{
    for (size_t at = 0; at < rows->count;) {
        const char *role = rows->items[at]->role;
        sp_rank_list ranks = {0};
        sp_text_add(text, at > 0 ? "; " : "");
        for (; at < rows->count && strcmp(rows->items[at]->role, role) == 0; at++) {
            if (ranks.count == 0 || ranks.items[ranks.count - 1] != rows->items[at]->rank)
                SP_APPEND(&ranks, rows->items[at]->rank);
        }
        add_role(text, role);
        sp_text_ranks(text, &ranks);
        SP_VEC_FREE(&ranks);
    }
}

static void add_tally(struct sp_text *text, const char **separator, size_t count, const char *word)
{
    if (count == 0)
        return;
    sp_text_add(text, *separator);
    add_count(text, count, word, word);
    *separator = ", ";
}

static void say_counts(struct summary *summary, const char *title)
{
    const struct sp_top_board *board = summary->board;
    struct sp_text *text = &summary->text;
    size_t slow = 0;
    size_t behind = 0;
    size_t counts[SP_TOP_STATE_COUNT] = {0};
    SP_VEC_EACH (row, &board->rows) {
        if (sp_top_is_only_behind(row))
            behind++;
        else if (row->lag != SP_LAG_NONE && row->state == SP_TOP_RUNNING)
            slow++;
        else
            counts[row->state]++;
    }
    add_count(text, board->rows.count, "rank", "ranks");
    const char *separator = ": ";
    add_tally(text, &separator, behind, "behind");
    for (enum sp_top_state state = 0; state < SP_TOP_STATE_COUNT; state++) {
        add_tally(text, &separator, state == SP_TOP_RUNNING ? slow : 0, "slow");
        add_tally(text, &separator, counts[state], sp_top_state_word(state));
    }
    struct sp_screen *screen = summary->screen;
    size_t room = screen->width - SP_MIN(screen->width, text->length + 2);
    sp_screen_line(screen, SP_TONE_STRONG);
    if (room >= SHORTEST_TITLE) {
        sp_screen_name(screen, title, room);
        sp_screen_pad(screen, 2);
    }
    sp_screen_add(screen, sp_text_string(text));
    sp_text_reset(text);
}

/* When one rank stops, so do all that wait for it, but they may have ended one more step. */
static void add_furthest_behind(struct summary *summary, const sp_top_rows *silent)
{
    sp_top_rows behind = {0};
    SP_VEC_EACH (group, &summary->board->groups) {
        size_t before = behind.count;
        size_t members = 0;
        SP_VEC_EACH (row, silent) {
            members += sp_top_is_in(*row, group);
            if (sp_top_is_in(*row, group) && (*row)->step == group->least_step)
                SP_APPEND(&behind, *row);
        }
        if ((behind.count - before) * 2 > members)
            behind.count = before;
    }
    if (behind.count > 0) {
        sp_text_add(&summary->text, " Furthest behind: ");
        add_ranks(&summary->text, &behind);
        sp_text_add(&summary->text, ".");
    }
    SP_VEC_FREE(&behind);
}

static void add_reason(struct summary *summary, enum sp_top_state state, const sp_top_rows *rows)
{
    struct sp_text *text = &summary->text;
    uint64_t shortest = UINT64_MAX;
    SP_VEC_EACH (row, rows) {
        uint64_t ns = state == SP_TOP_LOST ? (*row)->ledger->quiet_ns : (*row)->stepless_ns;
        shortest = SP_MIN(shortest, ns);
    }
    if (state == SP_TOP_KILLED) {
        sp_text_add(text, ", gone with no orderly exit.");
    } else if (state == SP_TOP_LOST) {
        sp_text_add(text, ", no line for ");
        sp_text_age(text, shortest);
        sp_text_add(text, ": killed, stopped or cut off from the disk.");
    } else if (state == SP_TOP_UNREADABLE) {
        sp_text_format(text, ": %s.", sp_error_text(rows->items[0]->ledger->error));
    } else if (state == SP_TOP_SILENT) {
        sp_text_add(text, ", no step for ");
        sp_text_age(text, shortest);
        sp_text_add(text, ".");
        add_furthest_behind(summary, rows);
    } else {
        sp_text_add(text, ", no ledger: not started, or no CUDA work yet.");
    }
}

static void say_state(struct summary *summary, enum sp_top_state state, const char *label)
{
    sp_top_rows rows = {0};
    SP_VEC_EACH (row, &summary->board->rows) {
        if (row->state == state && !row->is_behind)
            SP_APPEND(&rows, row);
    }
    if (rows.count == 0)
        return;
    sp_text_format(&summary->text, "%s: ", label);
    add_ranks(&summary->text, &rows);
    add_reason(summary, state, &rows);
    say(summary, sp_top_is_in_trouble(rows.items[0]) ? SP_TONE_ALARM : SP_TONE_PLAIN);
    SP_VEC_FREE(&rows);
}

static void add_waiters(struct sp_text *text, const struct sp_top_hang *hang, bool named)
{
    sp_rank_list ranks = {0};
    SP_VEC_EACH (waiter, &hang->waiters) {
        if (named ? waiter->is_named : waiter->stance == SP_STANCE_BLOCKED)
            SP_APPEND(&ranks, waiter->rank);
    }
    add_role(text, hang->role);
    sp_text_ranks(text, &ranks);
    SP_VEC_FREE(&ranks);
}

static void say_hang(struct summary *summary, const struct sp_top_hang *hang)
{
    struct sp_text *text = &summary->text;
    const struct sp_laggard *laggard = &hang->laggard;
    if (laggard->named > 0) {
        const struct sp_waiter *first = hang->waiters.items;
        while (!first->is_named)
            first++;
        sp_text_add(text, sp_laggard_is_found(laggard) ? "Fell behind: " : "Other collectives: ");
        add_waiters(text, hang, true);
        sp_text_add(text, laggard->named > 1 ? ", of which the first " : ", which ");
        sp_text_stance(text, first);
        sp_text_add(text, ".");
        say(summary, SP_TONE_ALARM);
    }
    sp_text_add(text, "Blocked: ");
    add_waiters(text, hang, false);
    sp_text_add(text, ", ");
    sp_text_blocking_call(text, laggard->typical->wait);
    sp_text_add(text, " for ");
    sp_text_age(text, laggard->typical->waited_ns);
    sp_text_add(text, laggard->named > 0 ? "." : ". 'stepprof report' says more.");
    say(summary, SP_TONE_ALARM);
}

static const struct sp_live_slow *slow_step_of(const struct sp_top_row *row)
{
    return row->ledger && row->ledger->process.slow.dur_ns > 0 ? &row->ledger->process.slow : NULL;
}

/* By its own ledger's times and our clock, since the hosts' clocks may differ. */
static uint64_t age_of_slow_step(const struct sp_top_row *row)
{
    const struct sp_live_process *process = &row->ledger->process;
    uint64_t end_ns = process->slow.start_ns + process->slow.dur_ns;
    return row->ledger->quiet_ns + process->written_ns - SP_MIN(process->written_ns, end_ns);
}

/* Of the ranks that were slow in that step or about then, the one likeliest to be its cause. */
static void say_latest_slow_step(struct summary *summary)
{
    const struct sp_top_row *latest = NULL;
    SP_VEC_EACH (row, &summary->board->rows) {
        if (slow_step_of(row) && (!latest || age_of_slow_step(row) < age_of_slow_step(latest)))
            latest = row;
    }
    if (!latest)
        return;
    const struct sp_top_row *shown = latest;
    const struct sp_live_slow *slow = slow_step_of(latest);
    SP_VEC_EACH (row, &summary->board->rows) {
        const struct sp_live_slow *own = slow_step_of(row);
        if (own && strcmp(row->role, latest->role) == 0 &&
            (own->step == slow_step_of(latest)->step ||
             age_of_slow_step(row) - age_of_slow_step(latest) < SP_SECOND) &&
            own->dur_ns >= slow->dur_ns / 2 &&
            sp_guilt_of(sp_text_string(&own->cause)) > sp_guilt_of(sp_text_string(&slow->cause))) {
            shown = row;
            slow = own;
        }
    }
    struct sp_text *text = &summary->text;
    sp_text_add(text, "Latest slow step: ");
    add_role(text, shown->role);
    add_role(text, sp_text_string(&slow->phase));
    sp_text_format(text, "%" PRIu64 " on rank %" PRIu64 ", ", slow->step, shown->rank);
    sp_text_age(text, age_of_slow_step(shown));
    sp_text_add(text, " ago, took ");
    sp_text_duration(text, slow->dur_ns);
    sp_text_add(text, slow->text.length > 0 ? ": " : "");
    sp_text_excerpt(text, sp_text_string(&slow->text), LONGEST_CAUSE);
    sp_text_add(text, ".");
    say(summary, SP_TONE_PLAIN);
}

static void say_slow(struct summary *summary, const struct sp_top_group *group)
{
    sp_top_rows slow = {0};
    SP_VEC_EACH (row, &summary->board->rows) {
        if (row->lag != SP_LAG_NONE && sp_top_is_in(row, group))
            SP_APPEND(&slow, row);
    }
    if (slow.count == 0)
        return;
    bool by_waits = slow.items[0]->lag == SP_LAG_SHORT_WAITS;
    SP_VEC(uint64_t) own = {0}, others = {0};
    SP_VEC_EACH (row, &summary->board->rows) {
        uint64_t ns = by_waits ? row->sync_ns : row->dur_ns;
        if (ns != SP_ABSENT && sp_top_is_in(row, group) && row->lag != SP_LAG_NONE)
            SP_APPEND(&own, ns);
        else if (ns != SP_ABSENT && sp_top_is_in(row, group))
            SP_APPEND(&others, ns);
    }
    struct sp_text *text = &summary->text;
    sp_text_add(text, "Slow: ");
    add_ranks(text, &slow);
    sp_text_add(text, by_waits ? ", in syncs for " : ", a step in ");
    sp_text_duration(text, sp_median_of(own.items, own.count));
    if (others.count > 0) {
        sp_text_add(text,
                    by_waits ? " of a step while the others wait " : " while the others take ");
        sp_text_duration(text, sp_median_of(others.items, others.count));
    }
    sp_text_add(text, ".");
    say(summary, SP_TONE_WARNING);
    SP_VEC_FREE(&own);
    SP_VEC_FREE(&others);
    SP_VEC_FREE(&slow);
}

static void say_if_unwatched(struct summary *summary)
{
    bool may_stop = false;
    SP_VEC_EACH (row, &summary->board->rows) {
        may_stop |= (row->state == SP_TOP_RUNNING || row->state == SP_TOP_STARTING) &&
                    row->ledger->process.is_described && !row->ledger->process.is_watched;
    }
    if (summary->board->counts[SP_TOP_UNWATCHED] > 0)
        sp_text_add(&summary->text, "Step lines have stopped, though the job may go on: without "
                                    "WATCH they end soon after the last window.");
    else if (may_stop)
        sp_text_add(&summary->text, "Without WATCH there are no GPU figures, and step lines end "
                                    "soon after the last window.");
    else
        return;
    sp_text_add(&summary->text, " Start it with --watch or PROFILE_STEP_WATCH=1.");
    say(summary, SP_TONE_PLAIN);
}

static void say_pace(struct summary *summary, const struct sp_top_group *group)
{
    struct sp_text *text = &summary->text;
    add_role(text, group->role);
    sp_text_format(text, "%s: ", sp_phase_name(group->phase));
    if (summary->board->groups.count > 1) {
        add_count(text, group->ranks, "rank", "ranks");
        sp_text_add(text, ", ");
    }
    sp_text_format(text, "step %" PRIu64, group->least_step);
    if (group->most_step > group->least_step)
        sp_text_format(text, " to %" PRIu64, group->most_step);
    if (group->dur_ns != SP_ABSENT) {
        sp_text_add(text, ", ");
        sp_text_duration(text, group->dur_ns);
        sp_text_format(text, " a step, %u%% in syncs", sp_percent(group->sync_ns, group->dur_ns));
    }
    if (group->utilisation != SP_ABSENT)
        sp_text_format(text, ", GPU %" PRIu64 "%%", group->utilisation);
    say(summary, SP_TONE_PLAIN);
}

void sp_top_summarise(const struct sp_top_board *board, const char *title, struct sp_screen *screen)
{
    struct summary summary = {.board = board, .screen = screen};
    say_counts(&summary, title);
    if (board->error) {
        sp_text_format(&summary.text, "The folder cannot be read: %s.",
                       sp_error_text(board->error));
        say(&summary, SP_TONE_ALARM);
    }
    SP_VEC_EACH (hang, &board->hangs)
        say_hang(&summary, hang);
    say_state(&summary, SP_TOP_KILLED, "Killed");
    say_state(&summary, SP_TOP_LOST, "Lost");
    say_state(&summary, SP_TOP_UNREADABLE, "Unreadable");
    say_state(&summary, SP_TOP_SILENT, "Silent");
    SP_VEC_EACH (group, &board->groups)
        say_slow(&summary, group);
    say_if_unwatched(&summary);
    say_state(&summary, SP_TOP_ABSENT, "Absent");
    SP_VEC_EACH (group, &board->groups)
        say_pace(&summary, group);
    say_latest_slow_step(&summary);
    if (board->replaced > 0) {
        sp_text_add(&summary.text, "Not shown: ");
        add_count(&summary.text, board->replaced, "process", "processes");
        sp_text_add(&summary.text, " from before a restart.");
        say(&summary, SP_TONE_PLAIN);
    }
    sp_text_free(&summary.text);
}
