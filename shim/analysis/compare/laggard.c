#include "analysis/compare/laggard.h"

/* Without steps, counts that differ by over this part of the larger are not of the same work. */
#define LIKE_COUNTS 10

/* By how far ranks have got: the first of these that can be used and that tells them apart. */
enum measure {
    COLLECTIVES,
    STEP,
    LAUNCHES,
};

struct survey {
    sp_waiters *waiters;
    size_t blocked, waiting;        /* the second with the quiet ones */
    const char *phase;              /* of a blocked rank */
    uint64_t first_step, last_step; /* of the blocked ranks; the last is 0 if none has one */
    bool has_collectives;
};

struct spread {
    const struct sp_waiter *least, *most; /* NULL if some rank has no figure */
    size_t at_least;
};

static uint64_t figure(const struct survey *survey, const struct sp_waiter *waiter,
                       enum measure measure)
{
    if (measure == STEP)
        return strcmp(waiter->phase, survey->phase) == 0 ? waiter->step : SP_ABSENT;
    return measure == COLLECTIVES ? waiter->wait->collectives : waiter->wait->launches;
}

static struct survey survey_of(sp_waiters *waiters)
{
    struct survey survey = {.waiters = waiters, .phase = "", .first_step = SP_ABSENT};
    SP_VEC_EACH (waiter, waiters) {
        waiter->is_named = false;
        survey.waiting += waiter->wait != NULL;
        survey.has_collectives |= waiter->wait && !waiter->wait->collectives_are_old;
        if (waiter->stance != SP_STANCE_BLOCKED)
            continue;
        survey.blocked++;
        survey.phase = *survey.phase ? survey.phase : waiter->phase;
        if (figure(&survey, waiter, STEP) != SP_ABSENT) {
            survey.first_step = SP_MIN(survey.first_step, waiter->step);
            survey.last_step = SP_MAX(survey.last_step, waiter->step);
        }
    }
    return survey;
}

/* Over the ranks that are blocked or quiet. */
static struct spread spread_of(const struct survey *survey, enum measure measure)
{
    struct spread spread = {0};
    SP_VEC_EACH (waiter, survey->waiters) {
        if (!waiter->wait)
            continue;
        uint64_t own = figure(survey, waiter, measure);
        if (own == SP_ABSENT)
            return (struct spread){0};
        if (!spread.least || own < figure(survey, spread.least, measure)) {
            spread.least = waiter;
            spread.at_least = 0;
        }
        spread.at_least += own == figure(survey, spread.least, measure);
        if (!spread.most || own > figure(survey, spread.most, measure))
            spread.most = waiter;
    }
    return spread;
}

/* Ranks that do the same work differ by no more than their steps explain. Pipeline stages do. */
static bool is_of_like_work(const struct survey *survey, const struct spread *spread,
                            enum measure measure)
{
    if (!spread->least || !spread->most)
        return false;
    uint64_t most = figure(survey, spread->most, measure);
    uint64_t gap = most - figure(survey, spread->least, measure);
    uint64_t step = spread->most->step;
    if (measure == STEP || gap <= 1)
        return true;
    if (step == SP_ABSENT || step < 2)
        return gap <= most / LIKE_COUNTS;
    uint64_t steps_apart = step - SP_MIN(step, spread->least->step);
    return (gap - 1) / (most / (step - 1) + 1) <= steps_apart;
}

static bool are_few(size_t count, size_t of)
{
    return count > 0 && count * 2 <= of;
}

static size_t count_named(const sp_waiters *waiters)
{
    size_t named = 0;
    SP_VEC_EACH (waiter, waiters)
        named += waiter->is_named;
    return named;
}

static void name_none(sp_waiters *waiters)
{
    SP_VEC_EACH (waiter, waiters)
        waiter->is_named = false;
}

static void name_by(const struct survey *survey, const struct spread *spread, enum measure measure,
                    bool the_least)
{
    uint64_t least = figure(survey, spread->least, measure);
    SP_VEC_EACH (waiter, survey->waiters)
        waiter->is_named = waiter->wait && (figure(survey, waiter, measure) == least) == the_least;
}

