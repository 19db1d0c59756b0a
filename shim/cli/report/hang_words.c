#include "analysis/compare/laggard_words.h"
#include "cli/paths.h"
#include "cli/report/alarms.h"
#include "cli/report/phrases.h"

#include <ctype.h>
#include <inttypes.h>

#define MOST_DETAILED 3

static const char *capitalised(const char *phrase)
{
    return sp_format("%c%s", toupper((unsigned char)*phrase), phrase + 1);
}

static const char *ranks_of(const struct sp_hang *hang, const sp_rank_list *ranks)
{
    return sp_format("%s%s%s", sp_shown(hang->role), *hang->role ? " " : "",
                     sp_ranks_phrase(ranks));
}

static const char *step_of(const struct sp_waiter *waiter)
{
    if (waiter->step == SP_ABSENT)
        return "";
    return sp_format(" in %s step %" PRIu64, sp_shown(waiter->phase), waiter->step);
}

static const char *standing_headline(const struct sp_hang *hang)
{
    const struct sp_laggard *laggard = &hang->laggard;
    const char *named = ranks_of(hang, &hang->named);
    const char *blocked = sp_format("%s %s blocked", sp_counted(hang->blocked.count, "rank"),
                                    hang->blocked.count == 1 ? "is" : "are");
    if (laggard->reason == SP_LAGGARD_SUSPECTED)
        return sp_format("Perhaps a hang: all ranks are quiet, and %s fell behind", named);
    if (laggard->reason == SP_LAGGARD_ALONE)
        return sp_format("Hang: %s is blocked", ranks_of(hang, &hang->blocked));
    if (sp_laggard_is_found(laggard))
        return sp_format("Hang: %s fell behind, and %s", named, blocked);
    if (sp_laggard_is_mismatch(laggard))
        return sp_format("Hang: %s, with a mismatch of collectives on %s", blocked, named);
    return sp_format("Hang%s%s: %s, and it cannot be told who fell behind",
                     *hang->role ? " of " : "", sp_shown(hang->role), blocked);
}

static const char *past_headline(const struct sp_hang *hang)
{
    const struct sp_laggard *laggard = &hang->laggard;
    struct sp_text text = {0};
    sp_text_format(&text, "%s waited %s%s, ", ranks_of(hang, &hang->blocked),
                   sp_duration(hang->waited_ns), step_of(laggard->typical));
    sp_text_blocking_call(&text, laggard->typical->wait);
    if (sp_laggard_is_found(laggard) && !laggard->typical->is_named)
        sp_text_format(&text, ", for %s", sp_ranks_phrase(&hang->named));
    SP_VEC_EACH (waiter, &hang->waiters) {
        if (waiter->is_named && hang->named.count == 1 && waiter->wait && waiter->wait->at.length)
            sp_text_format(&text, ", which was at %s",
                           sp_shown(sp_file_name(waiter->wait->at.data)));
    }
    if (hang->occurrences > 1)
        sp_text_format(&text, "; the longest of %s", sp_counted(hang->occurrences, "such hang"));
    return sp_keep(&text);
}

static const char *on_named(const struct sp_hang *hang, const struct sp_waiter *waiter)
{
    const struct sp_process *process = waiter->owner;
    struct sp_text text = {0};
    struct sp_text lag = {0};
    sp_text_format(&text, "Rank %" PRIu64, waiter->rank);
    if (process && *process->host && process->pid != SP_ABSENT)
        sp_text_format(&text, " (pid %" PRIu64 " on %s)", process->pid, sp_shown(process->host));
    sp_text_add(&text, " ");
    sp_text_stance(&text, waiter);
    sp_text_lag(&lag, &hang->laggard, waiter);
    if (lag.length > 0)
        sp_text_format(&text, ". It %s", lag.data);
    sp_text_add(&text, ".");
    sp_text_free(&lag);
    return sp_keep(&text);
}

