#include "window/replies.h"

#include "trace/json.h"
#include "trace/ledger.h"

static void write_reply(uint64_t request, enum sp_reply reply, const char *why, const char *key,
                        uint64_t number)
{
    if (request == 0)
        return;
    struct sp_text members = {0};
    sp_json_number(&members, "request", request);
    sp_json_string(&members, "state", sp_reply_name(reply));
    if (why)
        sp_json_string(&members, "why", why);
    if (key)
        sp_json_number(&members, key, number);
    sp_ledger_line("capture", &members);
    sp_text_free(&members);
}

void sp_reply(uint64_t request, enum sp_reply reply, const char *why)
{
    write_reply(request, reply, why, NULL, 0);
}

void sp_reply_verdict(uint64_t request, const struct sp_verdict *verdict)
{
    write_reply(request, verdict->reply, verdict->why, verdict->free_from ? "free_from" : NULL,
                verdict->free_from);
}

const char *sp_reply_shortfall(enum sp_plan_end why, uint64_t missed)
{
    static const char *const reasons[] = {
        [SP_END_EXIT] = "the program ended before the capture did",
        [SP_END_TIME_CAP] = "PROFILE_STEP_MAX_SECONDS cut it",
        [SP_END_SIZE_CAP] = "PROFILE_STEP_MAX_MB cut it",
        [SP_END_BACKLOG] = "steps came faster than they could be written",
        [SP_END_LIMIT] = "the time was up before its last step had ended",
        [SP_END_WITHDRAWN] = "the request was withdrawn",
        [SP_END_DISPLACED] = "it gave way to a window of PROFILE_STEP_RANGE or SCHEDULE",
        [SP_END_RECOUNT] = "the step count was revised",
    };
    if (why == SP_END_REACHED)
        return missed > 0 ? "some of its steps began before they could be recorded" : NULL;
    return reasons[why];
}

static enum sp_reply reply_to(enum sp_plan_end why)
{
    if (why == SP_END_LIMIT)
        return SP_REPLY_TIME_UP;
    if (why == SP_END_WITHDRAWN)
        return SP_REPLY_WITHDRAWN;
    return why == SP_END_RECOUNT ? SP_REPLY_RECOUNTED : SP_REPLY_ENDED;
}

void sp_reply_end(const struct sp_plan *plan, enum sp_plan_end why)
{
    const struct sp_plan_demand *demand = &plan->demand;
    bool is_late = why == SP_END_REACHED && demand->missed > 0;
    write_reply(demand->asked.id, is_late ? SP_REPLY_LATE : reply_to(why),
                sp_reply_shortfall(why, demand->missed), "windows", demand->windows);
}