/* Below 0 if it has got less far than the blocked ranks, and above if it has got further. */
static int lead_of(const struct survey *survey, const struct sp_waiter *waiter,
                   const struct spread *collectives)
{
    if (waiter->goes_on)
        return 1;
    if (waiter->wait && collectives && collectives->at_least < survey->waiting)
        return waiter->wait->collectives == collectives->least->wait->collectives ? -1 : 1;
    uint64_t step = figure(survey, waiter, STEP);
    if (step == SP_ABSENT || survey->last_step == 0)
        return 0;
    if (step > survey->last_step)
        return 1;
    /* With no line of its own, it may be in the step after the one that it ended. */
    return step + (waiter->stance > SP_STANCE_EXITED) < survey->first_step ? -1 : 0;
}

/*
 * Of the ranks whose stance is in that range: those that are behind, or else those that are level.
 * Most ranks are named only if collectives show that they wait for each other, and never for want
 * of a line.
 */
static bool name_unblocked(const struct survey *survey, enum sp_stance first, enum sp_stance last)
{
    struct spread spread = spread_of(survey, COLLECTIVES);
    bool by_collectives = survey->has_collectives && is_of_like_work(survey, &spread, COLLECTIVES);
    for (int lead = -1; lead <= 0; lead++) {
        SP_VEC_EACH (waiter, survey->waiters) {

            int own = lead_of(survey, waiter, by_collectives ? &spread : NULL);
            waiter->is_named = waiter->stance >= first && waiter->stance <= last && own <= lead;
        }
        size_t named = count_named(survey->waiters);
        if (lead < 0 && survey->has_collectives && last < SP_STANCE_SILENT
                ? named > 0
                : are_few(named, survey->waiters->count))
            return true;
    }
    name_none(survey->waiters);
    return false;
}

static bool name_left_behind(const struct survey *survey)
{
    size_t ahead = 0;
    SP_VEC_EACH (waiter, survey->waiters) {
        if (waiter->stance == SP_STANCE_BLOCKED || waiter->stance == SP_STANCE_ABSENT)
            continue;
        if (waiter->wait || lead_of(survey, waiter, NULL) <= 0)
            return false;
        ahead++;
    }
    SP_VEC_EACH (waiter, survey->waiters)
        waiter->is_named = ahead > 0 && waiter->stance == SP_STANCE_BLOCKED;
    return ahead > 0;
}

static bool is_alike(const struct sp_waiter *a, const struct sp_waiter *b, bool by_collective)
{
    if (by_collective)
        return sp_text_is(&a->wait->collective, sp_text_string(&b->wait->collective));
    return sp_text_is(&a->wait->call, sp_text_string(&b->wait->call)) &&
           sp_text_is(&a->wait->at, sp_text_string(&b->wait->at));
}

/* Boyer and Moore's vote among those of a stance: one of the majority, if there is a majority. */
static const struct sp_waiter *commonest(const sp_waiters *waiters, enum sp_stance stance,
                                         bool is_named, bool by_collective)
{
    const struct sp_waiter *leader = NULL;
    size_t votes = 0;
    SP_VEC_EACH (waiter, waiters) {
        if (waiter->stance != stance || waiter->is_named != is_named)
            continue;
        leader = votes == 0 ? waiter : leader;
        votes = is_alike(waiter, leader, by_collective) ? votes + 1 : votes - 1;
    }
    return leader;
}

static bool name_other_collective(const struct survey *survey)
{
    const struct sp_waiter *usual = commonest(survey->waiters, SP_STANCE_BLOCKED, false, true);
    SP_VEC_EACH (waiter, survey->waiters)
        waiter->is_named = usual && waiter->wait && !is_alike(waiter, usual, true);
    return count_named(survey->waiters) > 0;
}

static enum sp_laggard_reason compare_collectives(const struct survey *survey)
{
    struct spread spread = spread_of(survey, COLLECTIVES);
    if (!is_of_like_work(survey, &spread, COLLECTIVES))
        return SP_LAGGARD_UNLIKE_COUNTS;
    if (spread.at_least == survey->waiting)
        return name_other_collective(survey) ? SP_LAGGARD_OTHER_COLLECTIVE
                                             : SP_LAGGARD_SAME_COLLECTIVE;
    bool are_behind = are_few(spread.at_least, survey->waiting);
    name_by(survey, &spread, COLLECTIVES, are_behind);
    return are_behind ? SP_LAGGARD_FEWER_COLLECTIVES : SP_LAGGARD_EXTRA_COLLECTIVES;
}

