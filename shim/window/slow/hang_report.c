#include "window/slow/hang_report.h"

#include "trace/json.h"
#include "trace/ledger.h"
#include "trace/output.h"
#include "window/explain.h"
#include "window/slow/evidence.h"
#include "window/slow/playback.h"
#include "window/slow/survey.h"
#include "window/slow/tape.h"
#include "window/state.h"
#include "window/stepper.h"

struct standstill {
    uint64_t now;
    struct sp_whereabouts whereabouts;
    struct sp_passage step; /* the calls of the running step, if there is one */
    uint64_t collectives;
    struct sp_host_call collective; /* the last */
    struct sp_text members, text;
};

/* The same call, with the stack that it has borrowed. */
static struct sp_host_call in_step(const struct standstill *standstill, struct sp_host_call call)
{
    SP_VEC_EACH (known, &standstill->step.calls) {
        if (known->lane == call.lane && known->kernel == call.kernel && known->start == call.start)
            call.stack = known->stack;
    }
    return call;
}

static void find_last_collective(struct standstill *standstill)
{
    const struct sp_tape *tape;
    for (unsigned lane = 0; (tape = sp_tape_of_lane(lane)); lane++) {
        uint64_t count = tape->collectives;
        uint64_t start = count ? sp_playback_time(tape->collective_start) : 0;
        standstill->collectives += count;
        if (start > standstill->collective.start)
            standstill->collective = (struct sp_host_call){
                .start = start, .kernel = tape->collective, .lane = (uint8_t)lane};
    }
    standstill->collective = in_step(standstill, standstill->collective);
}

static struct standstill take_stock(void)
{
    struct standstill standstill = {.whereabouts = sp_stepper_whereabouts(), .now = sp_now()};
    const struct sp_whereabouts *at = &standstill.whereabouts;
    standstill.step = sp_playback(at->step ? at->step_start_ns : standstill.now, standstill.now);
    standstill.step.is_open = true;
    const struct sp_passage *survey = &sp_survey_of(at->phase)->passage;
    sp_passage_borrow_stacks(&standstill.step, survey);
    /* `auto` counts a step only once it has seen enough of it. */
    if (sp_markers_are_automatic(&sp_config.markers))
        standstill.whereabouts.step += sp_passage_has_lapped(&standstill.step, survey);
    find_last_collective(&standstill);
    return standstill;
}

static void add_progress(struct standstill *standstill, uint64_t since_ns)
{
    const struct sp_whereabouts *at = &standstill->whereabouts;
    struct sp_text *members = &standstill->members;
    sp_json_number(members, "since_ns", sp_clock_to_unix(since_ns));
    sp_json_number(members, "waited_ns", standstill->now - SP_MIN(standstill->now, since_ns));
    if (at->step) {
        sp_json_string(members, "phase", sp_phase_name(at->phase));
        sp_json_number(members, "step", at->step);
    }
    sp_json_number(members, "launches", at->launches);
    sp_json_number(members, "collectives", standstill->collectives);
    const struct sp_host_call *collective = &standstill->collective;
    if (!collective->kernel)
        return;
    sp_json_key(members, "last_collective");
    sp_text_add(members, "{\"time_ns\":");
    sp_text_number(members, sp_clock_to_unix(collective->start));
    sp_json_kernel(members, collective->kernel);
    sp_json_source_line(members, "at", sp_source_line_of(collective->stack));
    sp_text_add(members, "}");
}

static void add_thread(struct standstill *standstill, const struct sp_host_call *call,
                       const struct sp_sighting *sighting, enum sp_cpu_use cpu)
{
    struct sp_text *members = &standstill->members;
    sp_json_host_call(members, call);
    sp_json_number(members, "thread", call->thread);
    sp_json_source_line(members, "at", sighting->shown);
    for (size_t i = sighting->count; i-- > 0;) {
        sp_text_add(members, i + 1 == sighting->count ? ",\"stack\":[" : ",");
        sp_source_line_json(members, sighting->frames[i]);
    }
    if (sighting->count > 0)
        sp_text_add(members, "]");
    sp_json_cpu_use(members, cpu);
    sp_json_string(members, "text", sp_text_string(&standstill->text));
}

