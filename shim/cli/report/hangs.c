/* Puts the processes' `hang` and `quiet` lines together, role by role. */
#include "cli/report/phrases.h"
#include "cli/report/stages.h"
#include "settings/processes.h"
#include "trace/ledger.h"

/* A damaged ledger may claim any world size. */
#define LARGEST_WORLD 65536
/* Hosts run ahead of their GPUs, and so wait in a later step than the one that is held up. */
#define STEPS_APART 2

typedef SP_VEC(const struct sp_process *) process_list;

struct past_wait {
    const struct sp_wait *wait;
    const struct sp_process *process;
};

typedef SP_VEC(struct past_wait) past_waits;

static struct sp_waiter lineless(const struct sp_process *process, uint64_t rank,
                                 enum sp_stance stance)
{
    return (struct sp_waiter){
        .rank = rank, .stance = stance, .phase = "", .step = SP_ABSENT, .owner = process};
}

/* `blocked` may be NULL. Only a host's own times are compared. */
static struct sp_waiter waiter_now(const struct sp_process *process,
                                   const struct sp_process *blocked)
{
    const struct sp_wait *wait = &process->wait;
    if (wait->kind != SP_WAIT_NONE) {
        struct sp_waiter waiter = sp_waiter_in(wait, process->rank, process);
        if (wait->since_ns > 0)
            waiter.waited_ns = process->written_ns - wait->since_ns;
        return waiter;
    }
    enum sp_stance stance = process->is_dead ? SP_STANCE_KILLED : SP_STANCE_SILENT;
    struct sp_waiter waiter =
        lineless(process, process->rank, *process->ending ? SP_STANCE_EXITED : stance);
    waiter.phase = process->last_phase;
    waiter.step = process->last_step;
    waiter.goes_on = blocked && strcmp(blocked->host, process->host) == 0 &&
                     process->step_began_ns > blocked->wait.since_ns + blocked->wait.waited_ns;
    return waiter;
}

static bool is_watched(const struct sp_process *process)
{
    return strcmp(process->ending, SP_END_SPENT) != 0 && !strstr(process->ending, SP_END_LEFT_OUT);
}

/* Of one rank's processes, in the order of their starts: the one that was the rank at `when_ns`. */
static const struct sp_process *holder_of(const struct sp_process *const *first,
                                          const struct sp_process *const *end, uint64_t when_ns)
{
    const struct sp_process *holder = *first;
    for (const struct sp_process *const *next = first + 1; next < end; next++) {
        bool is_restart = (*next)->started_ns > holder->written_ns;
        bool says_more = (*next)->wait.kind == SP_WAIT_HANG ||
                         (holder->wait.kind == SP_WAIT_NONE && (*next)->wait.kind != SP_WAIT_NONE);
        if ((*next)->started_ns <= when_ns && (is_restart || says_more))
            holder = *next;
    }
    return holder;
}

static void add_absent(const struct sp_report *report, const process_list *role,
                       sp_waiters *waiters)
{
    sp_rank_list present = {0};
    struct sp_roll_call call = {.present = &present, .asked_for = report->inputs.ranks};
    SP_VEC_EACH (process, role) {
        SP_APPEND(&present, (*process)->rank);
        if ((*process)->world_size <= LARGEST_WORLD)
            call.world_size = SP_MAX(call.world_size, (*process)->world_size);
    }
    if (*role->items[0]->ranks_setting)
        (void)sp_parse_ranks(role->items[0]->ranks_setting, &call.profiled);
    struct sp_attendance attendance = {0};
    if (call.world_size > 0 && !report->inputs.is_one_file &&
        !sp_attendance_take(&call, &attendance))
        sp_out_of_memory();
    SP_VEC_EACH (rank, &attendance.missing)
        SP_APPEND(waiters, lineless(NULL, *rank, SP_STANCE_ABSENT));
    SP_VEC_FREE(&attendance.missing);
    SP_VEC_FREE(&attendance.duplicates);
    SP_VEC_FREE(&present);
}

