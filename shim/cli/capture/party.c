#include "cli/capture/party.h"

#include "cli/message.h"
#include "cli/paths.h"
#include "cli/report/phrases.h"
#include "settings/processes.h"
#include "settings/values.h"

#include <inttypes.h>
#include <unistd.h>

#define MOST_REASONS 12
/* Only a damaged ledger has more. */
#define LARGEST_WORLD 1000000

static struct sp_party_member *member_of(struct sp_party *party,
                                         const struct sp_live_ledger *ledger)
{
    const size_t *index = sp_map_get(&party->by_stem, sp_hash_text(ledger->stem) >> 1);
    return index ? &party->members.items[*index] : NULL;
}

static const char *shown_why(const struct sp_ledger_record *record)
{
    struct sp_text why = {0};
    sp_text_excerpt(&why, record->why.length ? sp_text_string(&record->why) : "it gives no reason",
                    400);
    return sp_keep(&why);
}

static void take_reply(struct sp_party_answer *answer, const struct sp_ledger_record *record)
{
    enum sp_reply reply = 0;
    while (reply < SP_REPLY_COUNT && !sp_text_is(&record->state, sp_reply_name(reply)))
        reply++;
    if (reply == SP_REPLY_COUNT)
        return;
    answer->has_replied = true;
    answer->reply = reply;
    answer->is_over = reply != SP_REPLY_ACCEPTED;
    answer->free_from = record->free_from <= SP_LARGEST_STEP ? record->free_from : 0;
    /* A recount voids the windows that are still unwritten. */
    bool has_windows = record->windows != SP_ABSENT && reply != SP_REPLY_RECOUNTED;
    answer->windows_due = has_windows ? record->windows : 0;
    if (record->why.length > 0)
        answer->shortfall = shown_why(record);
}

static void take_window(struct sp_party *party, struct sp_party_answer *answer,
                        const struct sp_ledger_record *record)
{
    /* A rotation repeats it. */
    if (record->first_step <= answer->last_first_step)
        return;
    answer->last_first_step = record->first_step;
    answer->windows++;
    if (!record->complete)
        answer->shortfall = shown_why(record);
    if (record->trace.length == 0)
        return;
    answer->has_trace = true;
    const char *folder = sp_folder_of(sp_text_string(&record->trace));
    SP_VEC_EACH (known, &party->windows) {
        if (strcmp(*known, folder) == 0)
            return;
    }
    sp_words_add(&party->windows, folder);
}

static void take_line(void *context, struct sp_live_ledger *ledger,
                      const struct sp_ledger_record *record)
{
    struct sp_party *party = context;
    struct sp_party_member *member =
        record->request == party->request ? member_of(party, ledger) : NULL;
    if (member && sp_text_is(&record->type, "capture"))
        take_reply(&member->answer, record);
    else if (member && sp_text_is(&record->type, "window"))
        take_window(party, &member->answer, record);
}

static const char *why_gone(const struct sp_live_ledger *ledger)
{
    if (!ledger)
        return "its ledger has been removed";
    if (ledger->is_dead)
        return "it was killed. 'stepprof recover' makes a trace of any window that was open";
    if (ledger->process.end == SP_LIVE_EXITED)
        return "its program has ended. 'stepprof report' reads what it left";
    return NULL;
}

static const char *excuse_of(const struct sp_live_ledger *ledger)
{
    const struct sp_live_process *process = &ledger->process;
    if (ledger->error)
        return sp_format("its ledger cannot be read: %s", strerror(ledger->error));
    if (process->end == SP_LIVE_LEFT_OUT)
        return "PROFILE_STEP_RANKS or WORKERS leaves it out";
    if (why_gone(ledger))
        return why_gone(ledger);
    if (!process->is_described)
        return "its ledger is still empty. Try again in a moment";
    if (!process->is_watched)
        return "it was not started with WATCH. Start the job with 'stepprof run --watch', or with "
               "PROFILE_STEP_WATCH=1";
    return process->takes_requests ? NULL : "it runs an older stepprof, which takes no requests";
}

/* Those that the job was told to leave out, and those that a restart has replaced. */
static bool is_unwanted(const struct sp_live *live, const struct sp_live_ledger *ledger)
{
    if (!why_gone(ledger) && ledger->process.end != SP_LIVE_LEFT_OUT)
        return false;
    SP_VEC_EACH (other, &live->ledgers) {
        bool stands_in =
            ledger->process.end == SP_LIVE_LEFT_OUT
                ? !live->ranks
                : (*other)->rank == ledger->rank &&
                      sp_text_is(&(*other)->process.role, sp_text_string(&ledger->process.role));
        if (stands_in && !excuse_of(*other))
            return true;
    }
    return false;
}

