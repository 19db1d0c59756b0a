#include "analysis/compare/laggard_words.h"

#include "analysis/wording.h"

#include <inttypes.h>

#define LONGEST_NAME 60

const char *sp_stance_word(enum sp_stance stance)
{
    static const char *const words[] = {"blocked", "quiet", "exited", "killed", "silent", "absent"};
    return words[stance];
}

static void add_place(struct sp_text *text, const char *before, const struct sp_text *place)
{
    if (place->length == 0)
        return;
    const char *slash = strrchr(place->data, '/');
    sp_text_add(text, before);
    sp_text_excerpt(text, slash ? slash + 1 : place->data, LONGEST_NAME);
}

void sp_text_blocking_call(struct sp_text *text, const struct sp_wait *wait)
{
    sp_text_add(text, "in ");
    sp_text_excerpt(text, wait->call.length ? wait->call.data : "a CUDA call", LONGEST_NAME);
    add_place(text, " at ", &wait->at);
}

void sp_text_last_collective(struct sp_text *text, const struct sp_wait *wait)
{
    struct sp_text name = {0};
    sp_text_short_kernel_name(&name, sp_text_string(&wait->collective), LONGEST_NAME);
    sp_text_excerpt(text, name.length ? name.data : "unnamed", LONGEST_NAME);
    sp_text_free(&name);
    add_place(text, " at ", &wait->collective_at);
}

static void add_quiet(struct sp_text *text, const struct sp_waiter *waiter)
{
    const struct sp_wait *wait = waiter->wait;
    sp_text_add(text, "has made no CUDA call for ");
    sp_text_duration(text, waiter->waited_ns);
    add_place(text, ", and is at ", &wait->at);
    add_place(text, ", after ", &wait->after);
    if (sp_text_is(&wait->cpu, "busy"))
        sp_text_add(text, ", using the CPU");
    else if (sp_text_is(&wait->cpu, "idle"))
        sp_text_add(text, ", not using the CPU");
}

void sp_text_stance(struct sp_text *text, const struct sp_waiter *waiter)
{
    static const char *const lineless[] = {
        [SP_STANCE_EXITED] = "has exited",
        [SP_STANCE_KILLED] = "was killed",
        [SP_STANCE_SILENT] = "has written no line on it: it may be stopped, or killed",
        [SP_STANCE_ABSENT] = "has no ledger: it has done no CUDA work, or writes elsewhere",
    };
    if (waiter->stance == SP_STANCE_QUIET) {
        add_quiet(text, waiter);
    } else if (waiter->stance == SP_STANCE_BLOCKED) {
        sp_text_add(text, "is blocked ");
        sp_text_blocking_call(text, waiter->wait);
    } else {
        sp_text_add(text, lineless[waiter->stance]);
    }
}

static void add_counts(struct sp_text *text, const char *noun, uint64_t own, uint64_t others)
{
    sp_text_add(text, "has launched ");
    sp_text_grouped(text, own);
    sp_text_format(text, " %s%s against the others' ", noun, own == 1 ? "" : "s");
    sp_text_grouped(text, others);
}

void sp_text_lag(struct sp_text *text, const struct sp_laggard *laggard,
                 const struct sp_waiter *waiter)
{
    const struct sp_waiter *other = laggard->typical;
    const struct sp_wait *own = waiter->wait;
    bool has_steps = waiter->step != SP_ABSENT && other->step != SP_ABSENT &&
                     strcmp(waiter->phase, other->phase) == 0;
    if (other->is_named)
        return;
    if (!own) {
        if (has_steps)
            sp_text_format(text, "got at least to the end of step %" PRIu64, waiter->step);
    } else if (laggard->reason == SP_LAGGARD_OTHER_COLLECTIVE) {
        sp_text_add(text, "has launched as many collectives as the others, but its last is ");
        sp_text_last_collective(text, own);
    } else if (own->collectives != other->wait->collectives && !other->wait->collectives_are_old) {
        add_counts(text, "collective", own->collectives, other->wait->collectives);
    } else if (has_steps && waiter->step < other->step) {
        sp_text_format(text, "is in step %" PRIu64 " while the others are in step %" PRIu64,
                       waiter->step, other->step);
    } else if (own->launches < other->wait->launches && other->wait->launches != SP_ABSENT) {
        add_counts(text, "kernel", own->launches, other->wait->launches);
    }
}

const char *sp_laggard_doubt(enum sp_laggard_reason reason)
{
    static const char *const doubts[] = {
        [SP_LAGGARD_NO_HANG] = "",
        [SP_LAGGARD_SUSPECTED] = "No rank is blocked in a CUDA call, so the job may only be idle. "
                                 "But the others may wait by polling, which is not seen.",
        [SP_LAGGARD_NOT_BLOCKED] = "",
        [SP_LAGGARD_FEWER_COLLECTIVES] = "",
        [SP_LAGGARD_EARLIER_STEP] = "No recent collective was seen, as under CUDA graphs, so this "
                                    "goes by steps.",
        [SP_LAGGARD_FEWER_LAUNCHES] = "No recent collective was seen, as under CUDA graphs, so "
                                      "this goes by launches, which may differ anyway.",
        [SP_LAGGARD_LEFT_BEHIND] = "The other ranks have gone on without it.",
        [SP_LAGGARD_OTHER_COLLECTIVE] = "Look for a branch that only some ranks take. The stages "
                                        "of a pipeline differ like this anyway.",
        [SP_LAGGARD_EXTRA_COLLECTIVES] = "Look for a collective that only some ranks call.",
        [SP_LAGGARD_ALONE] = "There is no other rank to compare it with. It may wait for a kernel "
                             "that does not end, or for a process that is not seen here.",
        [SP_LAGGARD_SAME_COLLECTIVE] = "All have launched the same collectives, so none is behind. "
                                       "Suspect a link, a GPU, a kernel that does not end, or "
                                       "arguments that differ between ranks.",
        [SP_LAGGARD_UNLIKE_COUNTS] = "Their counts of collectives differ by more than their steps "
                                     "explain, as those of a pipeline's stages do, and so cannot "
                                     "be compared.",
        [SP_LAGGARD_NO_COLLECTIVES] = "No recent collective was seen, and no rank stands out by "
                                      "its step or its launches.",
        [SP_LAGGARD_TOO_FEW_LINES] = "Many ranks have no line on it. If the job still runs, theirs "
                                     "may be about to come.",
    };
    return doubts[reason];
}