/* False if it is no hang. */
static bool judge(struct sp_hang *hang)
{
    hang->laggard = sp_laggard_find(&hang->waiters);
    if (hang->laggard.reason == SP_LAGGARD_NO_HANG)
        return false;
    hang->occurrences = 1;
    SP_VEC_EACH (waiter, &hang->waiters) {
        if (waiter->is_named)
            SP_APPEND(&hang->named, waiter->rank);
        if (waiter->stance == SP_STANCE_BLOCKED)
            SP_APPEND(&hang->blocked, waiter->rank);
        if (waiter->stance == hang->laggard.typical->stance)
            hang->waited_ns = SP_MAX(hang->waited_ns, waiter->waited_ns);
    }
    sp_rank_list_settle(&hang->named);
    sp_rank_list_settle(&hang->blocked);
    return true;
}

static void add_standing(struct sp_report *report, const process_list *role)
{
    const struct sp_process *latest = NULL; /* of the blocked */
    SP_VEC_EACH (process, role) {
        if ((*process)->wait.kind == SP_WAIT_HANG &&
            (!latest || (*process)->written_ns > latest->written_ns))
            latest = *process;
    }
    uint64_t when_ns = latest ? latest->written_ns : UINT64_MAX;
    struct sp_hang hang = {.role = role->items[0]->role};
    const struct sp_process *const *end = role->items + role->count;
    for (const struct sp_process *const *first = role->items, *const *next = first; first < end;
         first = next) {
        while (next < end && (*next)->rank == (*first)->rank)
            next++;
        const struct sp_process *holder = holder_of(first, next, when_ns);
        hang.is_restarted |= holder->wait.kind == SP_WAIT_HANG && next[-1]->started_ns > when_ns;
        if (is_watched(holder))
            SP_APPEND(&hang.waiters, waiter_now(holder, latest));
    }
    if (latest)
        add_absent(report, role, &hang.waiters);
    if (judge(&hang))
        SP_APPEND(&report->alarms.hangs, hang);
    else
        SP_VEC_FREE(&hang.waiters);
}

static int by_step_and_time(const void *left, const void *right)
{
    const struct sp_wait *a = ((const struct past_wait *)left)->wait;
    const struct sp_wait *b = ((const struct past_wait *)right)->wait;
    int order = strcmp(sp_text_string(&a->phase), sp_text_string(&b->phase));
    order = order ? order : SP_ORDER(a->step, b->step);
    return order ? order : SP_ORDER(a->since_ns, b->since_ns);
}

/* Steps need no clocks to agree, so times only add to them. */
static bool are_of_one_hang(const struct sp_wait *a, const struct sp_wait *b)
{
    if (a->step != SP_ABSENT && b->step - a->step <= STEPS_APART &&
        sp_text_is(&a->phase, sp_text_string(&b->phase)))
        return true;
    return a->since_ns < b->since_ns + b->waited_ns && b->since_ns < a->since_ns + a->waited_ns;
}

/* Those with the same ranks named are one entry, which tells of the longest. */
static void add_past(struct sp_report *report, struct sp_hang *hang, struct sp_map *known)
{
    uint64_t key = sp_laggard_is_mismatch(&hang->laggard);
    SP_VEC_EACH (rank, &hang->named)
        key = key * UINT64_C(0x100000001b3) + *rank + 2;
    size_t *number = sp_map_put(known, key >> 1);
    if (!number)
        sp_out_of_memory();
    if (*number == 0) {
        SP_APPEND(&report->alarms.hangs, *hang);
        *number = report->alarms.hangs.count;
        return;
    }
    struct sp_hang *kept = &report->alarms.hangs.items[*number - 1];
    hang->occurrences = ++kept->occurrences;
    struct sp_hang dropped = hang->waited_ns > kept->waited_ns ? *kept : *hang;
    if (hang->waited_ns > kept->waited_ns)
        *kept = *hang;
    SP_VEC_FREE(&dropped.waiters);
    SP_VEC_FREE(&dropped.named);
    SP_VEC_FREE(&dropped.blocked);
}