static void require_owner(const struct sp_inputs *inputs)
{
    struct stat status = {.st_uid = geteuid()};
    SP_VEC_EACH (ledger, &inputs->ledgers) {
        if (lstat(ledger->path, &status) == 0 && status.st_uid == geteuid())
            return;
    }
    if (status.st_uid != geteuid())
        sp_fail("only a job's owner can ask it for a capture, and %s belongs to user %u. Run this "
                "as that user: sudo -u '#%u' stepprof capture",
                sp_shown(inputs->title), (unsigned)status.st_uid, (unsigned)status.st_uid);
}

static void name_ranks_without_ledger(struct sp_party *party)
{
    const struct sp_live *live = &party->live;
    uint64_t world = 0;
    SP_VEC_EACH (ledger, &live->ledgers)
        world = SP_MAX(world, SP_MIN((*ledger)->process.world_size, LARGEST_WORLD));
    sp_rank_list missing = {0};
    size_t next = 0;
    for (uint64_t rank = 0; rank < world && !live->only_stem; rank++) {
        while (next < live->ledgers.count && live->ledgers.items[next]->rank < rank)
            next++;
        bool has_ledger = next < live->ledgers.count && live->ledgers.items[next]->rank == rank;
        if (!has_ledger && sp_ranks_include(live->ranks, rank))
            SP_APPEND(&missing, rank);
    }
    party->lacks_ranks = missing.count > 0;
    if (party->lacks_ranks)
        sp_say("%s: there is no ledger in this run's folder", sp_ranks_phrase(&missing));
    SP_VEC_FREE(&missing);
}

void sp_party_gather(struct sp_party *party, const struct sp_inputs *inputs)
{
    *party = (struct sp_party){.by_stem = SP_MAP_OF(size_t)};
    require_owner(inputs);
    sp_live_open(&party->live, inputs);
    SP_VEC_EACH (each, &party->live.ledgers) {
        const struct sp_live_ledger *ledger = *each;
        if (is_unwanted(&party->live, ledger))
            continue;
        size_t *index = sp_map_put(&party->by_stem, sp_hash_text(ledger->stem) >> 1);
        if (!index)
            sp_out_of_memory();
        *index = party->members.count;
        SP_APPEND(&party->members, ((struct sp_party_member){.ledger = ledger,
                                                             .rank = ledger->rank,
                                                             .role = sp_copy(&ledger->process.role),
                                                             .excuse = excuse_of(ledger)}));
    }
    name_ranks_without_ledger(party);
}

void sp_party_poll(struct sp_party *party)
{
    sp_live_poll(&party->live);
    SP_VEC_EACH (member, &party->members)
        member->ledger = NULL;
    SP_VEC_EACH (ledger, &party->live.ledgers) {
        struct sp_party_member *member = member_of(party, *ledger);
        if (member)
            member->ledger = *ledger;
    }
    SP_VEC_EACH (member, &party->members) {
        if (!member->excuse && (!member->ledger || !sp_party_member_is_done(member)))
            member->excuse = why_gone(member->ledger);
    }
}

void sp_party_expect(struct sp_party *party, uint64_t request)
{
    party->request = request;
    party->live.visit = take_line;
    party->live.context = party;
    party->windows.count = 0;
    SP_VEC_EACH (member, &party->members)
        member->answer = (struct sp_party_answer){0};
}

bool sp_party_member_is_done(const struct sp_party_member *member)
{
    const struct sp_party_answer *answer = &member->answer;
    return member->excuse || (answer->is_over && answer->windows >= answer->windows_due);
}

void sp_party_name(struct sp_party *party, const char *(*why)(struct sp_party_member *member))
{
    struct group {
        const char *role, *why;
        sp_rank_list ranks;
    } groups[MOST_REASONS];
    size_t count = 0;
    uint64_t others = 0;
    SP_VEC_EACH (member, &party->members) {
        const char *reason = why(member);
        if (!reason)
            continue;
        size_t at = 0;
        while (at < count &&
               (strcmp(groups[at].why, reason) != 0 || strcmp(groups[at].role, member->role) != 0))
            at++;
        if (at == count && count < MOST_REASONS)
            groups[count++] = (struct group){.role = member->role, .why = reason};
        if (at == MOST_REASONS)
            others++;
        else if (!groups[at].ranks.count ||
                 groups[at].ranks.items[groups[at].ranks.count - 1] != member->rank)
            SP_APPEND(&groups[at].ranks, member->rank);
    }
    for (struct group *group = groups; group < groups + count; group++) {
        sp_say("%s%s%s: %s", sp_shown(group->role), *group->role ? " " : "",
               sp_ranks_phrase(&group->ranks), group->why);
        SP_VEC_FREE(&group->ranks);
    }
    if (others > 0)
        sp_say("and %" PRIu64 " more, for other reasons", others);
}

static const char *new_excuse(struct sp_party_member *member)
{
    bool is_new = member->excuse && !member->is_named;
    member->is_named |= is_new;
    return is_new ? member->excuse : NULL;
}

size_t sp_party_name_excused(struct sp_party *party)
{
    sp_party_name(party, new_excuse);
    size_t left = 0;
    SP_VEC_EACH (member, &party->members)
        left += !member->excuse;
    return left;
}