static void conclude(struct standstill *standstill, const char *type)
{
    sp_ledger_lasting(type, &standstill->members);
    sp_text_free(&standstill->members);
    sp_text_free(&standstill->text);
    sp_passage_free(&standstill->step);
}

static void describe_hang(struct standstill *standstill, const struct sp_host_call *call,
                          struct sp_source_line at)
{
    const struct sp_whereabouts *whereabouts = &standstill->whereabouts;
    struct sp_text *text = &standstill->text;
    sp_text_host_call(text, call);
    sp_text_source_line(text, "at", at);
    sp_text_add(text, " has not returned for ");
    sp_text_duration(text, standstill->now - call->start);
    if (whereabouts->step) {
        sp_text_add(text, ", in ");
        sp_text_steps(text, whereabouts->phase, whereabouts->step, whereabouts->step);
    }
    if (standstill->collective.kernel) {
        sp_text_add(text, "; the last collective launched was ");
        sp_text_kernel(text, standstill->collective.kernel);
        sp_text_add(text, ", number ");
        sp_text_grouped(text, standstill->collectives);
    }
}

/* From the oldest call that is on a tape, and has none missing after it in its lane. */
static struct sp_passage calls_before(uint64_t end)
{
    struct sp_passage passage = sp_playback(0, end);
    uint64_t start = passage.calls.count > 0 ? 0 : end;
    SP_VEC_EACH (call, &passage.calls) {
        if (!call->name)
            start = SP_MAX(start, call->end);
    }
    size_t older = 0;
    while (older < passage.calls.count && passage.calls.items[older].start < start)
        older++;
    SP_VEC_REMOVE(&passage.calls, 0, older);
    passage.start = passage.calls.count > 0 ? passage.calls.items[0].start : end;
    passage.lost = 0;
    return passage;
}

static void save(struct standstill *standstill)
{
    static uint64_t hangs;
    struct sp_passage earlier = calls_before(standstill->step.start);
    struct sp_evidence evidence = {
        .is_hang = true, .steps = {{hangs + 1, &earlier}, {hangs + 1, &standstill->step}}};
    hangs += sp_evidence_save(&evidence, &standstill->members, &standstill->text);
    sp_passage_free(&earlier);
}

void sp_hang_report(const struct sp_host_call *unfinished, const struct sp_sighting *sighting,
                    bool recurring)
{
    struct standstill standstill = take_stock();
    describe_hang(&standstill, unfinished, sighting->shown);
    add_progress(&standstill, unfinished->start);
    add_thread(&standstill, unfinished, sighting,
               sp_lookout_cpu_use(unfinished->lane, unfinished->start, standstill.now));
    sp_json_bool(&standstill.members, "recurring", recurring);
    if (recurring) {
        sp_evidence_decline("recurring", &standstill.members);
    } else {
        save(&standstill);
        sp_log(SP_LOG_INFO, "this may be a hang: %s%s", sp_text_string(&standstill.text),
               sp_identity()->world_size > 1 ? "\n  `stepprof report` says which rank is behind"
                                             : "");
    }
    conclude(&standstill, "hang");
}

void sp_quiet_report(const struct sp_host_call *last)
{
    struct standstill standstill = take_stock();
    struct sp_sighting sighting;
    sp_lookout_sight_any(last->lane, &sighting);
    enum sp_cpu_use cpu = sp_lookout_cpu_use(sighting.lane, last->end, standstill.now);
    struct sp_source_line after = sp_source_line_of(in_step(&standstill, *last).stack);

    struct sp_text *text = &standstill.text;
    sp_text_add(text, "no CUDA call for ");
    sp_text_duration(text, standstill.now - last->end);
    sp_text_source_line(text, "at", sighting.shown);
    sp_text_add(text, ", after ");
    sp_text_host_call(text, last);
    sp_text_source_line(text, "at", after);
    sp_text_cpu_use(text, cpu);

    add_progress(&standstill, last->end);
    add_thread(&standstill, last, &sighting, cpu);
    sp_json_source_line(&standstill.members, "after", after);
    conclude(&standstill, "quiet");
}
