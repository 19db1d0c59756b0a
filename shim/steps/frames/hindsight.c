#include "steps/frames/hindsight.h"

#include "base/compiler.h"

/* An input and its labels. Any before those are more likely weights. */
#define INPUT_UPLOADS 2

static bool is_own_move(const struct sp_follower *follower, const struct sp_visit *visit)
{
    return visit->thread == follower->thread && visit->kind <= SP_VISIT_AGAIN;
}

/* Moves `mark` to the thread's visit before it. False at the first loose one. */
static bool step_back(const struct sp_follower *follower, struct sp_mark *mark)
{
    uint64_t oldest = SP_MAX(follower->loose.position, sp_visits_oldest(follower->visits));
    for (uint64_t position = mark->position; position-- > oldest;) {
        const struct sp_visit *visit = sp_visit_at(follower->visits, position);
        if (is_own_move(follower, visit)) {
            *mark = (struct sp_mark){position, *visit};
            return true;
        }
    }
    return false;
}

static struct sp_mark mark_at(const struct sp_follower *follower, uint64_t position)
{
    return (struct sp_mark){position, *sp_visit_at(follower->visits, position)};
}

struct sp_mark sp_hindsight_iteration(const struct sp_follower *follower, const struct sp_site *top,
                                      uint64_t end)
{
    struct sp_mark entry = mark_at(follower, end);
    for (struct sp_mark mark = entry; step_back(follower, &mark); entry = mark) {
        if (mark.visit.site == top->number)
            return mark;
        if (sp_site_precedes(sp_site(mark.visit.site), top))
            return entry;
    }
    return follower->loose;
}

/* After set-up, where nothing is familiar: at the last run of model calls, with its inputs. */
static struct sp_mark first_work(const struct sp_follower *follower, uint64_t end)
{
    struct sp_mark entry = mark_at(follower, end);
    struct sp_effort after = entry.visit.effort;
    for (struct sp_mark mark = entry; step_back(follower, &mark); after = mark.visit.effort) {
        if (mark.visit.effort.products != after.products ||
            mark.visit.effort.forward != after.forward)
            entry = mark;
    }
    struct sp_mark mark = entry;
    for (int i = 0; i < INPUT_UPLOADS && step_back(follower, &mark); i++) {
        if (mark.visit.at.launch == entry.visit.at.launch)
            entry = mark;
    }
    return entry;
}

struct sp_mark sp_hindsight_entry(const struct sp_follower *follower, uint64_t end)
{
    if (follower->captured || follower->turns[SP_PHASE_TRAIN] == 0)
        return first_work(follower, end);
    struct sp_mark entry = mark_at(follower, end);
    for (struct sp_mark mark = entry; step_back(follower, &mark);) {
        if (!sp_lore_has(follower->lore, mark.visit.site, SP_HABIT_HARMLESS))
            entry = mark;
    }
    return entry;
}

void sp_hindsight_mark(const struct sp_follower *follower, uint64_t from, uint64_t end,
                       enum sp_site_habit habit)
{
    for (from = SP_MAX(from, sp_visits_oldest(follower->visits)); from < end; from++) {
        const struct sp_visit *visit = sp_visit_at(follower->visits, from);
        if (is_own_move(follower, visit))
            follower->lore->sites[visit->site].habits |= habit;
    }
}
