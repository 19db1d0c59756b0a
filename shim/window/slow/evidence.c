#include "window/slow/evidence.h"

#include "analysis/summary.h"
#include "base/clock.h"
#include "trace/json.h"
#include "trace/output.h"
#include "trace/timeline.h"
#include "window/state.h"

#include <errno.h>
#include <inttypes.h>

#define TOOL "host"

static _Atomic uint64_t used_bytes;
/* A window may be written after the next has been asked for. */
static _Atomic uint64_t requests[8];

bool sp_evidence_is_over_quota(void)
{
    static bool said;
    if (used_bytes < sp_config.quota_bytes)
        return false;
    if (!said)
        sp_log(SP_LOG_INFO, "PROFILE_STEP_QUOTA_MB is used up, so slow steps and hangs get only "
                            "ledger lines from now on");
    return said = true;
}

void sp_evidence_claim(uint64_t request)
{
    static size_t count;
    requests[count++ % SP_COUNT(requests)] = request;
}

void sp_evidence_note_window(uint64_t request, uint64_t bytes)
{
    for (size_t i = 0; i < SP_COUNT(requests) && request != 0; i++) {
        if (requests[i] == request)
            used_bytes += bytes;
    }
}

static void write_calls(struct sp_timeline *timeline, struct sp_summary *summary,
                        const struct sp_passage *passage, uint64_t step)
{
    SP_VEC_EACH (call, &passage->calls) {
        struct sp_event event = {
            .kind = SP_EVENT_CALL,
            .op = call->op,
            .name = call->name,
            .start = call->start,
            .end = call->end,
            .thread = call->thread,
            .stack = call->stack,
            .call.kernel = call->kernel,
        };
        if (call->name)
            sp_timeline_event(timeline, &event, step);
        summary->launches += call->name && sp_op_is_launch(call->op);
    }
    summary->dropped += passage->lost;
    summary->host_ns += passage->end - passage->start;
}

static void write_steps(struct sp_timeline *timeline, struct sp_summary *summary,
                        const struct sp_evidence *evidence)
{
    struct sp_recorded_step steps[SP_COUNT(evidence->steps)];
    for (size_t i = 0; i < SP_COUNT(steps); i++) {
        const struct sp_passage *passage = evidence->steps[i].passage;
        steps[i] = (struct sp_recorded_step){
            .number = evidence->steps[i].number, .start = passage->start, .end = passage->end};
        write_calls(timeline, summary, passage, steps[i].number);
    }
    if (evidence->is_hang)
        steps[1].start = steps[0].start;
    else
        sp_timeline_step(timeline, steps[0]);
    sp_timeline_step(timeline, steps[1]);
    summary->steps = evidence->is_hang ? 1 : 2;
    /* As in a window, for the readers that drop a trace's last step. */
    sp_timeline_step(timeline, (struct sp_recorded_step){.number = steps[1].number + 1,
                                                         .start = steps[1].end,
                                                         .end = steps[1].end});
}

static void add_closing(struct sp_text *members, const struct sp_evidence *evidence,
                        const struct sp_summary *summary)
{
    sp_json_string(members, "evidence", evidence->is_hang ? "hang" : "slow");
    sp_json_string(members, "phase", evidence->is_hang ? SP_TIMED : sp_phase_name(evidence->phase));
    sp_json_number(members, "first_step", evidence->steps[0].number);
    sp_json_number(members, "last_step", evidence->steps[1].number);
    sp_json_string(members, "tool", TOOL);
    sp_json_bool(members, "complete", summary->dropped == 0);
    sp_json_number(members, "lost", summary->dropped);
    if (summary->dropped > 0)
        sp_json_string(members, "why", "there were more calls than a thread keeps");
    sp_json_key(members, "summary");
    sp_summary_json(summary, members);
}

/* Returns its path, which lasts as long as the timeline, or NULL. */
static const char *write_trace(struct sp_timeline *timeline, const struct sp_evidence *evidence)
{
    sp_timeline_open(timeline,
                     &(struct sp_opening){.phase = evidence->phase,
                                          .first_step = evidence->steps[0].number,
                                          .start_ns = evidence->steps[0].passage->start,
                                          .tool = TOOL,
                                          .timed = evidence->is_hang,
                                          .omitted = sp_config.omitted & ~(1U << SP_COLLECT_API)});
    struct sp_summary summary;
    sp_summary_init(&summary);
    summary.host_only = summary.host_only_by_choice = true;
    write_steps(timeline, &summary, evidence);

    struct sp_text members = {0};
    struct sp_text folder = {0};
    add_closing(&members, evidence, &summary);
    sp_output_add_role_folder(&folder);
    if (evidence->is_hang)
        sp_text_add(&folder, "/hang");
    else
        sp_text_format(&folder, "/slow-%s", sp_phase_name(evidence->phase));
    sp_text_format(&folder, "-%" PRIu64, evidence->steps[1].number);
    if ((members.failed || folder.failed) && !timeline->error)
        timeline->error = ENOMEM;
    const char *path =
        sp_timeline_finish(timeline, sp_text_string(&members), sp_text_string(&folder));
    sp_text_free(&folder);
    sp_text_free(&members);
    sp_summary_free(&summary);
    return path;
}

void sp_evidence_decline(const char *why, struct sp_text *members)
{
    sp_json_string(members, "trace", NULL);
    sp_json_string(members, "why", why);
}

bool sp_evidence_save(const struct sp_evidence *evidence, struct sp_text *members,
                      struct sp_text *message)
{
    if (sp_evidence_is_over_quota()) {
        sp_evidence_decline("quota", members);
        return false;
    }
    struct sp_timeline timeline;
    const char *path = write_trace(&timeline, evidence);
    if (path) {
        used_bytes += timeline.gzip.file.length;
        sp_json_string(members, "trace", path + strlen(sp_output_folder()) + 1);
        sp_text_format(message, "\n  %s: %s",
                       evidence->is_hang ? "its latest calls" : "beside a normal step", path);
    } else {
        sp_evidence_decline(sp_error_text(timeline.error), members);
        sp_text_format(message, "\n  its calls could not be written to %s: %s", sp_output_folder(),
                       sp_error_text(timeline.error));
        /* `stepprof recover` would take what is left for a window. */
        sp_timeline_discard(&timeline);
    }
    sp_timeline_free(&timeline);
    return path != NULL;
}