static void tell_of_named(struct sp_hang *hang)
{
    size_t told = 0;
    SP_VEC_EACH (waiter, &hang->waiters) {
        if (waiter->is_named && told++ < MOST_DETAILED)
            sp_words_add(&hang->evidence, on_named(hang, waiter));
    }
    if (told > MOST_DETAILED)
        sp_words_add(&hang->evidence, sp_format("--json has %s like these.",
                                                sp_counted(told - MOST_DETAILED, "more rank")));
    if (hang->laggard.reason == SP_LAGGARD_NOT_BLOCKED && told * 2 > hang->waiters.count)
        sp_words_add(&hang->evidence, "Most ranks are behind, so the blocked ones may instead have "
                                      "launched a collective that the rest never will.");
}

static void tell_of_blocked(struct sp_hang *hang)
{
    const struct sp_waiter *typical = hang->laggard.typical;
    const struct sp_wait *wait = typical->wait;
    sp_rank_list alike = {0};
    sp_rank_list others = {0};
    SP_VEC_EACH (waiter, &hang->waiters) {
        if (waiter->stance != SP_STANCE_BLOCKED || waiter->is_named != typical->is_named)
            continue;
        bool is_alike = sp_text_is(&waiter->wait->call, sp_text_string(&wait->call)) &&
                        sp_text_is(&waiter->wait->at, sp_text_string(&wait->at));
        SP_APPEND(is_alike ? &alike : &others, waiter->rank);
    }
    sp_rank_list_settle(&alike);
    sp_rank_list_settle(&others);
    struct sp_text text = {0};
    sp_text_format(&text, "%s %s been blocked ", capitalised(sp_ranks_phrase(&alike)),
                   alike.count == 1 ? "has" : "have");
    sp_text_blocking_call(&text, wait);
    sp_text_format(&text, " for at least %s%s%s.", sp_duration(typical->waited_ns),
                   typical->step == SP_ABSENT ? "" : ",", step_of(typical));
    if (wait->collectives > 0) {
        sp_text_format(&text, " The last of %s was ", sp_counted(wait->collectives, "collective"));
        sp_text_last_collective(&text, wait);
        sp_text_add(&text, ".");
    }
    if (others.count > 0)
        sp_text_format(&text, " Blocked elsewhere: %s.", sp_ranks_phrase(&others));
    sp_words_add(&hang->evidence, sp_keep(&text));
    SP_VEC_FREE(&alike);
    SP_VEC_FREE(&others);
}

static void tell_of_end(struct sp_hang *hang)
{
    bool has_ended = hang->blocked.count > 0;
    SP_VEC_EACH (waiter, &hang->waiters) {
        const struct sp_process *process = waiter->owner;
        if (waiter->stance == SP_STANCE_BLOCKED)
            has_ended &= process->is_dead || *process->ending;
    }
    if (hang->is_restarted)
        sp_words_add(&hang->evidence, "The job has been started again since.");
    else if (has_ended)
        sp_words_add(&hang->evidence, "That is how the job ended: the blocked processes are gone.");
}

void sp_hang_word(struct sp_hang *hang, bool has_other_roles)
{
    const struct sp_laggard *laggard = &hang->laggard;
    hang->trace =
        sp_path_in_run(laggard->typical->owner, sp_text_string(&laggard->typical->wait->trace));
    hang->headline = hang->has_resumed ? past_headline(hang) : standing_headline(hang);
    if (hang->has_resumed)
        return;
    tell_of_named(hang);
    if (hang->blocked.count > 0)
        tell_of_blocked(hang);
    if (*sp_laggard_doubt(laggard->reason))
        sp_words_add(&hang->evidence, sp_laggard_doubt(laggard->reason));
    if (has_other_roles && !sp_laggard_is_found(laggard))
        sp_words_add(&hang->evidence,
                     "Ranks are compared only within a role, and it may wait for another role.");
    tell_of_end(hang);
}
