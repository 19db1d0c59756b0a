#include "cli/report/incidents.h"

#include "cli/report/phrases.h"

/* Hosts run ahead of their GPUs, and so wait in a later step than the one that is held up. */
#define STEPS_APART 2

int sp_guilt_of(const char *cause)
{
    static const struct {
        const char *cause;
        int guilt;
    } known[] = {{"sync", 0}, {"launch", 0}, {"copy", 0}, {"host_gap", 2}, {"launches", 2}};
    for (size_t i = 0; i < SP_COUNT(known); i++) {
        if (strcmp(cause, known[i].cause) == 0)
            return known[i].guilt;
    }
    return 1;
}

static bool is_same_stall(const struct sp_slow_line *a, const struct sp_slow_line *b)
{
    return strcmp(a->cause, b->cause) == 0 && strcmp(a->place, b->place) == 0;
}

/* Ranks can wait on the host too, as in a barrier: many at one line, for a few at another. */
static void excuse_the_majority(struct sp_incident *incident, size_t processes)
{
    const struct sp_slow_line *leader = NULL;
    size_t votes = 0;
    size_t at_fault = 0;
    SP_VEC_EACH (line, &incident->lines) {
        if (!(*line)->is_at_fault)
            continue;
        at_fault++;
        leader = votes == 0 ? *line : leader;
        votes = is_same_stall(*line, leader) ? votes + 1 : votes - 1;
    }
    size_t alike = 0;
    SP_VEC_EACH (line, &incident->lines)
        alike += leader && (*line)->is_at_fault && is_same_stall(*line, leader);
    if (!leader || alike == at_fault || alike * 2 <= processes)
        return;
    SP_VEC_EACH (line, &incident->lines)
        (*line)->is_at_fault &= !is_same_stall(*line, leader);
}

static void judge(struct sp_incident *incident, size_t processes)
{
    uint64_t most_lost = 0;
    SP_VEC_EACH (line, &incident->lines)
        most_lost = SP_MAX(most_lost, sp_lost_ns(*line));
    /* A short gap does not explain a long wait. */
    int gravest = processes > 1;
    SP_VEC_EACH (line, &incident->lines) {
        if (sp_lost_ns(*line) >= most_lost / 2)
            gravest = SP_MAX(gravest, sp_guilt_of((*line)->cause));
    }
    SP_VEC_EACH (line, &incident->lines)
        (*line)->is_at_fault =
            sp_lost_ns(*line) >= most_lost / 2 && sp_guilt_of((*line)->cause) == gravest;
    excuse_the_majority(incident, processes);
    incident->chief = incident->lines.items[0];
    SP_VEC_EACH (line, &incident->lines) {
        int order = SP_ORDER((*line)->is_at_fault, incident->chief->is_at_fault);
        if (order > 0 || (order == 0 && sp_lost_ns(*line) > sp_lost_ns(incident->chief)))
            incident->chief = *line;
    }
}

static int by_step(const void *left, const void *right)
{
    const struct sp_slow_line *a = *(struct sp_slow_line *const *)left;
    const struct sp_slow_line *b = *(struct sp_slow_line *const *)right;
    int order = strcmp(a->phase, b->phase);
    order = order ? order : SP_ORDER(a->step, b->step);
    order = order ? order : SP_ORDER(a->turn, b->turn);
    return order ? order : SP_ORDER(a->process->rank, b->process->rank);
}

static int by_start(const void *left, const void *right)
{
    const struct sp_slow_line *a = ((const struct sp_incident *)left)->chief;
    const struct sp_slow_line *b = ((const struct sp_incident *)right)->chief;
    return a->start_ns != b->start_ns ? SP_ORDER(a->start_ns, b->start_ns) : by_step(&a, &b);
}

static int by_step_rank_and_time(const void *left, const void *right)
{
    const struct sp_slow_line *a = *(struct sp_slow_line *const *)left;
    const struct sp_slow_line *b = *(struct sp_slow_line *const *)right;
    int order = by_step(left, right);
    return order ? order : SP_ORDER(a->start_ns, b->start_ns);
}

static bool is_same_step(const struct sp_slow_line *a, const struct sp_slow_line *b)
{
    return a->step == b->step && strcmp(a->phase, b->phase) == 0;
}

/* After a recount or a restart, a rank has a step's number again. */
static void number_turns(sp_slow_lines *lines)
{
    SP_SORT(lines, by_step_rank_and_time);
    for (size_t i = 1; i < lines->count; i++) {
        const struct sp_slow_line *last = lines->items[i - 1];
        struct sp_slow_line *line = lines->items[i];
        if (is_same_step(last, line) && last->process->rank == line->process->rank)
            line->turn = last->turn + 1;
    }
}

static bool are_neighbours(const struct sp_slow_line *a, const struct sp_slow_line *b)
{
    return a->is_at_fault != b->is_at_fault && b->step - a->step <= STEPS_APART &&
           strcmp(a->phase, b->phase) == 0 && sp_lost_ns(a) >= sp_lost_ns(b) / 2 &&
           sp_lost_ns(b) >= sp_lost_ns(a) / 2;
}

static bool do_overlap(const struct sp_slow_line *a, const struct sp_slow_line *b)
{
    uint64_t end = SP_MIN(a->start_ns + a->dur_ns, b->start_ns + b->dur_ns);
    return a->start_ns > 0 && end > b->start_ns &&
           end - b->start_ns > SP_MAX(a->dur_ns, b->dur_ns) / 2;
}

/* Joins incidents that follow each other in the list, unless some rank must be in both. */
static void join(sp_incidents *incidents, size_t processes,
                 bool (*are_one)(const struct sp_slow_line *a, const struct sp_slow_line *b))
{
    size_t kept = 0;
    SP_VEC_EACH (incident, incidents) {
        struct sp_incident *last = &incidents->items[kept - (kept > 0)];
        if (kept == 0 || last->lines.count + incident->lines.count > processes ||
            last->chief->process == incident->chief->process ||
            !are_one(last->chief, incident->chief)) {
            incidents->items[kept++] = *incident;
            continue;
        }
        SP_VEC_EACH (line, &incident->lines)
            SP_APPEND(&last->lines, *line);
        SP_VEC_FREE(&incident->lines);
        last->chief = last->chief->is_at_fault ? last->chief : incident->chief;
    }
    incidents->count = kept;
    SP_VEC_EACH (incident, incidents)
        judge(incident, processes);
}

sp_incidents sp_incidents_of(sp_slow_lines *lines, size_t processes)
{
    number_turns(lines);
    SP_SORT(lines, by_step);
    sp_incidents incidents = {0};
    for (size_t first = 0, next = 0; first < lines->count; first = next) {
        struct sp_incident incident = {0};
        const struct sp_slow_line *head = lines->items[first];
        do
            SP_APPEND(&incident.lines, lines->items[next]);
        while (++next < lines->count && is_same_step(head, lines->items[next]) &&
               head->turn == lines->items[next]->turn);
        judge(&incident, processes);
        SP_APPEND(&incidents, incident);
    }
    /* Steps first, since they need no clocks to agree. */
    join(&incidents, processes, are_neighbours);
    SP_SORT(&incidents, by_start);
    join(&incidents, processes, do_overlap);
    return incidents;
}
