#include "cli/top/board.h"

#include "base/clock.h"
#include "base/order.h"
#include "cli/report/phrases.h"
#include "cli/top/hang.h"
#include "cli/top/lag.h"

#define SHORTEST_SILENCE (10 * SP_SECOND)
#define SILENT_STEPS 5
/* Three times the longest that the library lets pass between `gpu` lines. */
#define GPU_LINES_OVERDUE (30 * SP_SECOND)
/* A damaged ledger may claim any world size. */
#define MOST_ABSENT_ROWS 65536

const char *sp_top_state_word(enum sp_top_state state)
{
    static const char *const words[] = {
#define SP_STATE(id, word) word,
#include "cli/top/states.def"
    };
    return words[state];
}

/* A pause that has been seen lately, as for a checkpoint, is no silence. Set-up does not count. */
static uint64_t patience_with(const struct sp_top_row *row)
{
    uint64_t patience =
        SP_MAX(SHORTEST_SILENCE, row->steps->count ? SILENT_STEPS * row->dur_ns : 0);
    for (size_t age = 0; age < row->steps->count; age++) {
        const struct sp_live_step *step = sp_live_step(row->steps, age);
        if (step->number > 1)
            patience = SP_MAX(patience, 2 * step->dur_ns);
    }
    return patience;
}

static enum sp_top_state state_of(const struct sp_top_row *row)
{
    static const enum sp_top_state ends[] = {
        [SP_LIVE_EXITED] = SP_TOP_ENDED,
        [SP_LIVE_SPENT] = SP_TOP_UNWATCHED,
        [SP_LIVE_LEFT_OUT] = SP_TOP_LEFT_OUT,
    };
    const struct sp_live_ledger *ledger = row->ledger;
    const struct sp_live_process *process = &ledger->process;
    if (process->end != SP_LIVE_GOING)
        return ends[process->end];
    if (ledger->error)
        return SP_TOP_UNREADABLE;
    if (ledger->is_dead)
        return SP_TOP_KILLED;
    bool is_lost = process->gpu_count > 0 && ledger->quiet_ns > GPU_LINES_OVERDUE;
    if (process->wait.kind == SP_WAIT_HANG && !is_lost)
        return SP_TOP_BLOCKED;
    if (row->steps && row->stepless_ns <= patience_with(row))
        return SP_TOP_RUNNING;
    if (is_lost)
        return SP_TOP_LOST;
    if (!row->steps)
        return SP_TOP_STARTING;
    return !process->is_watched && process->has_window ? SP_TOP_UNWATCHED : SP_TOP_SILENT;
}

static void add_up_gpus(struct sp_top_row *row)
{
    const struct sp_live_process *process = &row->ledger->process;
    uint64_t percents = 0;
    uint64_t count = 0;
    for (const struct sp_live_gpu *gpu = process->gpus; gpu < process->gpus + process->gpu_count;
         gpu++) {
        uint64_t age = process->written_ns - SP_MIN(process->written_ns, gpu->time_ns);
        if (age + row->ledger->quiet_ns > GPU_LINES_OVERDUE)
            continue;
        if (gpu->utilisation != SP_ABSENT) {
            percents += gpu->utilisation;
            row->utilisation = percents / ++count;
        }
        if (gpu->memory_mib != SP_ABSENT)
            row->memory_mib =
                gpu->memory_mib + (row->memory_mib == SP_ABSENT ? 0 : row->memory_mib);
    }
}

static struct sp_top_row absent_row(const char *role, uint64_t rank)
{
    struct sp_top_row row = {.rank = rank, .role = role, .host = "", .state = SP_TOP_ABSENT};
    row.step = row.dur_ns = row.sync_ns = row.utilisation = row.memory_mib = SP_ABSENT;
    return row;
}

static struct sp_top_row row_of(const struct sp_live_ledger *ledger)
{
    const struct sp_live_process *process = &ledger->process;
    const struct sp_live_phase *steps = &process->phases[process->phase];
    struct sp_top_row row = absent_row(sp_text_string(&process->role), ledger->rank);
    row.ledger = ledger;
    row.host = sp_text_string(&process->host);
    row.phase = process->phase;
    row.stepless_ns = sp_live_stepless_ns(ledger);
    if (steps->last_step > 0) {
        row.steps = steps;
        row.step = steps->last_step;
    }
    if (row.steps && steps->count > 0) {
        struct sp_live_step usual = sp_live_usual_step(steps, SP_TOP_RECENT);
        row.dur_ns = usual.dur_ns;
        row.sync_ns = usual.sync_ns;
    }
    row.state = state_of(&row);
    if (process->end == SP_LIVE_GOING && !ledger->is_dead)
        add_up_gpus(&row);
    return row;
}

static int by_role_and_rank(const void *left, const void *right)
{
    const struct sp_top_row *a = left;
    const struct sp_top_row *b = right;
    int roles = strcmp(a->role, b->role);
    if (roles != 0)
        return roles;
    return a->rank != b->rank ? SP_ORDER(a->rank, b->rank) : SP_ORDER(a->place, b->place);
}

/* As after a restart. A process that its rank starts while it goes on is no successor. */
static bool is_succeeded_by(const struct sp_top_row *row, const struct sp_top_row *other)
{
    const struct sp_live_process *process = &row->ledger->process;
    bool is_over = process->end != SP_LIVE_GOING || row->state == SP_TOP_KILLED ||
                   row->state == SP_TOP_LOST ||
                   (row->state == SP_TOP_SILENT && strcmp(row->host, other->host) != 0);
    return is_over && process->is_described &&
           other->ledger->process.started_ns > process->written_ns;
}