static uint64_t *mark_of(struct sp_map *marks, uint64_t rank)
{
    uint64_t *mark = sp_map_put(marks, rank & INT64_MAX);
    if (!mark)
        sp_out_of_memory();
    return mark;
}

static void add_resumed(struct sp_report *report, const process_list *role)
{
    past_waits waits = {0};
    SP_VEC_EACH (process, role) {
        SP_VEC_EACH (wait, &(*process)->past_waits)
            SP_APPEND(&waits, ((struct past_wait){wait, *process}));
    }
    SP_SORT(&waits, by_step_and_time);
    struct sp_map known = SP_MAP_OF(size_t);
    struct sp_map marks = SP_MAP_OF(uint64_t); /* by rank, the latest hang that it is part of */
    for (size_t first = 0, next = 0; first < waits.count; first = next) {
        struct sp_hang hang = {.role = role->items[0]->role, .has_resumed = true};
        bool is_blocked = false;
        for (; next < waits.count; next++) {
            const struct past_wait *each = &waits.items[next];
            uint64_t *mark = mark_of(&marks, each->process->rank);
            if (next > first &&
                (*mark == first + 1 || !are_of_one_hang(waits.items[first].wait, each->wait)))
                break;
            *mark = first + 1;
            is_blocked |= each->wait->kind == SP_WAIT_HANG;
            SP_APPEND(&hang.waiters, sp_waiter_in(each->wait, each->process->rank, each->process));
        }
        /* A rank that was stopped wrote nothing. Looking only if most have keeps this linear. */
        for (size_t i = 0; (next - first) * 2 >= role->count && i < role->count; i++) {
            const struct sp_process *process = role->items[i];
            uint64_t *mark = mark_of(&marks, process->rank);
            if (*mark != first + 1 && is_watched(process))
                SP_APPEND(&hang.waiters, lineless(process, process->rank, SP_STANCE_SILENT));
            *mark = first + 1;
        }
        if (is_blocked && judge(&hang))
            add_past(report, &hang, &known);
        else
            SP_VEC_FREE(&hang.waiters);
    }
    sp_map_clear(&known);
    sp_map_clear(&marks);
    SP_VEC_FREE(&waits);
}

static int by_role_rank_and_start(const void *left, const void *right)
{
    const struct sp_process *a = *(const struct sp_process *const *)left;
    const struct sp_process *b = *(const struct sp_process *const *)right;
    int order = strcmp(a->role, b->role);
    order = order ? order : SP_ORDER(a->rank, b->rank);
    return order ? order : SP_ORDER(a->started_ns, b->started_ns);
}

static int gravest_first(const void *left, const void *right)
{
    const struct sp_hang *a = left;
    const struct sp_hang *b = right;
    int order = SP_ORDER(a->has_resumed, b->has_resumed);
    order = order ? order : SP_ORDER(a->blocked.count == 0, b->blocked.count == 0);
    order = order ? order : SP_ORDER(b->waited_ns, a->waited_ns);
    return order ? order : strcmp(a->role, b->role);
}

void sp_report_find_hangs(struct sp_report *report)
{
    process_list all = {0};
    SP_VEC_EACH (process, &report->processes)
        SP_APPEND(&all, *process);
    SP_SORT(&all, by_role_rank_and_start);
    size_t roles = 0;
    for (size_t first = 0, next = 0; first < all.count; first = next, roles++) {
        while (next < all.count && strcmp(all.items[next]->role, all.items[first]->role) == 0)
            next++;
        process_list role = {all.items + first, next - first, 0};
        add_standing(report, &role);
        add_resumed(report, &role);
    }
    SP_VEC_FREE(&all);
    SP_SORT(&report->alarms.hangs, gravest_first);
    SP_VEC_EACH (hang, &report->alarms.hangs)
        sp_hang_word(hang, roles > 1);
}