static enum sp_laggard_reason compare_steps_and_launches(const struct survey *survey)
{
    for (enum measure measure = STEP; measure <= LAUNCHES; measure++) {
        struct spread spread = spread_of(survey, measure);
        if (are_few(spread.at_least, survey->waiting) &&
            is_of_like_work(survey, &spread, measure)) {
            name_by(survey, &spread, measure, true);
            return measure == STEP ? SP_LAGGARD_EARLIER_STEP : SP_LAGGARD_FEWER_LAUNCHES;
        }
    }
    return SP_LAGGARD_NO_COLLECTIVES;
}

/* Replicas of an idle server differ too, so the others must all agree. */
static enum sp_laggard_reason suspect(const struct survey *survey)
{
    struct spread spread = spread_of(survey, COLLECTIVES);
    size_t count = survey->waiters->count;
    if (survey->waiting < count || !survey->has_collectives || !are_few(spread.at_least, count) ||
        (spread.at_least > 1 && spread.at_least * 2 == count) ||
        !is_of_like_work(survey, &spread, COLLECTIVES))
        return SP_LAGGARD_NO_HANG;
    size_t at_most = 0;
    SP_VEC_EACH (waiter, survey->waiters)
        at_most += waiter->wait->collectives == spread.most->wait->collectives;
    if (at_most + spread.at_least < count)
        return SP_LAGGARD_NO_HANG;
    name_by(survey, &spread, COLLECTIVES, true);
    return SP_LAGGARD_SUSPECTED;
}

static enum sp_laggard_reason reason_for(const struct survey *survey)
{
    size_t count = survey->waiters->count;
    if (survey->blocked == 0)
        return suspect(survey);
    if (count == 1)
        return SP_LAGGARD_ALONE;
    /* A silent rank's line may only be on its way, so it comes after those that are known. */
    if (name_unblocked(survey, SP_STANCE_QUIET, SP_STANCE_KILLED) ||
        name_unblocked(survey, SP_STANCE_SILENT, SP_STANCE_SILENT))
        return SP_LAGGARD_NOT_BLOCKED;
    if (name_left_behind(survey))
        return SP_LAGGARD_LEFT_BEHIND;
    enum sp_laggard_reason reason =
        survey->has_collectives ? compare_collectives(survey) : compare_steps_and_launches(survey);
    if (reason < SP_LAGGARD_ALONE)
        return reason;
    /* Half of the ranks are sooner a node that writes elsewhere. */
    if (name_unblocked(survey, SP_STANCE_ABSENT, SP_STANCE_ABSENT) &&
        (count == 2 || count_named(survey->waiters) * 2 < count))
        return SP_LAGGARD_NOT_BLOCKED;
    name_none(survey->waiters);
    return survey->waiting < count ? SP_LAGGARD_TOO_FEW_LINES : reason;
}

struct sp_waiter sp_waiter_in(const struct sp_wait *wait, uint64_t rank, const void *owner)
{
    return (struct sp_waiter){
        .rank = rank,
        .stance = wait->kind == SP_WAIT_HANG ? SP_STANCE_BLOCKED : SP_STANCE_QUIET,
        .wait = wait,
        .waited_ns = wait->waited_ns,
        .phase = sp_text_string(&wait->phase),
        .step = wait->step,
        .owner = owner,
    };
}

struct sp_laggard sp_laggard_find(sp_waiters *waiters)
{
    struct survey survey = survey_of(waiters);
    struct sp_laggard laggard = {.reason = reason_for(&survey), .blocked = survey.blocked};
    laggard.named = count_named(waiters);
    enum sp_stance stance = survey.blocked > 0 ? SP_STANCE_BLOCKED : SP_STANCE_QUIET;
    laggard.typical = commonest(waiters, stance, false, false);
    if (!laggard.typical)
        laggard.typical = commonest(waiters, stance, true, false);
    return laggard;
}