static void drop_replaced(struct sp_top_board *board)
{
    struct sp_top_row *rows = board->rows.items;
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < board->rows.count; first = end) {
        struct sp_top_row newest = rows[first];
        for (; end < board->rows.count && rows[end].rank == newest.rank &&
               strcmp(rows[end].role, newest.role) == 0;
             end++) {
            if (rows[end].ledger->process.started_ns > newest.ledger->process.started_ns)
                newest = rows[end];
        }
        for (size_t i = first; i < end; i++) {
            if (rows[i].ledger == newest.ledger || !is_succeeded_by(&rows[i], &newest))
                rows[kept++] = rows[i];
        }
    }
    board->replaced = board->rows.count - kept;
    board->rows.count = kept;
}

static void add_absent(struct sp_top_board *board, const char *asked_for)
{
    size_t count = board->rows.count;
    for (size_t at = 0; at < count;) {
        const char *role = board->rows.items[at].role;
        sp_rank_list present = {0};
        struct sp_roll_call call = {.present = &present, .asked_for = asked_for};
        for (; at < count && strcmp(board->rows.items[at].role, role) == 0; at++) {
            const struct sp_top_row *row = &board->rows.items[at];
            SP_APPEND(&present, row->rank);
            call.world_size = SP_MAX(call.world_size, row->ledger->process.world_size);
        }
        struct sp_attendance attendance = {0};
        if (call.world_size > 0 && call.world_size <= MOST_ABSENT_ROWS &&
            !sp_attendance_take(&call, &attendance))
            sp_out_of_memory();
        SP_VEC_EACH (rank, &attendance.missing)
            SP_APPEND(&board->rows, absent_row(role, *rank));
        SP_VEC_FREE(&attendance.missing);
        SP_VEC_FREE(&attendance.duplicates);
        SP_VEC_FREE(&present);
    }
}

/* Of one member of the rows, where it is known. */
static uint64_t median(const sp_top_rows *rows, size_t offset)
{
    SP_VEC(uint64_t) values = {0};
    SP_VEC_EACH (row, rows) {
        uint64_t value = 0;
        memcpy(&value, (const char *)*row + offset, sizeof value);
        if (value != SP_ABSENT)
            SP_APPEND(&values, value);
    }
    uint64_t middle = values.count ? sp_median_of(values.items, values.count) : SP_ABSENT;
    SP_VEC_FREE(&values);
    return middle;
}

#define MEDIAN(rows, member) median(rows, offsetof(struct sp_top_row, member))

static void add_group(struct sp_top_board *board, size_t first, size_t end, enum sp_phase phase)
{
    struct sp_top_group group = {board->rows.items[first].role, phase, .least_step = SP_ABSENT};
    sp_top_rows members = {0};
    for (struct sp_top_row *row = board->rows.items + first; row < board->rows.items + end; row++) {
        if (!sp_top_is_in(row, &group))
            continue;
        SP_APPEND(&members, row);
        group.least_step = SP_MIN(group.least_step, row->step);
        group.most_step = SP_MAX(group.most_step, row->step);
    }
    if (members.count == 0)
        return;
    group.ranks = members.count;
    group.dur_ns = MEDIAN(&members, dur_ns);
    group.sync_ns = MEDIAN(&members, sync_ns);
    group.utilisation = MEDIAN(&members, utilisation);
    SP_VEC_EACH (row, &members)
        (*row)->peers_ns = group.dur_ns;
    sp_top_find_lag(&members);
    SP_APPEND(&board->groups, group);
    SP_VEC_FREE(&members);
}

static void add_groups(struct sp_top_board *board)
{
    const struct sp_top_row *rows = board->rows.items;
    for (size_t first = 0, end = 0; first < board->rows.count; first = end) {
        while (end < board->rows.count && strcmp(rows[end].role, rows[first].role) == 0)
            end++;
        for (enum sp_phase phase = 0; phase < SP_PHASE_COUNT; phase++)
            add_group(board, first, end, phase);
        sp_top_find_hang(board, first, end);
    }
}

static void put_in_order(struct sp_top_board *board)
{
    for (size_t i = 0; i < board->rows.count; i++)
        board->rows.items[i].place = i;
    SP_SORT(&board->rows, by_role_and_rank);
    for (size_t i = 0; i < board->rows.count; i++)
        board->rows.items[i].place = i;
}

static void forget_hangs(struct sp_top_board *board)
{
    SP_VEC_EACH (hang, &board->hangs)
        SP_VEC_FREE(&hang->waiters);
    SP_VEC_FREE(&board->hangs);
}

void sp_top_board_fill(struct sp_top_board *board, const struct sp_live *live)
{
    board->rows.count = board->groups.count = 0;
    forget_hangs(board);
    board->error = live->error;
    SP_VEC_EACH (ledger, &live->ledgers)
        SP_APPEND(&board->rows, row_of(*ledger));
    put_in_order(board);
    drop_replaced(board);
    if (!live->only_stem)
        add_absent(board, live->ranks);
    put_in_order(board);
    add_groups(board);
    memset(board->counts, 0, sizeof board->counts);
    SP_VEC_EACH (row, &board->rows)
        board->counts[row->state]++;
}

void sp_top_board_free(struct sp_top_board *board)
{
    forget_hangs(board);
    SP_VEC_FREE(&board->rows);
    SP_VEC_FREE(&board->groups);
}
