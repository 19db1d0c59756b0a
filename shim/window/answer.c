#include "window/answer.h"

#include "analysis/render.h"
#include "analysis/wording.h"
#include "base/collectable.h"
#include "base/mishap.h"
#include "base/version.h"
#include "trace/json.h"
#include "window/stepper.h"
#include "window/window.h"

#include <inttypes.h>

/* Steps whose launches differ by more than this from the usual ones did other work. */

/* As the reader of the trace will have it. */
static void describe_gaps(const struct sp_window *window, struct sp_recording *recording)
{
    const struct sp_summary *summary = &window->summary;
    const char *gaps = "";
    if (sp_summary_lost(summary) > 0 || window->full || sp_mishap())
        gaps = window->reason && !window->reason_was_said ? window->reason : "records were lost";
    recording->gaps = sp_names_add(&recording->names, gaps);
    recording->omitted = summary->without_copies ? 1U << SP_COLLECT_COPIES : 0;
    recording->host_only = summary->host_only;
}

/* `busy_ns` is the GPU's work in one step, or 0 if unknown. */
static void compare_with_run(const struct sp_window *window, uint64_t busy_ns,
                             struct sp_answer *answer)
{
    struct sp_usual_steps usual = sp_stepper_usual_steps(window->phase);
    size_t count = SP_MIN(usual.count, SP_USUAL_STEPS);
    struct sp_text *out = &answer->lines;
    sp_text_add(out, "\n  ");
    if (count < SP_FEWEST_OTHER_STEPS) {
        sp_text_add(out, "too few steps ran before profiling to say if these are typical, or what "
                         "it cost");
        return;
    }
    size_t whole = window->steps.count - (window->ended_by_exit || window->ended_by_cap);
    if (whole == 0) {
        sp_text_add(out,
                    "its only step did not end as the others did, so is not compared with them");
        return;
    }
    uint64_t usual_ns = sp_median_of(usual.ns, count);
    uint64_t usual_launches = sp_median_of(usual.launches, count);
    uint64_t step_ns = 0;
    uint64_t launches = 0;
    for (size_t i = 0; i < whole; i++) {
        step_ns += window->steps.items[i].end - window->steps.items[i].start;
        launches += window->steps.items[i].launches;
    }
    step_ns /= whole;
    launches /= whole;
    sp_json_number(&answer->members, "usual_step_ns", usual_ns);

    if (sp_text_why_times_mislead(out, launches, usual_launches, count, SP_MIN(usual_ns, step_ns),
                                  busy_ns))
        return;
    sp_text_typical(out, step_ns, usual.ns, count);
    sp_text_add(out, "; ");
    sp_text_cost(out, usual_ns, step_ns, 0);
}

static void add_analysis(const struct sp_window *window, const struct sp_recording *recording,
                         const struct sp_analysis *analysis, struct sp_answer *answer)
{
    sp_text_format(&answer->members, ",\"analysis\":{\"format\":%d", SP_FORMAT);
    sp_analysis_json(analysis, recording, SP_BRIEF, &answer->members);
    sp_text_add(&answer->members, "}");
    if (analysis->steps.count < window->steps.count && analysis->withheld.length == 0)
        sp_text_format(&answer->lines,
                       "\n  only the first %zu of %zu steps fit the analysis here; stepprof report "
                       "on the trace covers all",
                       analysis->steps.count, window->steps.count);
    sp_analysis_text(analysis, &answer->lines);
}

struct sp_answer sp_answer_of(struct sp_window *window)
{
    struct sp_answer answer = {0};
    struct sp_analysis analysis = {0};
    struct sp_recording *recording = sp_digest_finish(&window->digest);
    if (recording)
        describe_gaps(window, recording);
    if (recording && !recording->names.failed && sp_analyse(recording, &analysis))
        add_analysis(window, recording, &analysis, &answer);
    else
        sp_text_format(&answer.lines, "\n  not analysed here, %s; run stepprof report on the trace",
                       recording || window->digest.failed ? "since memory ran out"
                                                          : "since its steps are too large");
    uint64_t busy_ns = analysis.gpu_busy_ns / SP_MAX(analysis.steps.count, 1);
    sp_analysis_free(&analysis);
    sp_digest_free(&window->digest);
    /* A window that MAX_MB cut short holds only part of its last step. */
    if (!window->full && !window->timed)
        compare_with_run(window, busy_ns, &answer);
    if (answer.members.failed)
        sp_text_reset(&answer.members);
    return answer;
}

void sp_answer_free(struct sp_answer *answer)
{
    sp_text_free(&answer->members);
    sp_text_free(&answer->lines);
}
